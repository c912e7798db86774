// Package localhive runs a Hive standalone metastore on loopback, for the tests and the benchmark.
package localhive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/internal/localstore"
	"github.com/roost-sql/roost/internal/process"
)

// Database is the one that a new metastore has.
const Database = "default"

// A Server is a running metastore with no tables.
type Server struct {
	URL string
	// Warehouse is an empty folder that goes when the server does.
	Warehouse string
	*metastore.Client
	dir     string
	command *exec.Cmd
	exited  chan struct{}
}

const startTimeout = 5 * time.Minute

// hadoopSettings let a table be in the bucket of package localstore. The metastore insists on making its folder, and makes a local one.
const hadoopSettings = `<configuration>
<property><name>fs.s3a.impl</name><value>org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme</value></property>
<property><name>fs.viewfs.overload.scheme.target.file.impl</name><value>org.apache.hadoop.fs.LocalFileSystem</value></property>
<property><name>fs.viewfs.mounttable.` + localstore.Bucket + `.linkFallback</name><value>file://%s/</value></property>
</configuration>`

const logSettings = `log4j.rootLogger=ERROR,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout`

// Start runs the jars in a folder, which pom.xml names.
func Start(ctx context.Context, jars string) (s *Server, err error) {
	s = &Server{}
	if s.dir, err = os.MkdirTemp("", "roost-hive-"); err != nil {
		return nil, err
	}
	if err = s.start(ctx, jars); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.Close()
		return nil, fmt.Errorf("starting the Hive metastore, which make check-all installs: %w\n%s", err, log[max(len(log)-4000, 0):])
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, jars string) error {
	jars, err := filepath.Abs(jars)
	if err != nil {
		return err
	}
	ports, err := process.FreePorts(1)
	if err != nil {
		return err
	}
	address := "127.0.0.1:" + ports[0]
	s.URL, s.Warehouse, s.Client = "thrift://"+address, filepath.Join(s.dir, "warehouse"), metastore.New([]string{address}, startTimeout)
	if err := os.Mkdir(s.Warehouse, 0o755); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	for name, content := range map[string]string{"core-site.xml": fmt.Sprintf(hadoopSettings, s.dir), "log4j.properties": logSettings} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	command := exec.Command("java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", s.dir+":"+jars+"/*",
		"-Djava.net.preferIPv4Stack=true", "-Dderby.system.durability=test",
		"-Dmetastore.thrift.bind.host=127.0.0.1", "-Dmetastore.metrics.enabled=false", "-Dmetastore.warehouse.dir="+s.Warehouse,
		"-Djavax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true",
		"-Ddatanucleus.schema.autoCreateAll=true", "-Dmetastore.schema.verification=false", "-Dmetastore.stats.autogather=false",
		// The defaults of these are classes of Hive's engine, which is not there.
		"-Dmetastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
		"-Dmetastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask",
		"org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", ports[0])
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	if err := command.Start(); err != nil {
		return err
	}
	s.command, s.exited = command, make(chan struct{})
	go func() {
		defer close(s.exited)
		_ = command.Wait()
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if _, err = s.Databases(ctx); err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-s.exited:
			return errors.New("it ended")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Close stops it at once, and removes its data.
func (s *Server) Close() {
	if s.command != nil {
		s.Client.Close()
		_ = s.command.Process.Kill()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
}

// Parquet describes such files at a location.
func Parquet(location string, columns []metastore.Column) metastore.Storage {
	return metastore.Storage{Columns: columns, Location: location, InputFormat: metastore.ParquetInput, SerDe: metastore.SerDe{Class: metastore.ParquetSerDe}}
}

// Text describes such files at a location.
func Text(location string, columns []metastore.Column, serDe string, parameters map[string]string) metastore.Storage {
	return metastore.Storage{Columns: columns, Location: location, InputFormat: metastore.TextInput, SerDe: metastore.SerDe{Class: serDe, Parameters: parameters}}
}

// Create makes a table in Database, which is external unless it has a Type.
func (s *Server) Create(ctx context.Context, table metastore.Table) error {
	if table.Database = Database; table.Type == "" {
		parameters := map[string]string{"EXTERNAL": "TRUE"}
		maps.Copy(parameters, table.Parameters)
		table.Type, table.Parameters = "EXTERNAL_TABLE", parameters
	}
	_, err := metastore.Call[struct{}](ctx, s.Client, "create_table", struct {
		Table metastore.Table `thrift:"1"`
	}{table})
	return err
}

// AddPartitions gives a table in Database those that it does not have yet.
func (s *Server) AddPartitions(ctx context.Context, table string, partitions ...metastore.Partition) error {
	var arguments struct {
		Request struct {
			Database    string                `thrift:"1"`
			Table       string                `thrift:"2"`
			Partitions  []metastore.Partition `thrift:"3"`
			IfNotExists bool                  `thrift:"4"`
		} `thrift:"1"`
	}
	request := &arguments.Request
	request.Database, request.Table, request.Partitions, request.IfNotExists = Database, table, slices.Clone(partitions), true
	for i := range partitions {
		request.Partitions[i].Database, request.Partitions[i].Table = Database, table
	}
	_, err := metastore.Call[struct{}](ctx, s.Client, "add_partitions_req", arguments)
	return err
}

// Package localtrino runs Trino on loopback, for the tests and the benchmark.
package localtrino

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/roost-sql/roost/internal/process"
)

// User is a name to give it. It asks for no password.
const User = "roost"

// A Server is a running one with the catalogs memory, whose schema default is empty, and tpch.
type Server struct {
	URL string
	// DB is connected to memory.default, in UTC.
	*sql.DB
	dir     string
	command *exec.Cmd
	exited  chan struct{}
}

const startTimeout = 5 * time.Minute

// Start runs conda-forge's trino-server from the prefix in which that is installed.
func Start(ctx context.Context, prefix string) (s *Server, err error) {
	s = &Server{}
	if s.dir, err = os.MkdirTemp("", "roost-trino-"); err != nil {
		return nil, err
	}
	if err = s.start(ctx, prefix); err != nil {
		s.Close()
		return nil, fmt.Errorf("starting Trino, which make check-all installs: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, prefix string) (err error) {
	if prefix, err = filepath.Abs(prefix); err != nil {
		return err
	}
	ports, err := process.FreePorts(1)
	if err != nil {
		return err
	}
	home, address := filepath.Join(prefix, "opt", "trino-server"), "127.0.0.1:"+ports[0]
	s.URL = "http://" + address
	if err := s.configure(home, ports[0]); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// Trino's own launcher would need Python. Trino attaches to itself to measure objects.
	command := exec.Command(filepath.Join(prefix, "bin", "java"), "-cp", filepath.Join(home, "lib", "*"), "-Xmx2G", "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError",
		"-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir="+s.dir, "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer")
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	if err := command.Start(); err != nil {
		return err
	}
	s.command, s.exited = command, make(chan struct{})
	go func() { defer close(s.exited); _ = command.Wait() }()

	connector, err := trino.NewConnector(&trino.Config{
		ServerURI: "http://" + User + "@" + address, Catalog: "memory", Schema: "default", TimeZone: "UTC", RequestRetryMaxAttempts: new(1),
	})
	if err != nil {
		return err
	}
	s.DB = sql.OpenDB(connector)
	if err := s.await(ctx); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w; its log ends:\n%s", err, said[max(0, len(said)-2000):])
	}
	return nil
}

// configure writes Trino's files. Its one port is on every interface unless node.bind-ip is set, and JMX opens none unless it is given one.
func (s *Server) configure(home, port string) error {
	for _, folder := range []string{"etc/catalog", "plugin"} {
		if err := os.MkdirAll(filepath.Join(s.dir, folder), 0o700); err != nil {
			return err
		}
	}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(s.dir, "etc", name), []byte(text), 0o600)
	}
	plugin := func(name, properties string) error {
		return errors.Join(
			os.Symlink(filepath.Join(home, "plugin", name), filepath.Join(s.dir, "plugin", name)),
			write("catalog/"+name+".properties", "connector.name="+name+"\n"+properties))
	}
	return errors.Join(plugin("memory", "memory.max-data-per-node=512MB"), plugin("tpch", ""), write("config.properties", `
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=`+port+`
http-server.log.enabled=false
discovery.uri=`+s.URL+`
web-ui.enabled=false
query.max-history=20
query.min-expire-age=30s
`))
}

// await asks for rows that only a worker can give, since the coordinator answers before it has found itself as one.
func (s *Server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		_, err := s.ExecContext(ctx, "SELECT max(name) FROM tpch.tiny.region")
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Close stops it at once, and removes its files.
func (s *Server) Close() {
	if s.DB != nil {
		_ = s.DB.Close()
	}
	if s.command != nil {
		_ = s.command.Process.Kill()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
}

package integration

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
)

// fickle has tables of the numbers below 100, whose hidden column says which Read gave the row. Some tables misbehave.
type fickle struct{ reads *atomic.Int64 }

func (fickle) Schemas(context.Context) ([]string, error) { return []string{"main"}, nil }

func (fickle) Tables(context.Context, string) ([]string, error) { return []string{"t"}, nil }

func (fickle) Describe(_ context.Context, schema, name string) (*federation.Table, error) {
	table := &federation.Table{Schema: schema, Name: name, Rows: 100, Columns: []federation.Column{{Name: "read", Type: "int8", Hidden: true}, {Name: "n", Type: "int8"}}}
	switch name {
	case "mistyped":
		table.Columns[1].Type = "INT), (SELECT 1"
	case "twins":
		table.Columns[0].Name = "N"
	}
	return table, nil
}

func (f fickle) DescribeQuery(ctx context.Context, text string) (*federation.Table, error) {
	return f.Describe(ctx, "", text)
}

func (fickle) Splits(context.Context, *federation.Table) ([]string, error) {
	return []string{"0", "50"}, nil
}

func (fickle) Push(_ *federation.Table, filter []federation.Condition) (pushed, left []federation.Condition) {
	return nil, filter
}

func (f fickle) Read(ctx context.Context, scan *federation.Scan, split string, emit func(arrow.RecordBatch) error) error {
	types := make([]arrow.DataType, len(scan.Columns))
	for i := range types {
		types[i] = arrow.PrimitiveTypes.Int64
	}
	rows, first, read := federation.NewRows(types, emit), number(split), f.reads.Add(1)
	defer rows.Release()
	for n := first; n < first+50; n++ {
		for i, j := range scan.Columns {
			rows.Field(i).(*array.Int64Builder).Append([]int64{read, n}[j])
		}
		_ = rows.EndRow(0) // they are too few for a batch
	}
	err := rows.Flush()
	switch scan.Table.Name + " " + split {
	case "broken 50":
		return fmt.Errorf("the link broke: %w", context.DeadlineExceeded)
	case "panicking 50":
		panic("out of bounds")
	case "endless 50":
		<-ctx.Done()
		f.reads.Store(-1)
		return errors.New("interrupted")
	}
	return err
}

func (fickle) Close() {}

func TestAnyConnector(t *testing.T) {
	t.Parallel()
	source := fickle{&atomic.Int64{}}
	n := must(node.StartCoordinator(t.Context(), node.Config{
		Listen: "127.0.0.1:0", State: t.TempDir(), Workers: 3, Threads: 3, Memory: 1 << 30, MaxQueued: 10, ResultBytes: 1 << 30, SpoolBytes: 1 << 30,
		Limits: planner.Limits{BroadcastBytes: 1 << 30}, Administrator: auth.Administrator{User: "ada", Password: password},
		Connectors: federated.Connectors{{Type: "fickle", Open: func(func(any) error) (federation.Catalog, error) { return source, nil }}},
		Federated:  map[string]federated.Config{"f": {Type: "fickle"}},
	}))
	defer n.Close()
	as := func(user, password string) *client {
		return connect(t, n.Location, map[string]string{adbc.OptionKeyUsername: user, adbc.OptionKeyPassword: password})
	}
	c := as("ada", password)

	// A hidden column is there only by its name.
	c.want("SELECT column_name, column_type FROM (DESCRIBE f.t)", "n,BIGINT")
	c.want("SHOW COLUMNS FROM f.t", "n,BIGINT,YES,NULL")
	c.want("SELECT *, a.*, read > 0 FROM f.t a WHERE n = 7", "7,7,true")
	c.want("SELECT count(*) FROM f.t a NATURAL JOIN f.main.t b", "100")
	c.want("FROM f.t AS a(m) JOIN f.t b ON m = n WHERE m = 1", "1,1")

	// No two workers read one split, since they might not find the same rows.
	c.exec("CREATE TABLE large AS SELECT range % 100 AS n FROM range(300000)")
	for _, join := range []string{"large JOIN f.t USING (n)", "f.t LEFT JOIN large USING (n)", "large JOIN f.query('q') USING (n)"} {
		c.want("SELECT count(*), count(DISTINCT read) FROM "+join, "300000,2")
	}

	c.refuses("FROM f.broken", "the catalog f: the link broke", "FailedPrecondition")
	c.refuses("FROM f.panicking", "its connector panicked")
	c.refuses("FROM f.mistyped", "not a type")
	c.refuses("FROM f.twins", "differ in more than their case")
	c.refuses("INSERT INTO f.t VALUES (1)", "read-only")
	c.refuses("CALL system.warm('f.t')", "no versions")
	c.refuses("CREATE MATERIALIZED VIEW copy AS FROM f.t", "max_staleness")
	c.exec("CREATE MATERIALIZED VIEW copy WITH (max_staleness = '1h') AS SELECT n FROM f.t")
	before := strconv.FormatInt(source.reads.Load(), 10)
	c.want("SELECT count(*) FROM copy", "100")
	c.want("SELECT min(read) - "+before+" FROM f.t", "1")

	// Passing a query through is a grant of its own.
	c.exec("CREATE USER bob PASSWORD 'b'; GRANT ALL ON CATALOG f TO bob")
	bob := as("bob", "b")
	bob.want("SELECT count(*) FROM f.t", "100")
	bob.refuses("FROM f.query('q')", "GRANT QUERY ON CATALOG f")
	c.exec("GRANT QUERY ON CATALOG f TO bob")
	bob.want("SELECT count(*) FROM f.query('q')", "100")
	c.exec("REVOKE ALL ON CATALOG f FROM bob")
	bob.refuses("FROM f.query('q')", `catalog "f" not found`)
	bob.want("SHOW CATALOGS", "roost")
	c.refuses("FROM roost.query('q')", "no queries of its own")

	// A client that leaves stops the read.
	ctx, leave := context.WithCancel(t.Context())
	start := source.reads.Load()
	go func() {
		eventually(t, "both splits are being read", func() bool { return source.reads.Load() >= start+2 })
		leave()
	}()
	_, err := c.open(ctx, "FROM f.endless")
	wantError(t, err, "cancel")
	eventually(t, "the read has been stopped", func() bool { return source.reads.Load() == -1 })
}

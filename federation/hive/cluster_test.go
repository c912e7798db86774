package hive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltext"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A warehouse is a folder, and a kernel that writes in it.
type warehouse struct {
	dir    string
	kernel *kernel.Kernel
}

func warehouseIn(t *testing.T, dir string) *warehouse {
	k, err := kernel.Open(t.Context(), kernel.Options{Threads: 1, Dirs: []string{dir}})
	check(t, err)
	t.Cleanup(k.Close)
	return &warehouse{dir, k}
}

func (w *warehouse) at(name string) string { return filepath.Join(w.dir, name) }

func (w *warehouse) put(t *testing.T, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(w.at(name)), 0o755))
	check(t, os.WriteFile(w.at(name), []byte(content), 0o644))
}

func (w *warehouse) putParquet(t *testing.T, name, query string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(w.at(name)), 0o755))
	check(t, w.kernel.Exec(t.Context(), "COPY ("+query+") TO "+sqltext.String(w.at(name))+" (FORMAT parquet, ROW_GROUP_SIZE 2048)"))
}

// A cluster has the catalog h, and the same as plain without pushdown. It cuts files at each row group.
type cluster struct{ *clients.Client }

func startCluster(t *testing.T, connector federation.Connector, config string) cluster {
	n, err := node.StartCoordinator(t.Context(), node.Config{
		Listen: "127.0.0.1:0", State: filepath.Join(t.TempDir(), "state"), Workers: 2, Threads: 2, Memory: 1 << 30, MaxQueued: node.DefaultMaxQueued,
		CacheBytes: 1 << 30, ResultBytes: 1 << 30, SpoolBytes: 1 << 30, SplitBytes: 1, Limits: planner.Limits{BroadcastBytes: 1 << 10},
		Connectors: federated.Connectors{connector},
		Federated: map[string]federated.Config{
			"h": {Type: connector.Type, Options: []byte(config)}, "plain": {Type: connector.Type, Options: []byte(config), NoPushdown: true},
		},
	})
	check(t, err)
	t.Cleanup(n.Close)
	client, err := clients.Connect(t.Context(), n.Location, clients.Options{})
	check(t, err)
	t.Cleanup(client.Close)
	return cluster{client}
}

// try returns a result with bars between values and semicolons between rows. @ stands for the schema.
func (c cluster) try(t *testing.T, sql string) (text, cache string, err error) {
	result, err := c.Query(t.Context(), strings.ReplaceAll(sql, "@", `h."default".`))
	if err != nil {
		return "", "", err
	}
	a, err := answer.Read(result)
	if err != nil {
		return "", "", err
	}
	rows := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		rows[i] = strings.ReplaceAll(strings.Join(row, "|"), answer.Null, "NULL")
	}
	return strings.Join(rows, ";"), result.Cache, nil
}

func (c cluster) want(t *testing.T, sql, want string) {
	t.Helper()
	if got, _, err := c.try(t, sql); got != want || err != nil {
		t.Errorf("%s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

func (c cluster) wantPart(t *testing.T, sql, part string) {
	t.Helper()
	if got, _, err := c.try(t, sql); !strings.Contains(got, part) {
		t.Errorf("%s\n got %s, %v\nwant %q in it", sql, got, err, part)
	}
}

func (c cluster) wantError(t *testing.T, sql, part string) {
	t.Helper()
	if got, _, err := c.try(t, sql); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%s\n got %q, %v\nwant an error with %q", sql, got, err, part)
	}
}

// Package integration tests Roost from outside: real processes, real drivers.
// The oracle is one kernel reading the same files.
package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "roost-integration-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "roost")
	code := 1
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/roost").CombinedOutput(); err != nil {
		fmt.Printf("building roost: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %.400v, want one with %q", err, part)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// A lake is a folder of tables, with a kernel that writes them and is the oracle.
type lake struct {
	t      testing.TB
	dir    string
	kernel *kernel.Kernel
}

func newLake(t testing.TB) *lake {
	return lakeIn(t, must(filepath.EvalSymlinks(t.TempDir())))
}

func lakeIn(t testing.TB, dir string) *lake {
	k := must(kernel.Open(t.Context(), kernel.Options{Dirs: []string{dir}}))
	t.Cleanup(k.Close)
	return &lake{t, dir, k}
}

func (l *lake) path(name string) string { return filepath.Join(l.dir, name) }

// write saves a query's rows as one Parquet file.
func (l *lake) write(name, query string, options ...string) {
	l.t.Helper()
	check(l.t, os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	options = append(options, "FORMAT parquet", "USE_TMP_FILE false")
	check(l.t, l.kernel.Exec(l.t.Context(), "COPY ("+query+") TO "+sqltext.String(l.path(name))+" ("+strings.Join(options, ", ")+")"))
}

// numbered writes a table whose file i holds the ids from i*rows on.
func (l *lake) numbered(table string, files, rows int) {
	for i := range files {
		l.write(fmt.Sprintf("%s/part-%03d.parquet", table, i),
			fmt.Sprintf("SELECT range AS id, %d AS file, md5(range::VARCHAR) AS text FROM range(%d, %d)", i, i*rows, (i+1)*rows))
	}
}

// settle waits until every file is old enough to be cached.
func (l *lake) settle() {
	check(l.t, filepath.WalkDir(l.dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			eventually(l.t, path+" has settled", func() bool { return must(fileversion.Stat(path)).Settled })
		}
		return err
	}))
}

// define shows the oracle each folder of the lake as a table.
func (l *lake) define() {
	for _, entry := range must(os.ReadDir(l.dir)) {
		check(l.t, l.kernel.Exec(l.t.Context(), "CREATE OR REPLACE VIEW "+sqltext.Ident(entry.Name())+" AS FROM read_parquet("+
			sqltext.String(l.path(entry.Name()+"/**/*.parquet"))+", union_by_name = true, can_have_nan = true)"))
	}
}

func (l *lake) answer(ctx context.Context, sql string) (*answer.Answer, error) {
	settings := kernel.Settings{Context: &clusterpb.Context{UnixMicros: time.Now().UnixMicro()}}
	return answer.OfKernel(ctx, l.kernel, settings, sql)
}

// agree checks that the cluster's answers are the oracle's, in any order.
func (l *lake) agree(c *client, queries ...string) {
	l.t.Helper()
	l.define()
	for _, sql := range queries {
		want, err := l.answer(l.t.Context(), sql)
		check(l.t, err)
		got, err := c.try(sql)
		if err == nil {
			err = got.Diff(want, false)
		}
		if err != nil {
			l.t.Errorf("%s\n%v", sql, err)
		}
	}
}

func number(text string) int64 { return must(strconv.ParseInt(text, 10, 64)) }

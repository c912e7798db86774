package kernel_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/tpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, options kernel.Options) *kernel.Kernel {
	k, err := kernel.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// count reads a query to its end.
func count(ctx context.Context, k *kernel.Kernel, sql string) (rows int64, err error) {
	stream, err := k.Query(ctx, kernel.Settings{}, sql)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	for {
		batch, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		rows += batch.NumRows()
		batch.Release()
	}
}

func TestSandbox(t *testing.T) {
	inside, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret.txt")
	for _, err := range []error{
		os.WriteFile(outside, []byte("x"), 0o600), os.WriteFile(filepath.Join(inside, "a.txt"), []byte("x"), 0o600),
		os.Symlink(outside, filepath.Join(inside, "link.txt")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	k := open(t, kernel.Options{Dirs: []string{inside}})
	read := func(path string) string { return "SELECT content FROM read_text(" + sqltext.String(path) + ")" }
	if err := k.Exec(t.Context(), read(filepath.Join(inside, "a.txt"))); err != nil {
		t.Fatal(err)
	}
	relative, _ := filepath.Rel(inside, outside)
	for _, sql := range []string{
		read(outside), read(inside + "/" + relative), read(filepath.Join(inside, "link.txt")),
		"COPY (SELECT 1) TO " + sqltext.String(outside), "SET enable_external_access = true", "SET threads = 1", "SET lock_configuration = false",
	} {
		if k.Exec(t.Context(), sql) == nil {
			t.Errorf("%s was allowed", sql)
		}
	}
	rows, err := k.Rows(t.Context(), kernel.Settings{},
		"SELECT current_setting('autoinstall_known_extensions') OR current_setting('autoload_known_extensions') OR current_setting('parquet_metadata_cache')")
	if err != nil || rows[0][0] != "false" {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestFailureMidStreamIsNotTheEnd(t *testing.T) {
	rows, err := count(t.Context(), open(t, kernel.Options{}), "SELECT CASE WHEN range < 20000000 THEN range ELSE error('late') END FROM range(30000000)")
	if rows == 0 || fault.ClassOf(err) != fault.User || !strings.HasSuffix(err.Error(), "late") {
		t.Errorf("got %d rows and then %v", rows, err)
	}
}

// The kernel forgets an interrupt between calls, so every moment is tried.
func TestCancellationAtAnyMoment(t *testing.T) {
	k := open(t, kernel.Options{})
	for delay := range 60 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(delay)*50*time.Microsecond)
		if _, err := count(ctx, k, "SELECT max(hash(range)) FROM range(1000000000000)"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

func TestSpilling(t *testing.T) {
	const sort = "SELECT range, hash(range) AS h FROM range(12000000) ORDER BY h"
	if _, err := count(t.Context(), open(t, kernel.Options{Memory: 100 << 20, Threads: 2}), sort); fault.ClassOf(err) != fault.Resources {
		t.Errorf("with nowhere to spill: %v", err)
	}
	rows, err := count(t.Context(), open(t, kernel.Options{Memory: 100 << 20, Threads: 2, SpillDir: t.TempDir()}), sort)
	if rows != 12000000 || err != nil {
		t.Errorf("got %d rows and %v", rows, err)
	}
}

func TestInternalErrorSparesTheInstance(t *testing.T) {
	k := open(t, kernel.Options{})
	if _, err := count(t.Context(), k, "select v::timestamp_s from (values (timestamp_ms '294247-01-10 04:00:54.775')) t(v)"); fault.ClassOf(err) != fault.Internal || err == nil {
		t.Errorf("got %v", err)
	}
	if _, err := count(t.Context(), k, "SELECT 1"); err != nil {
		t.Error(err)
	}
}

func TestDamagedDatabaseIsRecognised(t *testing.T) {
	dir := t.TempDir()
	k, path := open(t, kernel.Options{Dirs: []string{dir}}), filepath.Join(dir, "x.db")
	attach := "ATTACH " + sqltext.String(path) + " AS x"
	if err := k.Exec(t.Context(), attach+"; CREATE TABLE x.t AS SELECT hash(range) AS h FROM range(500000); DETACH x"); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	content[len(content)/2] ^= 1
	if err := errors.Join(os.WriteFile(path, content, 0o600), k.Exec(t.Context(), attach+" (READ_ONLY)")); err != nil {
		t.Fatal(err)
	}
	if _, err := count(t.Context(), k, "FROM x.t"); !kernel.MayBeDamageTo(err, path) {
		t.Errorf("got %v", err)
	}
}

// A plan that cannot be read costs its query all pruning and caching.
func TestScansOfBenchmarkQueries(t *testing.T) {
	for generator, suite := range map[string]tpc.Suite{"dbgen": tpc.H, "dsdgen": tpc.DS} {
		k := open(t, kernel.Options{Planning: true})
		queries, err := suite.Queries(t.Context())
		if err = errors.Join(err, k.Exec(t.Context(), "CALL "+generator+"(sf = 0)")); err != nil {
			t.Fatal(err)
		}
		for i, sql := range queries {
			scans, err := k.Scans(t.Context(), kernel.Settings{}, sql)
			if err != nil || len(scans) == 0 {
				t.Errorf("%s query %d has %d scans: %v", generator, i+1, len(scans), err)
			} else if generator == "dbgen" && i+1 == 6 && (scans[0].Table != "lineitem" || len(scans[0].Columns) != 4) {
				t.Errorf("query 6 reads %v", scans)
			}
		}
	}
}

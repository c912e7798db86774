// Package tpc makes the data and queries of the TPC-H and TPC-DS benchmarks with
// the generators that come with the kernel, for the demo, tests and benchmark.
package tpc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Suite is one of the benchmarks.
type Suite struct{ generator, queries string }

// The suites.
var (
	H  = Suite{"dbgen", "tpch_queries"}
	DS = Suite{"dsdgen", "tpcds_queries"}
)

// Queries returns the suite's queries. The first is query 1.
func (s Suite) Queries(ctx context.Context) ([]string, error) {
	k, err := kernel.Open(ctx, kernel.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer k.Close()
	rows, err := k.Rows(ctx, kernel.Settings{}, "SELECT query FROM "+s.queries+"() ORDER BY query_nr")
	queries := make([]string, len(rows))
	for i, row := range rows {
		queries[i] = strings.TrimRight(row[0], "; \n")
	}
	return queries, err
}

// Generate writes each table as a folder of Parquet files of about fileBytes,
// unless dir is there already. dir appears whole or not at all.
func (s Suite) Generate(ctx context.Context, dir string, scale float64, fileBytes int64) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".generating-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := s.write(ctx, draft, scale, fileBytes); err != nil {
		return fmt.Errorf("generating %s: %w", dir, err)
	}
	return os.Rename(draft, dir)
}

func (s Suite) write(ctx context.Context, dir string, scale float64, fileBytes int64) error {
	k, err := kernel.Open(ctx, kernel.Options{Dirs: []string{dir}, SpillDir: filepath.Join(dir, ".spill")})
	if err != nil {
		return err
	}
	defer k.Close()
	if err := k.Exec(ctx, fmt.Sprintf("CALL %s(sf = %g)", s.generator, scale)); err != nil {
		return err
	}
	tables, err := k.Rows(ctx, kernel.Settings{}, "SHOW TABLES")
	if err != nil {
		return err
	}
	// A file ends only where a row group does. Rows take about 32 bytes.
	const defaultGroupRows = 122_880
	groupRows := min(defaultGroupRows, fileBytes/32)
	for _, table := range tables {
		err := k.Exec(ctx, fmt.Sprintf("COPY %s TO %s (FORMAT parquet, FILE_SIZE_BYTES %d, ROW_GROUP_SIZE %d)",
			sqltext.Ident(table[0]), sqltext.String(filepath.Join(dir, table[0])), fileBytes, groupRows))
		if err != nil {
			return err
		}
	}
	return nil
}

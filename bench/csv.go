//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// csv has Roost read the suite's tables as CSV from the bucket. DuckDB reads the same files from local disk.
func (b *bench) csv(ctx context.Context) error {
	text := *b
	if text.lake = b.lake + "-csv"; !exists(text.lake) {
		if err := writeCSV(ctx, b.lake, text.lake); err != nil {
			return err
		}
	}
	return text.inBucket(ctx, func(b bucketBench) error {
		roost, err := b.startRoost(ctx)
		if err != nil {
			return err
		}
		defer roost.close()
		first, err := b.suite.passes(ctx, roost, 1)
		if err != nil {
			return err
		}
		times, err := b.takeTurns(ctx, b.suite, roost)
		if err != nil {
			return err
		}
		theirs, ours := times[0], times[1]
		b.report.speedup("CSV warm, geometric mean against DuckDB", geometricMean(ours), geometricMean(theirs), target{atLeast: 10})
		b.report.speedup("CSV warm, total against DuckDB", total(ours), total(theirs), target{})
		b.report.share("CSV, first pass against DuckDB", first[0], total(theirs), target{})
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// writeCSV makes a CSV file of each Parquet file. to appears whole or not at all.
func writeCSV(ctx context.Context, from, to string) error {
	duckdb, err := openEmbedded(ctx, from)
	if err != nil {
		return err
	}
	defer duckdb.close()
	draft := to + ".draft"
	files, err := filepath.Glob(filepath.Join(from, "*", "*.parquet"))
	for i := 0; i < len(files) && err == nil; i++ {
		path := draft + strings.TrimSuffix(files[i][len(from):], "parquet") + "csv"
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755),
			duckdb.query(ctx, fmt.Sprintf("COPY (FROM %s) TO %s", sqltext.String(files[i]), sqltext.String(path)), ignore))
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, to)
}

//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/sqltext"
)

// ingest times the storing of 1 GB of batches that the client holds in memory.
func (b *bench) ingest(ctx context.Context) error {
	duckdb, err := openEmbedded(ctx, b.lake)
	if err != nil {
		return err
	}
	defer duckdb.close()
	roost, err := b.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()
	rows, err := collect(ctx, roost, gigabyteQuery)
	if err != nil {
		return err
	}
	var ours, theirs []time.Duration
	for range 2*b.rounds - 1 {
		began := time.Now()
		roostErr := roost.ingest(ctx, rows.batches)
		between := time.Now()
		duckdbErr := duckdb.writeParquet(ctx, rows.batches, filepath.Join(roost.state, "baseline.parquet"))
		ours, theirs = append(ours, between.Sub(began)), append(theirs, time.Since(between))
		if err := errors.Join(roostErr, duckdbErr, os.Remove(filepath.Join(roost.state, "baseline.parquet"))); err != nil {
			return err
		}
	}
	fmt.Printf("Roost %.2f s; DuckDB %.2f s\n", seconds(ours), seconds(theirs))
	b.report.share("Ingest of 1 GB, against DuckDB writing Parquet", median(ours), median(theirs), target{atMost: 1.5})

	const digest = "SELECT sum(hash(COLUMNS(*)))::VARCHAR FROM "
	stored, storedErr := collect(ctx, roost, digest+"ingested")
	sent, sentErr := collect(ctx, duckdb, digest+"("+gigabyteQuery+")")
	if err := errors.Join(storedErr, sentErr, stored.answer().DiffValues(sent.answer(), false)); err != nil {
		return err
	}
	var peaks [2]float64
	for i, gigabytes := range []int{1, 3} {
		fresh, err := b.startRoost(ctx)
		if err != nil {
			return err
		}
		peaks[i], err = peakMemory(fresh, func() error { return fresh.ingest(ctx, slices.Repeat(rows.batches, gigabytes)) })
		if fresh.close(); err != nil {
			return err
		}
	}
	b.report.bytes("Peak memory, ingest of 3 GB against 1 GB", int64(peaks[1]), int64(peaks[0]), target{atMost: 1.2})
	return nil
}

func (s *server) ingest(ctx context.Context, batches []arrow.RecordBatch) error {
	reader, err := array.NewRecordReader(batches[0].Schema(), batches)
	if err == nil {
		_, err = adbc.IngestStream(ctx, s.connection, reader, "ingested", adbc.OptionValueIngestModeReplace, adbc.IngestStreamOptions{})
	}
	return err
}

func (e *embedded) writeParquet(ctx context.Context, batches []arrow.RecordBatch, path string) error {
	reader, err := array.NewRecordReader(batches[0].Schema(), batches)
	if err != nil {
		return err
	}
	release, err := e.arrow.RegisterView(reader, "batches")
	if err != nil {
		return err
	}
	defer release()
	return e.query(ctx, "COPY batches TO "+sqltext.String(path), ignore)
}

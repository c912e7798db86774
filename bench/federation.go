//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A source is another system with the table events (id BIGINT, kind BIGINT, name VARCHAR, price DOUBLE), whose ids count from 0.
type source struct {
	// config is its catalog's, table its name after the catalog's, and key the column to join by.
	config, table, key string
	rows               int64
	// scan reads every column with the system's own Go client, and returns the sum of the ids.
	scan  func() (int64, error)
	close func()
}

// federate returns the section for one system.
func federate(name string, start func(context.Context) (*source, error)) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		s, err := start(ctx)
		if s != nil {
			defer s.close()
		}
		if err != nil {
			return err
		}
		config, _ := filepath.Abs(filepath.Join(b.workDir, "federation.yaml"))
		if err := os.WriteFile(config, []byte("catalogs: {other: "+s.config+"}"), 0o600); err != nil {
			return err
		}
		defer os.Remove(config)
		return errors.Join(b.scanSource(ctx, name, s, config), b.joinSource(ctx, name, s, config))
	}
}

func (b *bench) scanSource(ctx context.Context, name string, s *source, config string) error {
	roost, err := b.startRoost(ctx, "--config", config, "--cache-size", "0")
	if err != nil {
		return err
	}
	defer roost.close()
	var own, bare []time.Duration
	for range 1 + 2*b.rounds {
		var sum int64
		took, err := timed(ctx, roost, "SELECT id, kind, name, price FROM other."+s.table, func(batch arrow.RecordBatch) {
			for _, id := range batch.Column(0).(*array.Int64).Int64Values() {
				sum += id
			}
		})
		began := time.Now()
		bareSum, bareErr := s.scan()
		own, bare = append(own, took), append(bare, time.Since(began))
		if want := s.rows * (s.rows - 1) / 2; err != nil || bareErr != nil || sum != want || bareSum != want {
			return errors.Join(err, bareErr, fmt.Errorf("the ids add up to %d and %d, not %d", sum, bareSum, want))
		}
	}
	b.report.speedup(fmt.Sprintf("%s: a scan of %d rows against its Go client", name, s.rows), median(own[1:]), median(bare[1:]), target{atLeast: 0.8})
	return nil
}

var rowsRead = regexp.MustCompile(`read other\.\S+: ([\d,]+) rows`)

// joinSource picks some orders of the lake whose keys are in the first two hundredths of the ids.
func (b *bench) joinSource(ctx context.Context, name string, s *source, config string) error {
	roost, err := b.startRoost(ctx, "--config", config, "--workers", "2")
	if err != nil {
		return err
	}
	defer roost.close()
	small := fmt.Sprintf("o_orderkey < %d AND o_orderpriority = '1-URGENT'", s.rows/50)
	join := "SELECT count(*) FROM orders JOIN other." + s.table + " e ON e." + s.key + " = o_orderkey WHERE price >= 0 AND " + small
	var plan strings.Builder
	var counts []string
	for _, sql := range []string{join, "SELECT count(*) FROM orders WHERE " + small} {
		err = errors.Join(err, roost.query(ctx, sql, func(batch arrow.RecordBatch) { counts = append(counts, batch.Column(0).ValueStr(0)) }))
	}
	err = errors.Join(err, roost.query(ctx, "EXPLAIN ANALYZE "+join, func(batch arrow.RecordBatch) {
		for i := range int(batch.NumRows()) {
			plan.WriteString(batch.Column(0).ValueStr(i) + "\n")
		}
	}))
	var read int64
	for _, match := range rowsRead.FindAllStringSubmatch(plan.String(), -1) {
		rows, _ := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64) // it has only digits
		read += rows
	}
	if err != nil || counts[0] != counts[1] || read == 0 {
		return errors.Join(err, fmt.Errorf("the join and its small side have %v rows, by the plan:\n%s", counts, &plan))
	}
	b.report.rows = append(b.report.rows, row{name + ": rows that a selective join reads", fmt.Sprint(read), fmt.Sprint(s.rows), float64(read) / float64(s.rows), target{atMost: 0.05}})
	return nil
}

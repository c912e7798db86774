// Package demo shows a new user what the column cache does.
package demo

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/state"
	"github.com/roost-sql/roost/internal/tpc"
)

var (
	tables = []string{"lineitem", "orders", "customer", "part", "partsupp", "supplier", "nation", "region"}
	shown  = [...]struct {
		number int
		title  string
	}{
		{1, "pricing summary"}, {3, "shipping priority"}, {5, "local supplier volume"},
		{6, "revenue change"}, {12, "shipping modes"}, {14, "promotion effect"},
	}
)

// MakeData writes TPC-H into the cache folder, once, and returns where.
func MakeData(ctx context.Context, out io.Writer, stateDir string, scale float64) (string, error) {
	if scale <= 0 {
		return "", fmt.Errorf("the scale must be above 0, not %g", scale)
	}
	dirs, err := state.Locate(stateDir)
	if err != nil {
		return "", err
	}
	lake := filepath.Join(dirs.Cache, "demo", fmt.Sprintf("tpch-sf%g", scale))
	fmt.Fprintf(out, "TPC-H at scale %g, as Parquet in %s\n", scale, lake)
	return lake, tpc.H.Generate(ctx, lake, scale, 16<<20)
}

// Run times some queries on Parquet, and then on the column cache.
func Run(ctx context.Context, out io.Writer, client *clients.Client) error {
	queries, err := tpc.H.Queries(ctx)
	if err != nil {
		return err
	}
	callOnAll := func(procedure string) error {
		for _, table := range tables {
			if _, err := client.Exec(ctx, "CALL "+procedure+"("+sqltext.String(table)+")"); err != nil {
				return err
			}
		}
		return nil
	}
	var cold, warm [len(shown)]time.Duration
	for _, pass := range []struct {
		procedure, note string
		times           []time.Duration
	}{
		{"system.flush", "Querying the files...", cold[:]},
		{"system.warm", "Filling the column cache, which otherwise happens in the background...", warm[:]},
	} {
		fmt.Fprintln(out, pass.note)
		if err := callOnAll(pass.procedure); err != nil {
			return err
		}
		for i, query := range shown {
			if pass.times[i], err = bestOfTwo(ctx, client, queries[query.number-1]); err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(out, "\n%-28s %9s %9s\n", "best of two runs", "cold", "warm")
	for i, query := range shown {
		fmt.Fprintf(out, "Q%-2d %-24s %6.0f ms %6.0f ms  %.1fx\n", query.number, query.title,
			1000*cold[i].Seconds(), 1000*warm[i].Seconds(), cold[i].Seconds()/warm[i].Seconds())
	}
	fmt.Fprintln(out)
	return nil
}

func bestOfTwo(ctx context.Context, client *clients.Client, sql string) (time.Duration, error) {
	var took [2]time.Duration
	for i := range took {
		began := time.Now()
		// The second run would otherwise time the result cache.
		result, err := client.Run(ctx, clients.Request{SQL: sql, NoCache: true})
		if err == nil {
			err = result.Discard()
		}
		if err != nil {
			return 0, err
		}
		took[i] = time.Since(began)
	}
	return min(took[0], took[1]), nil
}

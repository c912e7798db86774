//go:build duckdb_arrow

// Bench runs Roost and its baselines in turn on the same files and cores, checks
// that their answers agree, and prints the ratios. Run it with "make bench" on
// an otherwise idle Linux machine; docs/performance.md explains each figure.
//
// The build tag is duckdb-go's, for the Arrow reader that the baselines use.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/tpc"
)

// A bench is one run. Each section adds its rows to the report.
type bench struct {
	roost, workDir, lake string
	scale                float64
	rounds               int
	report               report
}

var sections = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{"cold", (*bench).cold},
	{"warm", (*bench).warm},
	{"transfer", (*bench).transfer},
	{"latency", (*bench).latency},
}

func main() {
	b := &bench{}
	flag.StringVar(&b.roost, "roost", "bin/roost", "the binary to measure")
	flag.StringVar(&b.workDir, "dir", "bin/bench", "folder for the data, which is kept, and for caches")
	flag.Float64Var(&b.scale, "scale", 3, "TPC-H scale factor")
	flag.IntVar(&b.rounds, "rounds", 3, "repetitions; figures are medians")
	only := flag.String("only", "", "comma-separated sections to run: cold, warm, transfer, latency")
	stock := flag.String("stock", "", "serve this lake as the stock server (used by the benchmark itself)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *stock != "" {
		err = serveStock(*stock)
	} else {
		err = b.run(ctx, *only)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, only string) (err error) {
	if b.lake, err = filepath.Abs(filepath.Join(b.workDir, fmt.Sprintf("tpch-sf%g", b.scale))); err != nil {
		return err
	}
	fmt.Printf("TPC-H SF%g in %s, %d cores, DuckDB %s\n", b.scale, b.lake, runtime.NumCPU(), kernel.Version())
	if err := tpc.H.Generate(ctx, b.lake, b.scale, 32_000_000); err != nil {
		return err
	}
	for _, section := range sections {
		if only != "" && !slices.Contains(strings.Split(only, ","), section.name) {
			continue
		}
		fmt.Printf("\n== %s\n", section.name)
		if err := section.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", section.name, err)
		}
	}
	return b.report.print(os.Stdout)
}

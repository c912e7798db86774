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
	roost, workDir string
	rounds         int
	report         *report

	// The data that the section runs on.
	suite tpc.Suite
	lake  string
	// source, if set, is where Roost reads a copy of lake, and env is what it needs for that.
	source string
	env    []string
}

var sections = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{"cold", (*bench).cold},
	{"warm", (*bench).warm},
	{"tpcds", (*bench).tpcds},
	{"scale", (*bench).scale},
	{"substrait", (*bench).substrait},
	{"repeat", (*bench).repeat},
	{"append", (*bench).appends},
	{"miss", (*bench).miss},
	{"views", (*bench).views},
	{"ingest", (*bench).ingest},
	{"bucket", (*bench).bucket},
	{"csv", (*bench).csv},
	{"spill", (*bench).spill},
	{"planning", (*bench).planning},
	{"transfer", (*bench).transfer},
	{"latency", (*bench).latency},
	{"drivers", (*bench).drivers},
	{"listing", (*bench).listing},
	{"postgres", federate("PostgreSQL", startPostgres)},
	{"aerospike", federate("Aerospike", startAerospike)},
	{"trino", federate("Trino", startTrino)},
	{"hive", federate("Hive", startHive)},
}

func main() {
	b := &bench{report: &report{}}
	flag.StringVar(&b.roost, "roost", "bin/roost", "the binary to measure")
	flag.StringVar(&b.workDir, "dir", "bin/bench", "folder for the data, which is kept, and for caches")
	scale := flag.Float64("scale", 3, "TPC-H scale factor")
	flag.IntVar(&b.rounds, "rounds", 3, "repetitions; figures are medians")
	var names []string
	for _, section := range sections {
		names = append(names, section.name)
	}
	only := flag.String("only", "", "comma-separated sections to run: "+strings.Join(names, ", "))
	stock := flag.String("stock", "", "serve this lake as the stock server (used by the benchmark itself)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *stock != "" {
		err = serveStock(*stock)
	} else {
		err = b.run(ctx, *scale, *only)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// on returns the benchmark on a suite's data, which it makes if need be.
func (b *bench) on(ctx context.Context, name string, suite tpc.Suite, scale float64) (_ *bench, err error) {
	on := *b
	on.suite = suite
	if on.lake, err = filepath.Abs(filepath.Join(b.workDir, fmt.Sprintf("%s-sf%g", name, scale))); err != nil {
		return nil, err
	}
	fmt.Println("data in", on.lake)
	return &on, suite.Generate(ctx, on.lake, scale, 32_000_000)
}

func (b *bench) run(ctx context.Context, scale float64, only string) (err error) {
	fmt.Printf("%d cores, DuckDB %s\n", runtime.NumCPU(), kernel.Version())
	if b, err = b.on(ctx, "tpch", tpc.H, scale); err != nil {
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

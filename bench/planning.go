//go:build duckdb_arrow

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/planner"
)

const simulatedWorkers = 100

// A simulated worker takes every task and does nothing.
type simulated struct {
	cluster.Worker
	incarnation string
}

func (w simulated) Status(context.Context) (*clusterpb.NodeStatus, error) {
	return &clusterpb.NodeStatus{Incarnation: w.incarnation}, nil
}

func (simulated) Run(context.Context, *clusterpb.Task, func()) (*clusterpb.Report, error) {
	return &clusterpb.Report{Rows: 1}, nil
}

func (simulated) Start(context.Context, *clusterpb.Task) (*clusterpb.Report, error) {
	return &clusterpb.Report{}, nil
}

func (simulated) Release(context.Context, string) error { return nil }

// planning times a real coordinator, from a query's text to its last task, on real files.
func (b *bench) planning(ctx context.Context) error {
	first, later := map[int]time.Duration{}, map[int]time.Duration{}
	for _, files := range []int{2500, 5000, 10_000, 20_000} {
		var err error
		if first[files], later[files], err = b.planOver(ctx, files); err != nil {
			return err
		}
		fmt.Printf("%6d files: the first query %8s, later ones %8s\n", files, brief(first[files]), brief(later[files]))
	}
	// Time that is linear in the files is at most four times as long; a tenth more is for noise.
	b.report.share("Planning on 100 workers, 10,000 files against 2,500: first query", first[10_000], first[2500], target{atMost: 4.4})
	b.report.share("Planning on 100 workers, 10,000 files against 2,500: later ones", later[10_000], later[2500], target{atMost: 4.4})
	return nil
}

// planOver returns the time of the first query, which reads footers and places splits, and of later ones.
func (b *bench) planOver(ctx context.Context, count int) (first, later time.Duration, err error) {
	dir, err := os.MkdirTemp(b.workDir, "files-")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	if err := b.copyNations(filepath.Join(dir, "t"), count); err != nil {
		return 0, 0, err
	}
	time.Sleep(3 * time.Second) // until the files are old enough for their footers to be kept

	warehouse := &clusterpb.Root{Path: filepath.Join(dir, ".warehouse"), Warehouse: true}
	c, err := coordinator.New(ctx, coordinator.Options{
		Lake: coordinator.Lake{Sources: []files.Source{{Schema: "main", Path: dir}}}, MetadataDir: filepath.Join(dir, ".metadata"), Limits: planner.Limits{}, WorkerTimeout: time.Hour,
		StatisticsDir: filepath.Join(dir, ".statistics"), Log: zap.NewNop(),
		Warehouse: warehouse, Catalog: filepath.Join(dir, ".catalog.db"), Retention: time.Hour,
		Dial: func(workerID, _ string) (cluster.Worker, error) { return simulated{incarnation: workerID}, nil },
	})
	if err != nil {
		return 0, 0, err
	}
	defer c.Close()
	for w := range simulatedWorkers {
		id := fmt.Sprintf("worker-%03d", w)
		if _, err := c.Heartbeat(ctx, &clusterpb.HeartbeatRequest{WorkerId: id, Incarnation: id, Applied: c.Settings()}); err != nil {
			return 0, 0, err
		}
	}
	const sql = "SELECT a.n_name, count(*) FROM t AS a JOIN t AS b USING (n_nationkey) WHERE b.n_regionkey > 1 GROUP BY 1 ORDER BY 2"
	times := make([]time.Duration, 1+3*b.rounds)
	for i := range times {
		began := time.Now()
		if _, err := c.Execute(ctx, coordinator.Request{Statement: coordinator.Statement{Text: unseen(sql)}, NoCache: true}); err != nil {
			return 0, 0, err
		}
		times[i] = time.Since(began)
	}
	return times[0], median(times[1:]), nil
}

func (b *bench) copyNations(dir string, count int) error {
	content, err := os.ReadFile(filepath.Join(b.lake, "nation", "data_0.parquet"))
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	for i := 0; i < count && err == nil; i++ {
		err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("part-%05d.parquet", i)), content, 0o600)
	}
	return err
}

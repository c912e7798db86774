//go:build duckdb_arrow

package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/tpc"
)

// substrait times TPC-H as the plans of real producers against the SQL that they were made from.
func (b *bench) substrait(ctx context.Context) error {
	return errors.Join(b.substraitOn(ctx, 1), b.substraitOn(ctx, 2))
}

// substraitOn shares two threads out between the workers.
func (b *bench) substraitOn(ctx context.Context, workers int) error {
	roost, err := b.startCluster(ctx, workers, fmt.Sprint("--threads=", 2/workers), "--memory=5GB")
	if err != nil {
		return err
	}
	defer roost.close()
	tables, err := tablesOf(b.lake)
	if err = errors.Join(err, roost.warm(ctx, tables...)); err != nil {
		return err
	}
	for _, producer := range []string{"Isthmus", "DataFusion"} {
		plans, err := b.plansBy(ctx, producer)
		if err == nil && len(plans) > 0 {
			err = b.comparePlans(ctx, roost, fmt.Sprintf("%s on %d", producer, workers), plans)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", producer, err)
		}
	}
	return nil
}

func (b *bench) plansBy(ctx context.Context, producer string) ([]tpc.Plan, error) {
	if producer == "DataFusion" {
		return tpc.Produce(ctx, "bin/venv/bin/python", "integration/python/producers.py", "datafusion", b.lake, filepath.Join(b.workDir, "plans.jsonl"))
	}
	corpus := os.Getenv("ROOST_CORPUS")
	if corpus == "" {
		fmt.Println("Isthmus is left out, since ROOST_CORPUS is not set")
		return nil, nil
	}
	plans, err := tpc.ReadPlans(filepath.Join(corpus, "substrait", "isthmus.jsonl"))
	plans = slices.DeleteFunc(plans, func(p tpc.Plan) bool { return !strings.Contains(p.Name, "tpch/") })
	slices.SortFunc(plans, func(a, b tpc.Plan) int { return strings.Compare(a.Name, b.Name) })
	return plans, err
}

// unseenPlan makes a plan new to anything that remembers its bytes or its tree, by renaming a column.
func unseenPlan(p tpc.Plan) ([]byte, error) {
	message := &pb.Plan{}
	err := proto.Unmarshal(p.Binary, message)
	if p.JSON != nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(p.JSON, message)
	}
	if err != nil {
		return nil, err
	}
	message.Relations[0].GetRoot().Names[0] = rand.Text()
	return proto.Marshal(message)
}

func (b *bench) comparePlans(ctx context.Context, roost *server, producer string, plans []tpc.Plan) error {
	var asSQL, asPlans []time.Duration
	var dividedSQL, dividedPlans int
	for _, p := range plans {
		var sqlTimes, planTimes []time.Duration
		// The first round loads the segments.
		for range 1 + b.rounds {
			plan, err := unseenPlan(p)
			if err != nil {
				return err
			}
			want, sqlErr := collect(ctx, roost, unseen(p.SQL))
			got, planErr := collect(ctx, planRunner{roost}, string(plan))
			if err = errors.Join(sqlErr, planErr); err == nil {
				err = got.answer().DiffValues(want.answer(), false)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", p.Name, err)
			}
			sqlTimes, planTimes = append(sqlTimes, want.took), append(planTimes, got.took)
		}
		sqlTier, sqlErr := tierOf(ctx, roost, p.SQL)
		planTier, planErr := tierOf(ctx, roost, "SUBSTRAIT '"+base64.StdEncoding.EncodeToString(p.Encoded())+"'")
		if err := errors.Join(sqlErr, planErr); err != nil {
			return err
		}
		if sqlTier != "whole" {
			dividedSQL++
		}
		if planTier != "whole" {
			dividedPlans++
		}
		sqlTime, planTime := median(sqlTimes[1:]), median(planTimes[1:])
		asSQL, asPlans = append(asSQL, sqlTime), append(asPlans, planTime)
		fmt.Printf("%s %s  plan %8s %-11s  SQL %8s %-11s  %.2f\n", producer, filepath.Base(p.Name), brief(planTime), planTier, brief(sqlTime), sqlTier, planTime.Seconds()/sqlTime.Seconds())
	}
	what := "TPC-H from " + producer + " against its SQL, "
	b.report.share(what+"geometric mean", geometricMean(asPlans), geometricMean(asSQL), target{atMost: 1.15})
	b.report.share(what+"total", total(asPlans), total(asSQL), target{atMost: 1.15})
	if len(roost.workers) > 1 {
		b.report.rows = append(b.report.rows, row{
			what + "queries divided", fmt.Sprint(dividedPlans), fmt.Sprint(dividedSQL), float64(dividedPlans) / float64(dividedSQL), target{atLeast: 1},
		})
	}
	return nil
}

// planRunner is an engine whose queries are Substrait plans.
type planRunner struct{ *server }

func (r planRunner) query(ctx context.Context, plan string, visit func(arrow.RecordBatch)) error {
	return r.execute(ctx, func(s adbc.Statement) error { return s.SetSubstraitPlan([]byte(plan)) }, visit)
}

func tierOf(ctx context.Context, roost *server, query string) (string, error) {
	r, err := collect(ctx, roost, "EXPLAIN "+query)
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(strings.Fields(r.answer().Rows[0][0])[1], ","), nil
}

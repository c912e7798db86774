//go:build duckdb_arrow

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/process"
	"github.com/roost-sql/roost/internal/sqltext"
)

// startForAnalyst returns a server with passwords, logged in as a user who reads through a role. It also returns that user's variables.
func (b *bench) startForAnalyst(ctx context.Context) (s *server, env []string, err error) {
	secured, password := *b, rand.Text()
	secured.env = []string{"ROOST_PASSWORD=" + password}
	if s, err = secured.startRoost(ctx); err != nil {
		return nil, nil, err
	}
	if err = s.connect(ctx, "admin", password); err == nil {
		err = s.query(ctx, "CREATE ROLE readers; GRANT SELECT ON SCHEMA main TO readers; CREATE USER analyst PASSWORD "+sqltext.String(password)+"; GRANT readers TO analyst", ignore)
	}
	if err == nil {
		err = s.connect(ctx, "analyst", password)
	}
	if err != nil {
		s.Kill()
		return nil, nil, err
	}
	return s, []string{"ROOST_USER=analyst", "ROOST_PASSWORD=" + password}, nil
}

// A run is one query through one driver.
type run struct {
	took time.Duration
	rows int64
}

// drivers times cached queries against SELECT 1, which shows what a driver's round trips cost.
func (b *bench) drivers(ctx context.Context) error {
	all, err := b.suite.Queries(ctx)
	jars, _ := filepath.Glob("bin/jars/flight-sql-jdbc-driver-*.jar")
	if err != nil || jars == nil {
		return errors.Join(err, errors.New("the JDBC driver must be in bin/jars"))
	}
	s, env, err := b.startForAnalyst(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	// One value from one table, forty from one table, and ten from six tables.
	names, queries, rounds := []string{"SELECT 1", "Q6", "Q1", "Q5"}, []string{"SELECT 1", all[5], all[0], all[4]}, 400*b.rounds
	outside := func(program string, args ...string) func() ([]run, error) {
		return func() ([]run, error) {
			command := process.Command(ctx, env, program, append(append(args, strconv.Itoa(rounds)), queries...)...)
			command.Stderr = os.Stderr
			out, err := command.Output()
			runs, lines := make([]run, rounds*len(queries)), bytes.NewReader(out)
			for i := 0; i < len(runs) && err == nil; i++ {
				_, err = fmt.Fscanln(lines, &runs[i].took, &runs[i].rows)
			}
			return runs, err
		}
	}
	var expected []run
	for _, driver := range []struct {
		name string
		run  func() ([]run, error)
	}{
		{"Go ADBC", func() (_ []run, err error) {
			expected = make([]run, rounds*len(queries))
			for i := 0; i < len(expected) && err == nil; i++ {
				expected[i].took, err = timed(ctx, s, queries[i%len(queries)], func(batch arrow.RecordBatch) { expected[i].rows += batch.NumRows() })
			}
			return expected, err
		}},
		{"Python ADBC", outside("bin/venv/bin/python", "bench/drivers/timing.py", "adbc", s.Location)},
		{"pyarrow", outside("bin/venv/bin/python", "bench/drivers/timing.py", "pyarrow", s.Location)},
		{"JDBC", outside("java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", jars[0], "bench/drivers/Timing.java", "jdbc:arrow-flight-sql://"+s.Address()+"?useEncryption=false")},
	} {
		runs, err := driver.run()
		if err != nil {
			return fmt.Errorf("%s: %w", driver.name, err)
		}
		times := make([][]time.Duration, len(queries))
		for i := len(runs) / 2; i < len(runs); i++ { // the JVM compiles during the first half
			if times[i%len(queries)] = append(times[i%len(queries)], runs[i].took); runs[i].rows != expected[i].rows || runs[i].rows == 0 {
				return fmt.Errorf("%s read %d rows of %s, and Go %d", driver.name, runs[i].rows, names[i%len(queries)], expected[i].rows)
			}
		}
		for i := 1; i < len(queries); i++ {
			b.report.share(fmt.Sprintf("%s: cached %s against SELECT 1", driver.name, names[i]), median(times[i]), median(times[0]), target{atMost: 1.5})
		}
	}
	return nil
}

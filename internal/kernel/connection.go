package kernel

import (
	"context"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
)

// DefaultTimeZone is the session time zone on every node, whatever the machine's.
const DefaultTimeZone = "UTC"

// Settings hold for one statement.
type Settings struct {
	// TimeZone is an IANA name. The default is DefaultTimeZone.
	TimeZone string
	// Unordered lets a scan's rows leave in any order, which is faster.
	Unordered bool
	// FiltersRowNumbers is for a statement with a condition on rowid. The kernel
	// fails inside if it then also fetches the rows of a small LIMIT by rowid.
	FiltersRowNumbers bool
	// Patient is for a statement that gives no row until it ends, and may run on one thread
	// for long. The kernel would otherwise keep the caller's thread spinning meanwhile.
	Patient bool
	// Client is who Describe chooses types for.
	Client Client
	// Context is needed by a statement that calls a function for which ReadsContext holds.
	Context *clusterpb.Context
	// Meter, if set, shows the statement's progress.
	Meter *Meter

	// lossless makes batches that only another kernel can read.
	lossless bool
}

// A connection serves one statement and is interrupted when its context ends.
// Connections cost microseconds, so only a routine's is reused, and no state carries over.
type connection struct {
	handle       duckdb.Connection
	ctx          context.Context
	stopWatching func()
	patient      bool
	meter        *Meter
}

func (k *Kernel) connect(ctx context.Context, s Settings) (*connection, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c := &connection{ctx: ctx, patient: s.Patient}
	k.mu.RLock()
	failed := k.db.Ptr == nil || duckdb.Connect(k.db, &c.handle) == duckdb.StateError
	k.mu.RUnlock()
	if failed {
		return nil, fault.Unavailable.Errorf("the kernel is closed")
	}
	c.watch()

	var setup strings.Builder
	if s.TimeZone != "" && s.TimeZone != DefaultTimeZone {
		setup.WriteString("SET SESSION TimeZone = " + sqltext.String(s.TimeZone) + ";")
	}
	if s.Unordered {
		setup.WriteString("SET SESSION preserve_insertion_order = false;")
	}
	if s.FiltersRowNumbers {
		setup.WriteString("SET SESSION late_materialization_max_rows = 0;")
	}
	if s.lossless {
		setup.WriteString("SET SESSION arrow_lossless_conversion = true;")
	}
	if s.Context != nil {
		setup.WriteString(setContext(s.Context))
	}
	if s.Meter != nil {
		setup.WriteString("SET SESSION enable_progress_bar_print = false; SET SESSION enable_progress_bar = true;")
	}
	if setup.Len() > 0 {
		if err := c.exec(setup.String()); err != nil {
			c.close()
			return nil, err
		}
	}
	if c.meter = s.Meter; c.meter != nil {
		c.meter.attach(c)
	}
	return c, nil
}

// watch interrupts again and again once the context ends, because the kernel
// forgets an interrupt that arrives between two calls.
func (c *connection) watch() {
	stop, stopped := make(chan struct{}), make(chan struct{})
	unregister := context.AfterFunc(c.ctx, func() {
		defer close(stopped)
		tick := time.NewTicker(5 * time.Millisecond)
		defer tick.Stop()
		for {
			duckdb.Interrupt(c.handle)
			select {
			case <-tick.C:
			case <-stop:
				return
			}
		}
	})
	c.stopWatching = func() {
		if !unregister() {
			close(stop)
			<-stopped
		}
	}
}

func (c *connection) close() {
	if c.stopWatching(); c.meter != nil {
		c.meter.detach(c)
	}
	duckdb.Disconnect(&c.handle)
}

func (c *connection) exec(sql string) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(c.handle, sql, &result) == duckdb.StateError {
		return c.failure(duckdb.ResultError(&result))
	}
	return nil
}

// prepare returns a statement that the caller must destroy.
func (c *connection) prepare(sql string) (duckdb.PreparedStatement, error) {
	var statement duckdb.PreparedStatement
	if duckdb.Prepare(c.handle, sql, &statement) == duckdb.StateError {
		defer duckdb.DestroyPrepare(&statement)
		return duckdb.PreparedStatement{}, c.failure(duckdb.PrepareError(statement))
	}
	return statement, nil
}

func (c *connection) failure(message string) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return decodeError(message)
}

// Exec runs statements for their effect.
func (k *Kernel) Exec(ctx context.Context, sql string) error { return k.ExecWith(ctx, Settings{}, sql) }

// ExecWith is Exec with settings.
func (k *Kernel) ExecWith(ctx context.Context, settings Settings, sql string) error {
	c, err := k.connect(ctx, settings)
	if err != nil {
		return err
	}
	defer c.close()
	return c.exec(sql)
}

package coordinator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A command does its work on the coordinator. Its rows then leave as the result
// of a constant query, like any other.
type command struct {
	columns []sqltree.RowColumn
	run     func(*Coordinator, context.Context, invocation) ([][]sqltree.Expr, error)
}

// A procedure is a command that CALL runs.
type procedure struct {
	command
	takesTable bool
}

var procedures = map[string]*procedure{
	"system.warm":  {command{columnsOf("table VARCHAR", "splits BIGINT", "rows BIGINT"), (*Coordinator).warm}, true},
	"system.flush": {command{columnsOf("table VARCHAR"), (*Coordinator).flush}, true},
	"system.status": {command{columnsOf("node VARCHAR", "location VARCHAR", "running_tasks BIGINT", "queued_tasks BIGINT",
		"open_queries BIGINT", "result_bytes BIGINT", "exchange_bytes BIGINT", "spool_bytes BIGINT", "cache_bytes BIGINT",
		"cache_segments BIGINT", "pending_fills BIGINT", "splits_from_cache BIGINT", "splits_from_source BIGINT",
		"result_cache_bytes BIGINT", "results_reused BIGINT", "fragment_cache_bytes BIGINT", "splits_from_fragments BIGINT",
		"byte_cache_bytes BIGINT", "bytes_from_store BIGINT", "bytes_from_peers BIGINT"), (*Coordinator).status}, false},
}

func columnsOf(definitions ...string) []sqltree.RowColumn {
	columns := make([]sqltree.RowColumn, len(definitions))
	for i, definition := range definitions {
		columns[i].Name, columns[i].Type, _ = strings.Cut(definition, " ")
	}
	return columns
}

func findProcedure(call *sqltree.Call) (_ *command, argument sqltree.Expr, err error) {
	name := strings.ToLower(strings.Join(call.Path, "."))
	p := procedures[name]
	switch {
	case p == nil:
		return nil, nil, fault.User.Errorf("there is no procedure %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(procedures)), ", "))
	case !p.takesTable && len(call.Args) > 0:
		return nil, nil, fault.User.Errorf("%s takes no arguments", name)
	case !p.takesTable:
		return &p.command, nil, nil
	case len(call.Args) != 1:
		return nil, nil, fault.User.Errorf("%s takes the name of a table, as in CALL %[1]s('orders')", name)
	}
	return &p.command, call.Args[0].Expr, nil
}

// tableOf returns the table that a command was given. Each such command changes what all users get of it.
func (c *Coordinator) tableOf(ctx context.Context, call invocation) (catalog.Table, error) {
	table, err := c.namedTable(ctx, call)
	if err == nil {
		err = call.need(access.Alter, table.Object(), table.String())
	}
	switch r := asView(table); {
	case err != nil || r == nil:
	case !r.IsStored():
		err = fault.User.Errorf("%s is a view, which has no rows of its own", table)
	default: // its owner may have lost the right to what its rows came from
		_, _, err = c.definitionOf(ctx, r, call)
	}
	return table, err
}

func (c *Coordinator) namedTable(ctx context.Context, call invocation) (catalog.Table, error) {
	if call.table != nil {
		return call.lookup.Table(call.table)
	}
	name, ok := call.text(call.argument)
	if !ok {
		return catalog.Table{}, fault.User.Errorf("give the table's name as a string, such as 'orders' or 'sales.orders'")
	}
	return c.findTable(ctx, call.lookup, name)
}

// findTable takes a name as SQL would write it, or else as the folder has it.
func (c *Coordinator) findTable(ctx context.Context, lookup *catalog.Lookup, name string) (catalog.Table, error) {
	table, err := lookup.Table([]string{name})
	if err == nil {
		return table, nil
	}
	if path, parseErr := c.parseTableName(ctx, name); parseErr == nil {
		return lookup.Table(path)
	}
	return table, err
}

// settleWait is how long warming waits for files that have just been written.
const settleWait = 5 * time.Second

func (c *Coordinator) warm(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	table, err := c.tableOf(ctx, call)
	if err != nil {
		return nil, err
	}
	snapshot, err := call.lookup.Pin(table)
	if err == nil && snapshot.Live != nil {
		err = fault.User.Errorf("%s has no versions, so its columns are not cached; a materialized view can keep a copy", table)
	} else if err == nil {
		snapshot, err = c.settled(ctx, table, snapshot, func(*clusterpb.Split) bool { return true })
	}
	if err != nil {
		return nil, err
	}
	summary := []sqltree.Expr{sqltree.String(table.String()), sqltree.Int(int64(len(snapshot.Scan.Splits))), sqltree.Int(snapshot.Rows())}
	return [][]sqltree.Expr{summary}, c.scheduler.Warm(ctx, snapshot, snapshot.Scan.TableBytes() <= c.options.Limits.BroadcastBytes)
}

var errUnsettled = errors.New("cannot be cached yet: it keeps changing, or is dated by a clock ahead of this one")

// settled returns the wanted splits of the first snapshot, from this one on, in which all of those can be trusted.
func (c *Coordinator) settled(ctx context.Context, table catalog.Table, snapshot *connector.Snapshot, wanted func(*clusterpb.Split) bool) (_ *connector.Snapshot, err error) {
	for deadline := time.Now().Add(settleWait); ; snapshot, err = c.catalogs.Snapshot(ctx, table) {
		if err != nil {
			return nil, err
		}
		snapshot = snapshot.Only(wanted)
		young := slices.IndexFunc(snapshot.Scan.Splits, func(s *clusterpb.Split) bool { return !s.Settled })
		if young < 0 {
			return snapshot, nil
		}
		if time.Now().After(deadline) {
			return nil, fault.Conflict.Errorf("%s %w", snapshot.Scan.Splits[young].Path, errUnsettled)
		}
		select {
		case <-time.After(settleWait / 50):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *Coordinator) flush(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	table, err := c.tableOf(ctx, call)
	if err != nil {
		return nil, err
	}
	c.catalogs.Doubt(table)
	table.Forget()
	return [][]sqltree.Expr{{sqltree.String(table.String())}}, c.scheduler.Flush(ctx, table.Location())
}

func (c *Coordinator) status(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	if err := call.needAdministrator("see the cluster's status"); err != nil {
		return nil, err
	}
	row := func(node, location string, s *clusterpb.NodeStatus) []sqltree.Expr {
		values := []sqltree.Expr{sqltree.String(node), sqltree.String(location)}
		for _, n := range []int64{
			s.RunningTasks, s.QueuedTasks, s.OpenQueries, s.ResultBytes, s.ExchangeBytes, s.SpoolBytes,
			s.CacheBytes, s.CacheSegments, s.PendingFills, s.SplitsFromCache, s.SplitsFromSource,
			s.ResultCacheBytes, s.ResultsReused, s.FragmentCacheBytes, s.SplitsFromFragments,
			s.ByteCacheBytes, s.BytesFromStore, s.BytesFromPeers,
		} {
			values = append(values, sqltree.Int(n))
		}
		return values
	}
	members, statuses, err := c.scheduler.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	rows := [][]sqltree.Expr{row("coordinator", "", &clusterpb.NodeStatus{
		ResultBytes: c.relayedBytes.Load(), ByteCacheBytes: c.metadata.Used(), BytesFromStore: c.traffic.FromStore.Load(),
	})}
	for i, member := range members {
		rows = append(rows, row(member.ID, member.Location, statuses[i]))
	}
	return rows, nil
}

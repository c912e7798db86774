// Package stage is what the planner gives the scheduler: SQL with gaps, and how
// each task is to fill them. A stage is shared between queries, and never changed.
package stage

import (
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A Stage runs once the stages that it reads have ended. The last one's rows go
// to the client. Those of the others stay on their workers until the query ends.
type Stage struct {
	// Number counts from 1, in an order in which the stages could run.
	Number int
	SQL    sqltree.Template
	// Inputs are by slot.
	Inputs []Input
	// Spread says that there is a task for each worker. Otherwise there is one.
	Spread bool
	// Columns name those of a stage that is not the last.
	Columns []string
	// Varies says that a task may make other rows if it runs again, so that all
	// who read the stage must read the same run.
	Varies bool
	// ReadsContext says that its SQL may ask for the time, the user or the schema.
	ReadsContext bool
	// Fragment is nil unless its rows can be kept by split.
	Fragment *Fragment
	// Inline says that it is the first of two stages, and runs as a part of the second's task.
	// The client then has its endpoint at once, and can cancel all of the work.
	Inline bool
	// These are as in clusterpb.Task.
	Unordered, Positional bool
	EarlyStopRows         int64
}

// A Fragment says that a task's rows for two sets of one scan's splits, put
// together, will do for its rows for both.
type Fragment struct {
	Slot int
	// Text is that of the stage's SQL, without Conditions.
	Text       []string
	Conditions []Condition
}

// A Condition filters the scan of a Fragment.
type Condition struct {
	Text         string
	ReadsContext bool
	// Holds has, by location, the splits that are known to have no row that fails it.
	Holds map[string]bool
}

// An Input is a table, an earlier stage, a result or an expression. With none, it is the task's number.
type Input struct {
	Scan     *Scan
	Exchange *Exchange
	Ranges   *Ranges
	// Result is that of another query, which workers have kept.
	Result *clusterpb.Exchange
}

// A Division is how the tasks of a stage share a table.
type Division int

const (
	// Whole gives all of it to each task.
	Whole Division = iota
	// BySplit gives each split to the worker that caches it.
	BySplit
	// ByRows gives each task an equal run of rows. It is for small tables, which
	// every worker caches and which may have fewer splits than there are tasks.
	ByRows
)

// A Scan reads a table.
type Scan struct {
	// Table is its name.
	Table    string
	Snapshot *connector.Snapshot
	// Kept are the positions of the splits that pruning left, and Read has those splits.
	Kept []int
	Read *clusterpb.Scan
	// Large says that it is too large for every worker to cache.
	Large    bool
	Division Division
	Filters  []DynamicFilter
	// Wanted passes every row that the query needs.
	Wanted predicate.Filter
}

const (
	// MaxKeys is the most keys that a dynamic filter can use.
	MaxKeys = 10_000
	// MaxForeignKeys is the most that it sends to another system.
	MaxForeignKeys = 100_000
)

// A DynamicFilter prunes the splits whose Column can hold none of the values that Keys makes.
type DynamicFilter struct {
	Column int
	Keys   *Stage
}

// A Route is which of an earlier stage's rows a task reads.
type Route int

const (
	// All is every row.
	All Route = iota
	// Own is the rows of the task that had the same number.
	Own
	// Bucket is the rows, of all tasks, whose last column holds this task's number.
	Bucket
)

// An Exchange reads an earlier stage.
type Exchange struct {
	From    *Stage
	Route   Route
	Columns []string
	// Prototype is a query with Columns' types.
	Prototype string
}

// Reads returns the stages that must have ended before this one begins.
func (s *Stage) Reads() (earlier []*Stage) {
	for _, input := range s.Inputs {
		if input.Exchange != nil {
			earlier = append(earlier, input.Exchange.From)
		} else if input.Scan != nil {
			for _, filter := range input.Scan.Filters {
				earlier = append(earlier, filter.Keys)
			}
		}
	}
	return earlier
}

// WithoutTables returns stages that keep no snapshot alive. They can run again
// with the splits that they were given, but cannot be divided.
func WithoutTables(stages []*Stage) []*Stage {
	copies := make([]*Stage, len(stages))
	for i, s := range stages {
		copies[i] = new(*s)
		copies[i].Fragment, copies[i].Inputs = nil, make([]Input, len(s.Inputs))
		for slot, input := range s.Inputs {
			switch to := &copies[i].Inputs[slot]; {
			case input.Scan != nil:
				to.Scan = &Scan{Division: input.Scan.Division}
			case input.Result != nil:
				to.Result = input.Result
			case input.Ranges != nil:
				to.Ranges = &Ranges{Value: input.Ranges.Value, Question: input.Ranges.Question}
			case input.Exchange != nil:
				to.Exchange = new(*input.Exchange)
				to.Exchange.From = copies[input.Exchange.From.Number-1]
			}
		}
	}
	return copies
}

// Package planner turns a query's tree into stages for the scheduler. It is a
// function of the tree, the snapshots and what the kernel says of types, and does
// no I/O. It rearranges relations, and leaves scalar expressions to the kernel.
package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// The defaults of Limits.
const (
	DefaultDivideBytes    = 8 << 20
	DefaultBroadcastBytes = 256 << 20
)

// Limits are the sizes at which plans change.
type Limits struct {
	// DivideBytes is how much of its tables a query must read to be divided. It
	// also prices a stage: at 0, a stage is thought to cost nothing.
	DivideBytes int64
	// BroadcastBytes is the largest table, or earlier result, that every worker reads whole.
	BroadcastBytes int64
}

// A Kernel answers questions about queries that read no table.
type Kernel interface {
	Columns(sql string) (names, types []string, err error)
	// Conforms fails unless sql has the types of the query that is being planned.
	Conforms(sql string) error
	// Values runs a query of one column of text.
	Values(sql string) ([]string, error)
}

// A Request is a query to plan.
type Request struct {
	Resolved
	// Template is Query printed, and Output what the kernel said of it.
	Template sqltree.Template
	Output   kernel.Output
	Tables   []Source // by slot
	Workers  int
	// OneEndpoint asks for the result in one piece.
	OneEndpoint bool
	// Reuses asks for stages whose rows can be kept by split. TimeZone is the session's.
	// Recurs says that the query has run on earlier versions of its tables.
	Reuses, Recurs bool
	TimeZone       string
	Limits
	Kernel Kernel

	// steady rules out ranges of sorted tables, which change each stage's SQL whenever a table grows.
	steady bool
}

// A Plan is never changed, so queries may share it.
type Plan struct {
	// Stages are by number. The last gives the result.
	Stages []*stage.Stage
	// Ordered says that the result's order means something.
	Ordered bool
	// WhyWhole is set for a query that runs whole on one worker.
	WhyWhole string
	// outlines has, by stage, a function that describes its operators.
	outlines []func() []string
}

// Last returns the stage that gives the result.
func (p *Plan) Last() *stage.Stage { return p.Stages[len(p.Stages)-1] }

// New plans a query. What it cannot divide runs whole.
func New(r Request) (*Plan, error) {
	scans := r.narrowAll()
	if r.randomInAny {
		if _, _, err := r.lower(scans); errors.Is(err, algebra.RandomInAny) {
			return nil, fault.Unsupported.Errorf("%w", err)
		}
	}
	var bytes int64
	scattered := false // over the caches of several workers, or over the splits of another system
	for _, scan := range scans {
		if err := scan.Read.Problem(); err != nil {
			return nil, err
		}
		bytes += scan.Read.NeededBytes()
		scattered = scattered || (scan.Large || isForeign(scan)) && len(scan.Kept) > 1
	}
	form := shapeOf(r.Query)
	var why error
	foreign := slices.ContainsFunc(scans, isForeign)
	if foreign {
		r.Reuses = false
	}
	switch {
	case len(scans) == 0:
		why = errors.New("it reads no table")
	case r.Workers == 1 && (!foreign || len(scans) == 1):
		why = errors.New("there is one worker")
	case r.ReadsOwnClock:
		why = errors.New("it calls age() with one argument, which reads the worker's own clock")
	case form == preview:
		why = errors.New("it stops at its LIMIT")
	case form == rowwise && r.OneEndpoint:
		why = errors.New("the client reads one endpoint")
	case form == rowwise:
	case bytes < r.DivideBytes && !scattered && (!foreign || len(scans) == 1):
		why = fmt.Errorf("it reads only %s, less than --divide-size", humanize.IBytes(uint64(bytes)))
	default:
		if r.Reuses && r.Recurs {
			// Parts of small tables are cut anew whenever they grow, so nothing kept for one would fit.
			lone := incremental(r, scans)
			if r.steady = lone != nil; r.steady && !scattered {
				lone.WhyWhole = "it comes back as its tables change, and one worker can keep its fragments"
				return lone, nil
			}
		}
		var plan *Plan
		if plan, why = distribute(r, scans); why == nil {
			return plan, nil
		}
	}
	if r.Reuses && form == general && len(scans) > 0 && bytes >= r.DivideBytes {
		if plan := incremental(r, scans); plan != nil {
			plan.WhyWhole = why.Error()
			return plan, nil
		}
	}
	return r.asWritten(scans, form, why), nil
}

// BytesRead is about how much of its tables' files a query reads.
func BytesRead(r Request) (bytes int64) {
	for _, scan := range r.narrowAll() {
		bytes += scan.Read.NeededBytes()
	}
	return bytes
}

// OnResult plans SQL whose one slot is another query's result.
func OnResult(sql sqltree.Template, result stage.Input, ordered bool) *Plan {
	return &Plan{
		Stages: []*stage.Stage{{Number: 1, SQL: sql, Inputs: []stage.Input{result}}}, Ordered: ordered, WhyWhole: "it reads no table",
		outlines: []func() []string{func() []string { return []string{"read a cached result"} }},
	}
}

// unorderedBytes is the size from which a scan gives up its files' order for speed.
const unorderedBytes = 64 << 20

// asWritten plans one stage with the query's own text: whole if there is a
// reason, and otherwise on the parts of its one table.
func (r Request) asWritten(scans []*stage.Scan, form shape, whyWhole error) *Plan {
	s := &stage.Stage{Number: 1, SQL: r.Template.Wrap(r.Output.Before, r.Output.After), Spread: whyWhole == nil}
	sqltree.Inspect(r.Query, func(n sqltree.Node) bool {
		join, ok := n.(*sqltree.Join)
		s.Positional = s.Positional || ok && join.Operator == "POSITIONAL JOIN"
		return true
	})
	if form == preview {
		s.EarlyStopRows = constantLimit(r.Query)
	}
	for _, scan := range scans {
		// A glance at a table is no reason to convert all of it.
		if form == preview && s.EarlyStopRows == 0 {
			scan.Read.Cacheable = 0
		}
		if s.Spread {
			scan.Division = stage.BySplit
		}
		s.Inputs = append(s.Inputs, stage.Input{Scan: scan})
	}
	s.Unordered = form == rowwise && !r.ReadsOwnClock && clusterpb.TotalBytes(scans[0].Read.Splits) >= unorderedBytes
	plan := &Plan{Stages: []*stage.Stage{s}, Ordered: sorts(r.Query), outlines: []func() []string{func() []string { return outlineOfScans(scans) }}}
	if whyWhole != nil {
		plan.WhyWhole = whyWhole.Error()
	}
	return plan
}

// lower returns the query as operators, with their estimator.
func (r Request) lower(scans []*stage.Scan) (algebra.Query, []stats.Table, error) {
	columns, tables := make([][]*clusterpb.Column, len(scans)), make([]stats.Table, len(scans))
	for slot, scan := range scans {
		columns[slot] = scan.Snapshot.Scan.Columns
		tables[slot] = stats.Table{Snapshot: scan.Snapshot, Kept: scan.Kept, Analysis: r.Tables[slot].Analysis}
	}
	q, err := algebra.Lower(r.Query, columns, r.Kernel.Columns)
	return q, tables, err
}

// Estimate returns the expected number of rows of a query, and what is expected
// of each of its columns.
func Estimate(r Request) (rows float64, columns []stats.Column, err error) {
	q, tables, err := r.lower(r.narrowAll())
	if err != nil {
		return 0, nil, err
	}
	estimator := stats.NewEstimator(tables)
	estimate := estimator.Of(orderJoins(q.Node, estimator))
	for _, c := range q.Columns {
		columns = append(columns, estimate.Column(c))
	}
	return estimate.Rows, columns, nil
}

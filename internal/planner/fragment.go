package planner

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
)

// driver returns the largest scan whose splits each add their own rows to n,
// whatever the other splits hold, and the filter right above it. Both may be nil.
func (d *distributor) driver(n algebra.Node) (largest *algebra.Scan, filter *algebra.Filter) {
	reads := map[int]int{}
	algebra.Walk(n, func(n algebra.Node) {
		if scan := asScan(n); scan != nil {
			reads[scan.Slot]++
		}
	})
	var descend func(n, parent algebra.Node)
	descend = func(n, parent algebra.Node) {
		if scan := asScan(n); scan != nil && reads[scan.Slot] == 1 && (largest == nil || d.bytesOf(scan) > d.bytesOf(largest)) {
			largest = scan
			filter, _ = parent.(*algebra.Filter)
		}
		for _, input := range d.additiveInputs(n) {
			descend(input, n)
		}
	}
	descend(n, nil)
	return largest, filter
}

func asScan(n algebra.Node) *algebra.Scan {
	if read, ok := n.(*tableRead); ok {
		return read.Scan
	}
	scan, _ := n.(*algebra.Scan)
	return scan
}

func (d *distributor) bytesOf(scan *algebra.Scan) int64 { return d.scans[scan.Slot].Read.NeededBytes() }

func (d *distributor) additiveInputs(n algebra.Node) []algebra.Node {
	if _, aggregates := n.(*algebra.Aggregate); aggregates && d.partials[n] {
		return n.Inputs()
	} else if d.Varies(n) {
		return nil
	}
	switch n := n.(type) {
	case *algebra.Filter, *algebra.Project, *algebra.Apply:
		return n.Inputs()[:1]
	case *algebra.Join:
		if n.Kind == algebra.Inner && !n.Lateral() {
			return n.Inputs()
		} else if n.Kind != algebra.Full {
			return n.Inputs()[:1]
		}
	}
	return nil
}

// partial is over for an aggregate whose groups a later one merges, so that they may occur more than once.
func (d *distributor) partial(n *algebra.Aggregate, work float64, input *way) *way {
	w := d.over(n, work, input)
	d.partials[w.node] = true
	return w
}

// fragmentOf says how a stage's rows can be kept by split, if they can. query is the stage's
// own, and slots has the slot that each scan was given in it.
func (c *cutter) fragmentOf(kept *draft, query *sqltree.Query, slots map[*algebra.Scan]int) *stage.Fragment {
	scan, filter := c.driver(kept.node)
	// The rows of a lone task may be counted on to come in the order of the files.
	if scan == nil || kept.varies || !kept.spread && !c.partials[kept.node] {
		return nil
	}
	f := &stage.Fragment{Slot: slots[scan]}
	var conditions []algebra.Scalar
	if filter != nil {
		conditions = slices.DeleteFunc(slices.Clone(filter.Conditions), func(e algebra.Scalar) bool { return !c.isRange(e, scan) })
	}
	var without func(sqltree.Node) sqltree.Node
	without = func(n sqltree.Node) sqltree.Node {
		if slices.ContainsFunc(conditions, func(e algebra.Scalar) bool { return sqltree.Node(e.Expr) == n }) {
			return sqltree.True()
		}
		return sqltree.Map(n, without)
	}
	rest := without(query)
	if readsContext(rest) {
		return nil
	}
	f.Text = sqltree.Print(guardScalars(rest, false)).Text
	for _, e := range conditions {
		f.Conditions = append(f.Conditions, stage.Condition{Text: e.Text, ReadsContext: readsContext(e.Expr), Holds: c.splitsThatPass(e, scan)})
	}
	return f
}

// isRange reports whether a condition holds for all values of a column between any two that it holds for.
func (c *cutter) isRange(condition algebra.Scalar, scan *algebra.Scan) bool {
	if len(condition.Refs) != 1 || !slices.Contains(scan.Columns, condition.Refs[0]) || condition.Volatile || c.Collated(condition) {
		return false
	}
	var operands []sqltree.Expr
	switch e := condition.Expr.(type) {
	case *sqltree.Postfix:
		operands = []sqltree.Expr{e.Operand}
	case *sqltree.Between:
		operands = []sqltree.Expr{e.Value, e.Low, e.High}
	case *sqltree.Infix:
		if !slices.Contains([]string{"=", "<", "<=", ">", ">="}, e.Operator) {
			return false
		} else if operands = slices.Clone(e.Operands); algebra.AsColumn(operands[0]) == 0 {
			slices.Reverse(operands)
		}
	}
	if len(operands) == 0 || algebra.AsColumn(operands[0]) == 0 {
		return false
	}
	// The kernel casts the column where a bound has another type. That must keep its order,
	// which it does not from text, nor from a zone's clocks when they change.
	columnType := c.Info(condition.Refs[0]).Type
	return !slices.ContainsFunc(operands[1:], func(bound sqltree.Expr) bool {
		literal, isLiteral := bound.(*sqltree.Literal)
		if columnType == "VARCHAR" {
			return !isLiteral || literal.Kind != sqltree.StringLiteral
		}
		value := algebra.NewScalar(bound)
		if len(value.Refs) > 0 || !predicate.ScaleOf(columnType).Numeric() {
			return true
		}
		isLocal := func(t string) bool {
			return t != "" && !strings.HasSuffix(t, "ZONE") && !strings.HasPrefix(t, "TIMESTAMPTZ")
		}
		return c.timeZone != kernel.DefaultTimeZone && strings.HasPrefix(columnType, "TIMESTAMP") && isLocal(columnType) && !isLocal(c.typeOf(value))
	})
}

// splitsThatPass has the kernel try a range on the least and greatest values of each split.
func (c *cutter) splitsThatPass(condition algebra.Scalar, scan *algebra.Scan) map[string]bool {
	column := condition.Refs[0]
	table, position, columnType := c.scans[scan.Slot], int(scan.Positions[slices.Index(scan.Columns, column)]), c.Info(column).Type
	// Where values are scattered over the splits, a range that is worth writing cuts through them all.
	if len(table.Kept) > 2 && c.tables[scan.Slot].Overlap(position) > maxOverlap && !readsContext(condition.Expr) {
		return nil
	}
	scale := predicate.ScaleOf(columnType)
	var locations, ends []string
	for i, kept := range table.Kept {
		r := table.Snapshot.Ranges[kept][position]
		switch {
		case !r.Bounded || !r.NoNulls:
			continue
		case columnType == "VARCHAR" && utf8.ValidString(string(r.Min)) && utf8.ValidString(string(r.Max)):
			ends = append(ends, string(r.Min), string(r.Max))
		case columnType != "VARCHAR" && scale.Numeric() && scale.Writable(r.Min) && scale.Writable(r.Max):
			ends = append(ends, scale.Text(r.Min), scale.Text(r.Max))
		default:
			continue
		}
		locations = append(locations, table.Read.Splits[i].Location())
	}
	if len(ends) == 0 {
		return nil
	}
	outcomes, err := c.Kernel.Values("SELECT coalesce(" + condition.Text + ", false)::VARCHAR FROM (SELECT " +
		sqltext.Cast("unnest("+sqltext.Strings(ends)+")", columnType) + " AS " + sqltext.Ident(column.Name()) + ")")
	if err != nil {
		return nil
	}
	passing := map[string]bool{}
	for i, location := range locations {
		passing[location] = outcomes[2*i] == "true" && outcomes[2*i+1] == "true"
	}
	return passing
}

// readsContext reports whether a tree may ask for the time, the user or the schema.
func readsContext(root sqltree.Node) (found bool) {
	sqltree.Inspect(root, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Call:
			found = found || kernel.ReadsContext(n.Name())
		case *sqltree.Column:
			found = found || kernel.ReadsContext(sqltext.Fold(n.Path[len(n.Path)-1]))
		}
		return !found
	})
	return found
}

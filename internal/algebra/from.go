package algebra

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

func (l *lowerer) from(relation sqltree.Relation, outer *scope) table {
	var t table
	var alias sqltree.Alias
	var sample *sqltree.Sample
	switch r := relation.(type) {
	case nil:
		return table{node: &Generated{}}
	case *sqltree.Join:
		return l.joined(r, outer)
	case *sqltree.Scan:
		t, alias, sample = l.scan(r.Slot), r.Alias, r.Sample
	case *sqltree.Table:
		t, alias, sample = l.cte(r.Path[0]), r.Alias, r.Sample
	case *sqltree.Derived:
		t, alias, sample = l.query(r.Query, outer), r.Alias, r.Sample
	case *sqltree.Values:
		t = l.generated(r, outer)
	case *sqltree.TableFunction:
		t, alias, sample = l.generated(r, outer), sqltree.Alias{Name: r.Alias.Name}, r.Sample
		if alias.Name == "" {
			alias.Name = r.Call.Name()
		}
	default:
		refuse("it has a PIVOT, an UNPIVOT, a DESCRIBE or a SUMMARIZE")
	}
	if sample != nil {
		refuse("it takes a sample")
	}
	t.fields = renamed(t.fields, alias.Columns)
	for i := range t.fields {
		t.fields[i].table = alias.Name
	}
	return t
}

func (l *lowerer) scan(slot int) table {
	l.relations++
	scan := &Scan{Slot: slot}
	t := table{node: scan}
	for j, column := range l.tables[slot] {
		c := l.Typed(column.Name, column.Type)
		scan.Columns, scan.Positions = append(scan.Columns, c), append(scan.Positions, int32(j))
		t.fields = append(t.fields, field{name: column.Name, column: c})
	}
	return t
}

// generated asks the kernel for the columns of a table function or of VALUES.
func (l *lowerer) generated(relation sqltree.Relation, outer *scope) table {
	b := &block{lowerer: l, scope: &scope{outer: outer}}
	var arguments []sqltree.Expr
	bind := func(n sqltree.Node) sqltree.Node {
		arguments = append(arguments, b.bind(n.(sqltree.Expr)))
		return arguments[len(arguments)-1]
	}
	if f, ok := relation.(*sqltree.TableFunction); ok {
		relation = &sqltree.TableFunction{Call: sqltree.Map(f.Call, bind), Ordinality: f.Ordinality, Alias: f.Alias}
	} else {
		relation = sqltree.Map(relation, bind)
	}
	if len(b.subqueries) > 0 {
		refuse("it has a subquery in VALUES or in the arguments of a table function")
	}
	node := &Generated{Relation: relation, Arguments: NewScalar(&sqltree.Form{Keyword: "ARRAY", Args: arguments})}
	prototype := func(alias sqltree.Alias, value sqltree.Expr) *sqltree.Query {
		outerColumns := node.Arguments.Refs
		return sqltree.SelectFrom(cross(derived(l.prototype(outerColumns), outerColumns), &sqltree.Derived{Query: sqltree.SelectAll(relation), Alias: alias}), value)
	}
	names, types, err := l.describe(textOf(prototype(sqltree.Alias{Name: "generated"}, &sqltree.Star{Relation: "generated"})))
	if err != nil {
		refuse("the columns of a table function are not known: %v", err)
	}
	t := table{node: node}
	for i, name := range names {
		c := l.Typed(name, types[i])
		if l.Collated(node.Arguments) {
			*l.Info(c) = Info{Label: name, Collated: true, define: func() *sqltree.Query { return prototype(aliasFor(node.Columns), c.Ref()) }}
		}
		node.Columns, t.fields = append(node.Columns, c), append(t.fields, field{name: name, column: c})
	}
	return t
}

var joinKinds = map[string]JoinKind{
	",": Inner, "CROSS JOIN": Inner, "JOIN": Inner, "LEFT JOIN": Left, "RIGHT JOIN": Left, "FULL JOIN": Full, "SEMI JOIN": Semi, "ANTI JOIN": Anti,
}

func (l *lowerer) joined(j *sqltree.Join, outer *scope) table {
	operator, natural := strings.CutPrefix(j.Operator, "NATURAL ")
	kind, known := joinKinds[operator]
	if !known || j.Nearest != nil {
		refuse("it has an ASOF, POSITIONAL or NEAREST join")
	}
	left := l.from(j.Left, outer)
	right := l.from(j.Right, &scope{fields: left.fields, outer: outer})
	t := table{fields: slices.Concat(left.fields, right.fields)}
	b := &block{lowerer: l, scope: &scope{fields: t.fields, outer: outer}}
	var on []Scalar
	if j.On != nil {
		on = conjuncts(b.bind(j.On))
	}

	using := j.Using
	if natural {
		using = commonNames(left.fields, right.fields)
	}
	var merged []Item
	for _, name := range using {
		i, k := onlyField(left.fields, name), len(left.fields)+onlyField(right.fields, name)
		x, y := t.fields[i], t.fields[k]
		on = append(on, NewScalar(sqltree.Binary(x.column.Ref(), "=", y.column.Ref())))
		if t.fields[k].hidden = true; y.merged || x.merged {
			refuse("it joins USING a column that a right or full join has merged")
		}
		switch operator {
		case "RIGHT JOIN":
			t.fields[i].merged, t.fields[i].bare = true, y.column
		case "FULL JOIN":
			merged = append(merged, l.Compute(sqltree.Coalesce(x.column.Ref(), y.column.Ref())))
			t.fields[i].merged, t.fields[i].bare = true, merged[len(merged)-1].Column
		}
	}

	switch {
	case len(b.subqueries) > 0 && kind != Inner:
		refuse("it has a subquery in the condition of an outer, semi or anti join")
	case len(b.subqueries) > 0:
		b.node = l.join(kind, left.node, right.node, nil)
		b.filter(on)
		t.node = b.node
	case operator == "RIGHT JOIN":
		t.node = l.join(kind, right.node, left.node, on)
	default:
		t.node = l.join(kind, left.node, right.node, on)
	}
	if len(merged) > 0 {
		t.node = &Project{t.node, merged}
	}
	if kind == Semi || kind == Anti {
		t.fields = left.fields
	}
	return t
}

func commonNames(left, right []field) (names []string) {
	if slices.ContainsFunc(slices.Concat(left, right), func(f field) bool { return f.name == "" || f.repeated }) {
		refuse("it has a NATURAL JOIN of columns without names of their own")
	}
	for _, f := range left {
		if !f.hidden && len(findFields(right, "", f.name)) > 0 {
			names = append(names, f.name)
		}
	}
	return names
}

func onlyField(fields []field, name string) int {
	found := findFields(fields, "", name)
	if len(found) != 1 {
		refuse("the name %q in USING is ambiguous", name)
	}
	return found[0]
}

package substrait

import (
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

func (c *converter) read(r *pb.ReadRel) (b block) {
	switch source := r.ReadType.(type) {
	case *pb.ReadRel_NamedTable_:
		b = c.namedTable(source.NamedTable.Names, r.BaseSchema)
	case *pb.ReadRel_VirtualTable_:
		b = c.virtualTable(source.VirtualTable, r.BaseSchema)
	case *pb.ReadRel_LocalFiles_, *pb.ReadRel_IcebergTable_:
		c.invalid("a query reaches only the catalog's tables, so it cannot read %s; use a named_table", chosen(r))
	case nil:
		c.invalid("a read needs a named_table or a virtual_table")
	default:
		c.unsupported("reading an %s", chosen(r))
	}
	if r.Filter != nil {
		b = c.filter(b, r.Common, "filter", r.Filter)
	}
	if r.BestEffortFilter != nil {
		b = c.filter(b, r.Common, "best_effort_filter", r.BestEffortFilter)
	}
	if r.Projection != nil {
		defer c.at("projection", single)()
		b = c.open(b)
		b = c.compute(b, c.selectFields(b.fields, r.Projection.Select, r.Projection.MaintainSingularStruct))
	}
	return b
}

// namedTable finds the schema's fields among the table's columns by name, so
// that a plan outlives a change in their number or order.
func (c *converter) namedTable(name []string, schema *pb.NamedStruct) block {
	if len(name) == 0 {
		c.invalid("the table has no name")
	}
	table, err := c.catalog(name)
	if err != nil {
		panic(refusal{error: c.errorf(fault.ClassOf(err), "%w", err)})
	}
	defer c.at("base_schema", single)()
	if schema == nil {
		c.invalid("a read needs a base_schema")
	}
	alias := c.newName("t")
	b := block{from: &sqltree.Table{Path: table.Path, Alias: sqltree.Alias{Name: alias}}}
	names, positions := make([]string, len(table.Columns)), map[string]int{}
	for j, column := range table.Columns {
		names[j], positions[sqltext.Fold(column.Name)] = column.Name, j
	}
	c.spend(len(names))

	// Early DataFusion sent the names alone.
	declared := dataType{names: schema.Names}
	if schema.Struct != nil {
		declared = c.named(c.rowType(schema.Struct), schema.Names)
	}
	fields := make([]value, len(declared.names))
	for i, name := range declared.names {
		j, found := positions[sqltext.Fold(name)]
		if !found {
			c.invalid("table %s has no column %q%s", strings.Join(table.Path, "."), name, spelling.Hint(name, names))
		}
		// The kernel tells names apart that differ only in case by numbering the later ones.
		if name != names[j] && slices.Contains(names, name+"_1") {
			c.invalid("%q may be the column %q or %q of %s, whose names ignore case", name, names[j], name+"_1", strings.Join(table.Path, "."))
		}
		column := value{expr: columnOf(alias, names[j]), dataType: c.kernelType(table.Columns[j].Type)}
		if column.kind.isExact() {
			column.digits = column.digitsFor(table.Largest(j))
		}
		if b.fields, fields[i] = append(b.fields, column), column; declared.fields == nil {
			continue
		}
		if !holds(declared.fields[i], column.dataType) {
			c.invalid("column %q of %s is %s, which cannot be read as %s", names[j], strings.Join(table.Path, "."), table.Columns[j].Type, declared.fields[i])
		}
		fields[i] = c.reshape(column, declared.fields[i], byName)
	}
	return c.compute(b, fields)
}

// holds reports whether each value that a column has can be read as a type with
// nothing lost, or else with an error.
func holds(declared, column dataType) bool {
	switch {
	case column.isUntyped():
		return true
	case column.kind == opaque:
		return declared.kind == text || declared.kind == binary || column.name == "HUGEINT" && declared.kind == decimal
	case column.kind.isInteger():
		return declared.kind.isInteger() || declared.kind == decimal
	case column.kind == fp32:
		return declared.kind.isFloat()
	case column.kind == uuid:
		return declared.kind == uuid || declared.kind == text || declared.kind == binary
	case column.kind != declared.kind:
		return false
	case column.kind == decimal:
		return declared.scale >= column.scale
	case column.kind.hasPrecision():
		// The kernel shows milliseconds as microseconds, so it cannot be told which a file has.
		return declared.precision > micros || column.precision <= micros
	}
	for i, field := range declared.fields {
		if column.kind == structure {
			i = column.position(declared.names[i])
		}
		if i < 0 || !holds(field, column.fields[i]) {
			return false
		}
	}
	return true
}

func (c *converter) virtualTable(table *pb.ReadRel_VirtualTable, schema *pb.NamedStruct) block {
	defer c.at("virtual_table", single)()
	defer c.enter(nil, nil)()
	var rows [][]value
	for i, row := range table.Values { //nolint:staticcheck // most producers still send it
		back := c.at("values", i)
		rows = append(rows, c.literals(row.Fields))
		back()
	}
	for i, row := range table.Expressions {
		back := c.at("expressions", i)
		rows = append(rows, c.expressions("fields", row.Fields))
		back()
	}
	var types []dataType
	if schema.GetStruct() != nil {
		types = c.rowType(schema.Struct).fields
	} else if len(rows) > 0 {
		types = typesOf(rows[0])
	}

	values, empty := &sqltree.Values{}, len(rows) == 0
	if empty {
		rows = [][]value{make([]value, len(types))}
		for j, t := range types {
			rows[0][j] = nullOf(t)
		}
	}
	for i, row := range rows {
		if len(row) != len(types) {
			c.invalid("row %d has %d fields, but the table has %d", i, len(row), len(types))
		}
		exprs := make([]sqltree.Expr, len(row))
		for j, v := range row {
			if !v.isNull() && !holds(types[j].namedLike(v.dataType), v.dataType) {
				c.invalid("field %d of row %d is %s, but the table has %s there", j, i, v.dataType, types[j])
			}
			exprs[j] = c.exactly(v, types[j]).expr
		}
		if len(exprs) == 0 {
			exprs = []sqltree.Expr{sqltree.True()}
		}
		values.Rows = append(values.Rows, exprs)
	}
	columns := make([]value, len(types))
	for j, t := range types {
		if columns[j].dataType = t; keepText(values.Rows, j) {
			columns[j].dataType = dataType{kind: text}
		}
	}
	b := c.tableOf(sqltree.SelectAll(values), columns)
	fields := slices.Clone(b.fields)
	for j, t := range types {
		if fields[j].kind != t.kind {
			fields[j] = t.of(cast(fields[j].expr, t))
		}
	}
	if b = c.compute(b, fields); empty {
		b.limit = sqltree.Int(0)
	}
	return b
}

// keepText leaves a column of constants as their text, if all have one, since one
// cast of the column costs the kernel far less than one for each row.
func keepText(rows [][]sqltree.Expr, column int) bool {
	if len(rows) < 2 || slices.ContainsFunc(rows, func(row []sqltree.Expr) bool {
		literal := literalIn(row[column])
		return literal == nil || literal.Kind != sqltree.StringLiteral && literal.Kind != sqltree.NullLiteral
	}) {
		return false
	}
	for _, row := range rows {
		row[column] = literalIn(row[column])
	}
	rows[0][column] = sqltree.CastTo(rows[0][column], "VARCHAR")
	return true
}

package text

import (
	"encoding/json"
	"fmt"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Survey is all that is needed of one file to decide how its table is read. It is never changed.
type Survey struct {
	Rows    int64
	Columns []*Shape
	// Verbatim says that the kernel can find the same rows and fields in the file itself.
	Verbatim    bool
	Compression string
	Dialect     Dialect
	// Framing is the kernel's name for how JSON records follow each other, and Longest is the size of the largest.
	Framing string
	Longest int64
}

// Unify decides on a table's columns by the values in all its files, which have these
// names. It returns those, and for each file a layout that says how it is to be read.
func Unify(format clusterpb.Format, o Options, names []string, surveys []*Survey) ([]*clusterpb.Column, []*clusterpb.Layout, error) {
	all := &Shape{}
	for i, survey := range surveys {
		before := len(all.Fields)
		for position, column := range survey.Columns {
			all.field(column.Name, position).merge(column, names[i])
		}
		if format == clusterpb.Format_CSV && o.HeaderRows == nil && before > 0 && len(survey.Columns) > 0 && len(all.Fields) == before+len(survey.Columns) {
			return nil, nil, fmt.Errorf("the first row of %s has no name in common with those of the files before it; set the option header_rows to 0 if the files have no header, or to 1 if they do", names[i])
		}
		if len(all.Fields) > maxColumns {
			return nil, nil, errManyColumns
		}
	}
	if len(all.Fields) == 0 {
		return nil, nil, fmt.Errorf("%s is empty, so the table has no columns", names[0])
	}
	declared, err := declaredTypes(o, all)
	if err != nil {
		return nil, nil, err
	}
	if format == clusterpb.Format_JSON {
		o.Decimal = "."
	}
	j, verdicts := newJudge(o, all.Fields), map[*Shape]verdict{}
	columns := make([]*clusterpb.Column, len(all.Fields))
	for i, shape := range all.Fields {
		if format == clusterpb.Format_JSON {
			verdicts[shape] = j.decideJSON(shape, declared[shape])
		} else {
			verdicts[shape] = j.decide(&shape.Profile, declared[shape])
		}
		columns[i] = &clusterpb.Column{Name: shape.Name, Type: verdicts[shape].kernelType, Problem: verdicts[shape].problem}
	}

	layouts := make([]*clusterpb.Layout, len(surveys))
	for i, survey := range surveys {
		layouts[i] = &clusterpb.Layout{Format: format}
		r := Reading{Options: o, Verbatim: survey.Verbatim, Compression: survey.Compression, Dialect: survey.Dialect, Framing: survey.Framing}
		if survey.Longest > kernelRecordBytes {
			r.Longest = survey.Longest
		}
		for position, column := range survey.Columns {
			shape := all.field(column.Name, position)
			v := verdicts[shape]
			if v.problem != "" {
				v = asText
			}
			r.Verbatim = r.Verbatim && v.readsAsWritten(column)
			r.Forms = append(r.Forms, v.form)
			layouts[i].Columns = append(layouts[i].Columns, &clusterpb.Column{Name: column.Name, Type: v.kernelType})
		}
		if layouts[i].Reading, err = json.Marshal(r); err != nil {
			return nil, nil, err
		}
	}
	return columns, layouts, nil
}

func declaredTypes(o Options, all *Shape) (map[*Shape]string, error) {
	declared := map[*Shape]string{}
	for name, kernelType := range o.Types {
		shape := all.byName[sqltext.Fold(name)]
		if shape == nil {
			var names []string
			for _, field := range all.Fields {
				names = append(names, field.Name)
			}
			return nil, fmt.Errorf("the option types names the column %q, which no file has%s", name, spelling.Hint(name, names))
		}
		declared[shape], _ = parseType(kernelType)
	}
	return declared, nil
}

// readsAsWritten reports whether the kernel would take a file's values in this column for what they are.
func (v verdict) readsAsWritten(column *Shape) bool {
	switch {
	case column.Traits&inexact != 0 && v.kernelType != "DOUBLE" && v.kernelType != jsonType:
		return false
	case column.Sizes[0].Scale > 0 && (v.kernelType == "BIGINT" || v.kernelType == "INTEGER"):
		return false
	case v.form == comma, v.form == boolean && column.Ruled&boolean != 0: // 1.234 and yes look plain
		return false
	}
	return v.form == 0 || column.Traits&(irregular|label) == 0
}

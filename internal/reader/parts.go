package reader

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

const (
	sourceAlias = "source"
	// fileIndexColumn is a pseudo-column of the kernel's.
	fileIndexColumn = "file_index"
)

// A call is one of the kernel's readers. Files can share it only if they have the same schema, where that is set.
type call struct{ function, arguments, schema string }

// Without can_have_nan the kernel skips row groups whose statistics left NaN out, and loses those rows.
var readParquet = call{function: "read_parquet", arguments: "can_have_nan = true"}

// on turns the kernel's own partition detection off, because it also looks at the folders above the table.
func (c call) on(paths []string) string {
	patterns := make([]string, len(paths))
	for i, path := range paths {
		patterns[i] = storage.EscapeGlob(path)
	}
	return c.function + "(" + sqltext.Strings(patterns) + ", " + c.arguments + ", hive_partitioning = false)"
}

// Parts returns as few reads as will give the needed columns of some of the scan's splits, in their order.
func (s *Staged) Parts(splits []*clusterpb.Split) (parts []connector.Part) {
	r := &read{scan: s.scan}
	for _, splits := range byFile(splits) {
		// Only a filter on one file lets the kernel skip its other row groups.
		v, rows, filter := s.viewOf(splits[0]), spansOf(splits), ""
		if rows[0] != (sqltext.Span{End: splits[0].FileRows}) {
			filter = sqltext.InSpans(parquet.RowNumberColumn, rows)
		}
		if filter != "" || r.filter != "" || !r.add(splits[0], v) {
			parts, r = r.appendTo(parts), &read{scan: s.scan, filter: filter}
			r.add(splits[0], v)
		}
	}
	return r.appendTo(parts)
}

// byFile cuts splits into runs that each go forward through one file.
func byFile(splits []*clusterpb.Split) (files [][]*clusterpb.Split) {
	start := 0
	for i := 1; i <= len(splits); i++ {
		if i == len(splits) || splits[i].Path != splits[i-1].Path || splits[i].Reading != splits[i-1].Reading || splits[i].FirstRow <= splits[i-1].FirstRow {
			files, start = append(files, splits[start:i]), i
		}
	}
	return files
}

// A read is one call on some files.
type read struct {
	scan *clusterpb.Scan
	// view is that of the first file. files has a split of each.
	view
	files            []*clusterpb.Split
	paths, deletions []string
	// filter is for a file that is cut, which one with deletes never is.
	filter  string
	layouts map[int32]bool
	// types has, for each needed column, the type that the kernel will give it, or "" if no file has it.
	types []string
	// hidesIndex says that a file has a column with the name of the kernel's file index.
	hidesIndex bool
}

func (r *read) add(file *clusterpb.Split, v view) bool {
	if len(r.files) == 0 {
		r.view, r.layouts, r.types = v, map[int32]bool{}, make([]string, len(r.scan.Needed))
	} else if v.call != r.call || !slices.Equal(v.values, r.values) {
		return false
	}
	if v.layout != nil && !r.addLayout(file, v.layout) {
		return false
	}
	r.files, r.paths, r.deletions = append(r.files, file), append(r.paths, v.path), append(r.deletions, v.deleted)
	return true
}

// addLayout takes a file's columns, unless a value would then be cast twice on its
// way to the table's type: 1 by way of a DOUBLE would become the string '1.0'.
func (r *read) addLayout(file *clusterpb.Split, layout *clusterpb.Layout) bool {
	hidesIndex := r.hidesIndex || !r.layouts[file.Layout] && connector.HasColumn(layout, fileIndexColumn)
	if hidesIndex && len(r.files) > 0 && slices.ContainsFunc(r.scan.Columns, (*clusterpb.Column).GetPartition) {
		return false // partition values must then be constants
	}
	if !r.layouts[file.Layout] {
		at, types := connector.StoredAt(r.scan.Columns, layout), slices.Clone(r.types)
		for k, j := range r.scan.Needed {
			if at[j] < 0 || r.scan.Columns[j].Partition {
				continue
			}
			switch stored, wanted := layout.Columns[at[j]].Type, r.scan.Columns[j].Type; {
			case r.declared && types[k] != "" && types[k] != stored:
				return false
			case types[k] == "" || types[k] == connector.NullType || stored == wanted:
				types[k] = stored
			case types[k] != stored && types[k] != wanted && stored != connector.NullType:
				return false
			}
		}
		r.layouts[file.Layout], r.types = true, types
	}
	r.hidesIndex = hidesIndex
	return true
}

func (r *read) appendTo(parts []connector.Part) []connector.Part {
	if len(r.files) == 0 {
		return parts
	}
	if len(r.layouts) > 1 && r.call == readParquet {
		r.arguments += ", union_by_name = true"
	}
	part := connector.Part{From: r.on(r.paths) + " AS " + sourceAlias + r.aliases, Where: cmp.Or(r.filter, survives(r.deletions)), Values: slices.Clone(r.values)}
	if k := slices.Index(part.Values, fileNumber); k >= 0 {
		part.Values[k] = sqltext.Cast(byFileIndex(r.files, "BIGINT", func(file *clusterpb.Split) string { return fmt.Sprint(file.Number) }), "BIGINT")
	}
	for k := 0; k < len(r.scan.Needed) && r.layout != nil; k++ {
		column, value := r.scan.Columns[r.scan.Needed[k]], "NULL"
		if column.Partition {
			value = partitionValue(column, r.files)
		} else if r.types[k] != "" {
			value = sqltext.Path(sourceAlias, column.Name)
		}
		if r.declared && r.types[k] != "" {
			value = r.asDeclared(value, r.types[k], column)
		} else if r.types[k] != column.Type {
			value = sqltext.Cast(value, column.Type)
		}
		part.Values = append(part.Values, value)
	}
	return append(parts, part)
}

func partitionValue(column *clusterpb.Column, files []*clusterpb.Split) string {
	return byFileIndex(files, column.Type, func(file *clusterpb.Split) string {
		if value, present := file.Partition[column.Name]; present {
			return sqltext.String(value)
		}
		return "NULL"
	})
}

// byFileIndex returns an expression that gives each row of a read its own file's value.
func byFileIndex(files []*clusterpb.Split, kernelType string, valueOf func(*clusterpb.Split) string) string {
	values := make([]string, len(files))
	for i, file := range files {
		values[i] = valueOf(file)
	}
	if !slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return values[0]
	}
	return sqltext.Cast("["+strings.Join(values, ", ")+"]", kernelType+"[]") + "[" + fileIndexColumn + "::BIGINT + 1]"
}

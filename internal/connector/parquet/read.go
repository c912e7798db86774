package parquet

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The kernel's pseudo-columns.
const (
	rowNumberColumn = "file_row_number"
	fileIndexColumn = "file_index"
)

// Parts returns as few reads as will give the needed columns of the scan's
// splits, in their order.
func Parts(scan *clusterpb.Scan) (parts []connector.Part) {
	r := &read{scan: scan}
	for _, splits := range byFile(scan.Splits) {
		var rows []sqltext.Span
		for _, split := range splits {
			first, end := split.Span()
			rows = sqltext.AppendSpan(rows, first, end)
		}
		// Only a filter on one file lets the kernel skip its other row groups.
		filter := ""
		if rows[0] != (sqltext.Span{End: splits[0].FileRows}) {
			filter = sqltext.InSpans(rowNumberColumn, rows)
		}
		if filter != "" || r.filter != "" || !r.add(splits[0]) {
			parts, r = r.appendTo(parts), &read{scan: scan, filter: filter}
			r.add(splits[0])
		}
	}
	return r.appendTo(parts)
}

// byFile cuts splits into runs that each go forward through one file.
func byFile(splits []*clusterpb.Split) (files [][]*clusterpb.Split) {
	start := 0
	for i := 1; i <= len(splits); i++ {
		if i == len(splits) || splits[i].Path != splits[i-1].Path || splits[i].FirstRow < splits[i-1].FirstRow {
			files, start = append(files, splits[start:i]), i
		}
	}
	return files
}

// A read is one call of read_parquet.
type read struct {
	scan   *clusterpb.Scan
	filter string
	// files has a split of each.
	files   []*clusterpb.Split
	layouts map[int32]bool
	// types has, for each needed column, the type that the kernel will give it, or "" if no file has it.
	types []string
	// hidesIndex says that a file has a column with the name of the kernel's file index.
	hidesIndex bool
}

// add takes a file, unless a value would then be cast twice on its way to the
// table's type: 1 by way of a DOUBLE would become the string '1.0'.
func (r *read) add(file *clusterpb.Split) bool {
	layout := r.scan.Layouts[file.Layout]
	hidesIndex := r.hidesIndex || !r.layouts[file.Layout] && hasColumn(layout, fileIndexColumn)
	if hidesIndex && len(r.files) > 0 && slices.ContainsFunc(r.scan.Columns, (*clusterpb.Column).GetPartition) {
		return false // partition values must then be constants
	}
	if r.layouts == nil {
		r.layouts, r.types = map[int32]bool{}, make([]string, len(r.scan.Needed))
	}
	if !r.layouts[file.Layout] {
		at, types := storedAt(r.scan.Columns, layout), slices.Clone(r.types)
		for k, j := range r.scan.Needed {
			if at[j] < 0 || r.scan.Columns[j].Partition {
				continue
			}
			switch stored, wanted := layout.Columns[at[j]].Type, r.scan.Columns[j].Type; {
			case types[k] == "" || types[k] == nullType || stored == wanted:
				types[k] = stored
			case types[k] != stored && types[k] != wanted && stored != nullType:
				return false
			}
		}
		r.layouts[file.Layout], r.types = true, types
	}
	r.files, r.hidesIndex = append(r.files, file), hidesIndex
	return true
}

// nullType is that of a column which has no values.
const nullType = `"NULL"`

func (r *read) appendTo(parts []connector.Part) []connector.Part {
	if len(r.files) == 0 {
		return parts
	}
	paths := make([]string, len(r.files))
	for i, file := range r.files {
		paths[i] = file.Path
	}
	var options []string
	if len(r.layouts) > 1 {
		options = append(options, "union_by_name = true")
	}
	part := connector.Part{From: readFiles(paths, options...) + " AS source", Where: r.filter}
	for k, j := range r.scan.Needed {
		column, value := r.scan.Columns[j], "NULL"
		if column.Partition {
			value = partitionValue(column, r.files)
		} else if r.types[k] != "" {
			value = sqltext.Path("source", column.Name)
		}
		if r.types[k] != column.Type {
			value = sqltext.Cast(value, column.Type)
		}
		part.Values = append(part.Values, value)
	}
	return append(parts, part)
}

func partitionValue(column *clusterpb.Column, files []*clusterpb.Split) string {
	values := make([]string, len(files))
	for i, file := range files {
		values[i] = "NULL"
		if value, present := file.Partition[column.Name]; present {
			values[i] = sqltext.String(value)
		}
	}
	if !slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return values[0]
	}
	return sqltext.Cast("["+strings.Join(values, ", ")+"]", column.Type+"[]") + "[" + fileIndexColumn + "::BIGINT + 1]"
}

// readFiles turns the kernel's own partition detection off, because it also
// looks at the folders above the table. Without can_have_nan the kernel skips
// row groups whose statistics left NaN out, and loses those rows.
func readFiles(paths []string, options ...string) string {
	patterns := make([]string, len(paths))
	for i, path := range paths {
		patterns[i] = escapeGlob(path)
	}
	options = append(options, "hive_partitioning = false", "can_have_nan = true")
	return "read_parquet(" + sqltext.Strings(patterns) + ", " + strings.Join(options, ", ") + ")"
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func escapeGlob(path string) string { return globEscaper.Replace(path) }

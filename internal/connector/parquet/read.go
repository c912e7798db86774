package parquet

import (
	"cmp"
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

// A Read gets the rows of some splits from their files.
type Read struct {
	connector.Part
	// Splits are in the order of their rows.
	Splits []*clusterpb.Split
}

// Reads returns as few reads as will get the needed columns of the scan's splits.
func Reads(scan *clusterpb.Scan) []Read {
	type group struct {
		files  [][]*clusterpb.Split
		filter string
	}
	var groups []*group
	wholeFiles := map[int32]*group{}
	for _, splits := range byFile(scan.Splits) {
		var rows []sqltext.Span
		for _, split := range splits {
			rows = sqltext.AppendSpan(rows, split.FirstRow, split.FirstRow+split.Rows)
		}
		layout := splits[0].Layout
		g := wholeFiles[layout]
		switch {
		case rows[0] != sqltext.Span{End: splits[0].FileRows}:
			g = &group{filter: sqltext.InSpans(rowNumberColumn, rows)}
		case len(splits[0].Partition) > 0 && hasColumn(scan.Layouts[layout], fileIndexColumn):
			g = &group{} // with the pseudo-column hidden, partition values must be constants
		case g == nil:
			g = &group{}
			wholeFiles[layout] = g
		}
		if len(g.files) == 0 {
			groups = append(groups, g)
		}
		g.files = append(g.files, splits)
	}

	reads := make([]Read, len(groups))
	for i, g := range groups {
		reads[i] = read(scan, g.files, g.filter)
	}
	return reads
}

// byFile groups splits by file, keeping the order of files and sorting each one's splits.
func byFile(splits []*clusterpb.Split) (files [][]*clusterpb.Split) {
	index := map[string]int{}
	for _, split := range splits {
		i, seen := index[split.Path]
		if !seen {
			i, files = len(files), append(files, nil)
			index[split.Path] = i
		}
		files[i] = append(files[i], split)
	}
	for _, file := range files {
		slices.SortFunc(file, func(a, b *clusterpb.Split) int { return cmp.Compare(a.FirstRow, b.FirstRow) })
	}
	return files
}

func read(scan *clusterpb.Scan, files [][]*clusterpb.Split, filter string) Read {
	paths := make([]string, len(files))
	for i, splits := range files {
		paths[i] = splits[0].Path
	}
	r := Read{Part: connector.Part{From: readFiles(paths...) + " AS source", Where: filter}, Splits: slices.Concat(files...)}
	layout := scan.Layouts[files[0][0].Layout]
	at := storedAt(scan.Columns, layout)
	for _, j := range scan.Needed {
		column, value, valueType := scan.Columns[j], "NULL", ""
		if column.Partition {
			value = partitionValue(column, files)
		} else if at[j] >= 0 {
			stored := layout.Columns[at[j]]
			value, valueType = sqltext.Path("source", stored.Name), stored.Type
		}
		if valueType != column.Type {
			value = sqltext.Cast(value, column.Type)
		}
		r.Values = append(r.Values, value)
	}
	return r
}

func partitionValue(column *clusterpb.Column, files [][]*clusterpb.Split) string {
	values := make([]string, len(files))
	for i, splits := range files {
		values[i] = "NULL"
		if value, present := splits[0].Partition[column.Name]; present {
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
func readFiles(paths ...string) string {
	patterns := make([]string, len(paths))
	for i, path := range paths {
		patterns[i] = escapeGlob(path)
	}
	return "read_parquet(" + sqltext.Strings(patterns) + ", hive_partitioning = false, can_have_nan = true)"
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func escapeGlob(path string) string { return globEscaper.Replace(path) }

// DependsOnTimeZone reports whether reading the needed columns converts between
// zoned and other times, as it does when a table's files differ in that.
func DependsOnTimeZone(scan *clusterpb.Scan) bool {
	for _, layout := range scan.Layouts {
		at := storedAt(scan.Columns, layout)
		for _, j := range scan.Needed {
			if at[j] < 0 {
				continue
			}
			from, to := layout.Columns[at[j]].Type, scan.Columns[j].Type
			if from != to && (strings.Contains(from+to, "TIME ZONE") || strings.Contains(from+to, "TZ")) {
				return true
			}
		}
	}
	return false
}

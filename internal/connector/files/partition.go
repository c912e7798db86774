package files

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// hiveNull is the folder that Hive, Spark and pyarrow make for NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionTypes are tried in order, as the kernel does for Hive folders. Each
// returns the key of a value that it can hold.
var partitionTypes = []struct {
	name string
	key  func(string) (predicate.Key, bool)
}{
	{"DATE", func(text string) (predicate.Key, bool) {
		day, err := time.Parse("2006-1-2", text)
		return predicate.Int(day.Unix() / (24 * 60 * 60)), err == nil
	}},
	{"TIMESTAMP", func(text string) (predicate.Key, bool) {
		moment, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		return predicate.Int(moment.UnixMicro()), err == nil && !strings.Contains(text, ",") && moment.Nanosecond()%1000 == 0
	}},
	{"BIGINT", func(text string) (predicate.Key, bool) {
		// A value such as 007 would not come back as it was written.
		n, err := strconv.ParseInt(text, 10, 64)
		return predicate.Int(n), err == nil && strconv.FormatInt(n, 10) == text
	}},
	{"VARCHAR", func(text string) (predicate.Key, bool) { return predicate.Key(text), true }},
}

// A partitioning is what the key=value folders of one table say.
type partitioning struct {
	columns []*clusterpb.Column // by name, as the kernel orders them
	// For each file, folders has all that its path says, and values has what is not NULL.
	folders, values []map[string]string
	keys            map[string]func(string) (predicate.Key, bool)
}

// partitionsOf looks only below root: the folders above it are not the table's.
func partitionsOf(root string, files []file) partitioning {
	p := partitioning{keys: map[string]func(string) (predicate.Key, bool){}}
	spelling, distinct := map[string]string{}, map[string]map[string]bool{}
	for _, f := range files {
		var named map[string]string
		below, _ := strings.CutPrefix(f.Path, root)
		for folder := range strings.SplitSeq(filepath.Dir(below), "/") {
			key, value, isPartition := strings.Cut(folder, "=")
			if !isPartition || key == "" {
				continue
			}
			key = unescape(key)
			name, seen := spelling[sqltext.Fold(key)]
			if !seen {
				name, spelling[sqltext.Fold(key)], distinct[key] = key, key, map[string]bool{}
			}
			if named == nil {
				named = map[string]string{}
			}
			named[name] = unescape(value)
			distinct[name][named[name]] = true
		}
		p.folders = append(p.folders, named)
	}

	types := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(distinct)) {
		for _, candidate := range partitionTypes {
			if fits(candidate.name, candidate.key, distinct[name]) {
				p.columns = append(p.columns, &clusterpb.Column{Name: name, Type: candidate.name, Partition: true})
				p.keys[name], types[name] = candidate.key, candidate.name
				break
			}
		}
	}
	for _, named := range p.folders {
		values := maps.Clone(named)
		maps.DeleteFunc(values, func(name, value string) bool { return isNull(value, types[name]) })
		p.values = append(p.values, values)
	}
	return p
}

// isNull follows the kernel, for which the word NULL is a value only among strings.
func isNull(value, kernelType string) bool {
	return value == hiveNull || kernelType != "VARCHAR" && strings.EqualFold(value, "NULL")
}

func fits(kernelType string, key func(string) (predicate.Key, bool), values map[string]bool) bool {
	shown := kernelType == "VARCHAR"
	for value := range values {
		if isNull(value, kernelType) {
			continue
		}
		if _, shown = key(value); !shown {
			return false
		}
	}
	return shown
}

// names reports whether a file's path has a folder for the column.
func (p partitioning) names(file int, column string) bool {
	_, named := p.folders[file][column]
	return named
}

// unescape leaves alone text that was not escaped, such as "100%".
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return text
}

func (p partitioning) rangeOf(file int, column string) predicate.Range {
	value, present := p.values[file][column]
	if !present {
		return predicate.Range{AllNull: true}
	}
	if key, ok := p.keys[column](value); ok && (key != "" || value == "") {
		return predicate.Exactly(key)
	}
	return predicate.Range{}
}

// keyOfDeclared is like those of partitionTypes. Its key is empty for a value that is left to the kernel's cast.
func keyOfDeclared(kernelType string) func(string) (predicate.Key, bool) {
	for _, known := range partitionTypes {
		if known.name == kernelType && kernelType != "BIGINT" {
			return known.key
		}
	}
	return func(text string) (predicate.Key, bool) {
		switch kernelType {
		case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
			n, err := strconv.ParseInt(text, 10, 64)
			return predicate.Int(n), err == nil
		case "BOOLEAN":
			n, ok := map[string]int64{"false": 0, "true": 1}[strings.ToLower(text)]
			return predicate.Int(n), ok
		}
		return "", text != ""
	}
}

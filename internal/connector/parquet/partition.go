package parquet

import (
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
		day, err := time.Parse(time.DateOnly, text)
		return predicate.Int(day.Unix() / (24 * 60 * 60)), err == nil
	}},
	{"TIMESTAMP", func(text string) (predicate.Key, bool) {
		moment, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		return predicate.Int(moment.UnixMicro()), err == nil && !strings.Contains(text, ",")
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
	values  []map[string]string // for each file
	keys    map[string]func(string) (predicate.Key, bool)
}

// partitionsOf looks only below root: the folders above it are not the table's.
func partitionsOf(root string, files []file) partitioning {
	p := partitioning{values: make([]map[string]string, len(files)), keys: map[string]func(string) (predicate.Key, bool){}}
	spelling := map[string]string{}
	distinct := map[string]map[string]bool{}
	for i, f := range files {
		folders, below := strings.CutPrefix(filepath.Dir(f.path), root)
		if !below {
			continue
		}
		for folder := range strings.SplitSeq(folders, "/") {
			key, value, isPartition := strings.Cut(folder, "=")
			if !isPartition || key == "" {
				continue
			}
			key = unescape(key)
			name, seen := spelling[sqltext.Fold(key)]
			if !seen {
				name, spelling[sqltext.Fold(key)], distinct[key] = key, key, map[string]bool{}
			}
			if value == hiveNull {
				continue
			}
			if p.values[i] == nil {
				p.values[i] = map[string]string{}
			}
			value = unescape(value)
			p.values[i][name], distinct[name][value] = value, true
		}
	}
	for name, values := range distinct {
		for _, candidate := range partitionTypes {
			if holdsAll(candidate.key, values) && (len(values) > 0 || candidate.name == "VARCHAR") {
				p.columns = append(p.columns, &clusterpb.Column{Name: name, Type: candidate.name, Partition: true})
				p.keys[name] = candidate.key
				break
			}
		}
	}
	slices.SortFunc(p.columns, func(a, b *clusterpb.Column) int { return strings.Compare(a.Name, b.Name) })
	return p
}

func holdsAll(key func(string) (predicate.Key, bool), values map[string]bool) bool {
	for value := range values {
		if _, ok := key(value); !ok {
			return false
		}
	}
	return true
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
	key, _ := p.keys[column](value)
	return predicate.Exactly(key)
}

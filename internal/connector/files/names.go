package files

import (
	"path"
	"regexp"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/format/text"
)

const parquetCompression = `(?:\.(?:snappy|gzip|gz|zstd|zst|lz4|brotli|br))?`

// endings mark the files that must be data. pandas suggests "x.parquet.gzip".
var endings = []struct {
	*regexp.Regexp
	format clusterpb.Format
}{
	{regexp.MustCompile(`(?i)` + parquetCompression + `\.(parquet|parq|pq)` + parquetCompression + `$`), clusterpb.Format_PARQUET},
	{textEnding("csv|tsv|tab"), clusterpb.Format_CSV},
	{regexp.MustCompile(`(?i)\.metadata\.json(\.gz)?$`), clusterpb.Format_ICEBERG},
	{textEnding("json|jsonl|ndjson"), clusterpb.Format_JSON},
	{regexp.MustCompile(`(?i)\.(arrow|arrows|feather|ipc)$`), clusterpb.Format_ARROW},
}

func textEnding(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)\.(` + alternatives + `)(\.(` + text.CompressionEndings + `))?$`)
}

var (
	// bareName is how Hive, Trino and Athena name their files.
	bareName = regexp.MustCompile(`^[^.]+(\.(c\d+|snappy|gz|zstd|zst|lz4|bz2))*$`)
	// vagueEnding marks a file that is data if its table's format is said to be text.
	vagueEnding = textEnding("txt|tbl|dat|log|psv")
	// partName is how writers number the files of one table.
	partName = regexp.MustCompile(`(?i)^((part|data|chunk)[-_.]?\d|\d+(_\d+)?(\.|$)|\d{5}-\d+-|\d{8}_\d{6}_\d{5}_|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})`)
)

func formatOf(name string) (_ clusterpb.Format, known bool) {
	if strings.HasSuffix(name, ".parquet") {
		return clusterpb.Format_PARQUET, true // each query comes here for each file
	}
	for _, ending := range endings {
		if ending.MatchString(name) {
			return ending.format, true
		}
	}
	return 0, false
}

func hasEnding(name string) bool {
	_, known := formatOf(name)
	return known || vagueEnding.MatchString(name)
}

// tableName leaves the ending out. Spark gives its folders one too.
func tableName(location string) string {
	name := path.Base(location)
	if !strings.Contains(name, ".") {
		return name
	}
	for _, ending := range endings {
		if at := ending.FindStringIndex(name); at != nil {
			return name[:at[0]]
		}
	}
	return name
}

// isSkipped includes the lock files that Excel leaves beside an open file.
func isSkipped(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "~$")
}

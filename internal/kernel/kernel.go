// Package kernel runs SQL on one node. It is the only package that knows that
// the kernel is DuckDB, and the only one with cgo. It knows nothing of
// catalogs, caches or clusters, and trusts the SQL that it is given no further
// than its sandbox: the sandbox still lets a statement write inside the allowed
// folders, so users' SQL must pass sqltree.Check first.
package kernel

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/dustin/go-humanize"

	"github.com/roost-sql/roost/internal/sqltext"
)

// Options configures a Kernel. They cannot change once it is open.
type Options struct {
	// Threads is how many threads run queries. The default is one for each core.
	Threads int
	// Memory bounds the buffer pool and operator state, in bytes. The default is DefaultMemory.
	Memory int64
	// SpillDir takes what does not fit in Memory. By default such a query fails.
	SpillDir string
	// Dirs and Files are all that SQL may reach on disk. By default, nothing.
	Dirs, Files []string
	// Planning makes the kernel fit for Scans, and unfit for running queries:
	// it turns most of the optimizer off.
	Planning bool
}

// A Kernel is one sandboxed instance. It is safe for concurrent use.
type Kernel struct {
	mu sync.RWMutex // keeps Close apart from connect
	db duckdb.Database
	// idle has prepared routines, by their SQL.
	idle map[string][]*Stream
}

// Version names the kernel's release.
func Version() string { return duckdb.LibraryVersion() }

// Open starts an instance. Its threads inherit the calling thread's priority.
func Open(ctx context.Context, o Options) (*Kernel, error) {
	var config duckdb.Config
	duckdb.CreateConfig(&config)
	defer duckdb.DestroyConfig(&config)
	for name, value := range o.startupSettings() {
		if duckdb.SetConfig(config, name, value) == duckdb.StateError {
			return nil, fmt.Errorf("the kernel refused the setting %s = %q", name, value)
		}
	}
	k := &Kernel{idle: map[string][]*Stream{}}
	var message string
	if duckdb.OpenExt("", &k.db, config, &message) == duckdb.StateError {
		return nil, fmt.Errorf("opening the kernel: %s", message)
	}
	if err := cmp.Or(k.registerLoans(ctx), k.Exec(ctx, contextMacros()+o.sandbox())); err != nil {
		k.Close()
		return nil, fmt.Errorf("locking the kernel: %w", err)
	}
	return k, nil
}

func (o Options) startupSettings() map[string]string {
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_persistent_secrets":     "false",
		// Otherwise one query's internal error fails every later query.
		"disable_database_invalidation": "true",
		// It trusts a file's modification time, and so can serve old bytes.
		"enable_external_file_cache": "false",
		"temp_directory":             o.SpillDir,
	}
	if o.Threads > 0 {
		settings["threads"] = strconv.Itoa(o.Threads)
	}
	if o.Memory > 0 {
		settings["memory_limit"] = strconv.FormatInt(o.Memory, 10) + "B"
	}
	return settings
}

func (o Options) sandbox() string {
	var prelude string
	// It makes a cast the type that a text column is parsed as, so n::VARCHAR would give 007 for 7.
	settings := []string{"disabled_optimizers = 'type_pushdown'"}
	if o.Planning {
		prelude = "SET VARIABLE others = (SELECT string_agg(name) FROM duckdb_optimizers() WHERE name NOT IN " +
			sqltext.Strings(planningOptimizers) + ");"
		// Without the check, json_serialize_plan trips over the types of dropped columns.
		settings = []string{"disabled_optimizers = getvariable('others')", "debug_verify_column_bindings = true"}
	}
	settings = append(settings,
		"TimeZone = "+sqltext.String(DefaultTimeZone),
		"Calendar = 'gregorian'", // the default follows the machine's locale
		"errors_as_json = true",
		"allowed_directories = "+sqltext.Strings(o.Dirs),
		"allowed_paths = "+sqltext.Strings(o.Files),
		"allowed_configs = ['TimeZone', 'preserve_insertion_order', 'arrow_lossless_conversion', 'late_materialization_max_rows', "+
			"'enable_progress_bar', 'enable_progress_bar_print']",
		"enable_external_access = false",
		"lock_configuration = true",
	)
	return prelude + "SET GLOBAL " + strings.Join(settings, "; SET GLOBAL ")
}

// Close refuses new statements. The instance goes when the open ones end.
func (k *Kernel) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, streams := range k.idle {
		for _, s := range streams {
			s.Close()
		}
	}
	k.idle = nil
	duckdb.Close(&k.db)
}

// DefaultMemory is 80% of the memory of the machine, or of the container.
func DefaultMemory(ctx context.Context) (int64, error) {
	k, err := Open(ctx, Options{Threads: 1})
	if err != nil {
		return 0, err
	}
	defer k.Close()
	text, err := k.text(ctx, Settings{}, "SELECT current_setting('memory_limit')")
	if err != nil {
		return 0, err
	}
	bytes, err := humanize.ParseBytes(text)
	return int64(bytes), err
}

package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/storage"
)

// A table is one file, or every data file below one folder.
type table struct {
	*Catalog
	schema, name, path, location string
	// isFile is only a guess for a location in a bucket.
	// direct says that this statement's listing of a source came to it by no link.
	direct bool
	isFile bool
	// given is the location in the config, if there is one.
	given   string
	options connector.Options
	// external says that a statement gave the options, not the config.
	external bool
	// textOptions is options.Text as JSON.
	textOptions []byte
	// declared is set for another catalog's table, which has no path. While that is listed, a copy stands for each folder.
	declared *Declaration
	folder   *declaredFolder
}

type tableKey struct{ schema, name, location string }

func (t *table) key() tableKey { return tableKey{t.schema, t.name, t.location} }

const noOptions = "{}"

func (c *Catalog) table(schema, name, path string, isFile bool) *table {
	t := &table{Catalog: c, schema: schema, name: name, path: path, location: path, isFile: isFile, textOptions: []byte(noOptions)}
	if len(c.Configured) == 0 {
		return t
	}
	return t.with(connector.OptionsFor(c.Configured, schema, name))
}

// External returns a table at a location that no source or config names. Its path must be as storage.FindRoot gives it.
func (c *Catalog) External(schema, name, path string, isFile bool, options connector.Options) connector.Table {
	if storage.Remote(path) {
		isFile = hasEnding(path)
	} else {
		c.Reader.Stores.Admit(path)
	}
	t := &table{Catalog: c, schema: schema, name: name, path: path, location: path, isFile: isFile, external: true}
	return t.with(options)
}

func (t *table) with(options connector.Options) *table {
	t.options = options
	if t.options.Format == "tsv" && t.options.Text.Delimiter == "" {
		t.options.Text.Delimiter = "\t"
	}
	t.textOptions, _ = json.Marshal(t.options.Text) // it has nothing that JSON lacks
	// The same files, read in another way, are another table.
	if string(t.textOptions) != noOptions || t.options.Format != "" || t.options.Unchecked() {
		sum := sha256.Sum256(fmt.Append(nil, t.textOptions, t.options.Format, t.options.MaxStaleness, t.options.Sealed))
		t.location += fmt.Sprintf("#%x", sum[:8])
	}
	return t
}

func (t *table) Schema() string { return t.schema }

func (t *table) Name() string { return t.name }

func (t *table) Location() string { return t.location }

func (t *table) Options() connector.Options { return t.options }

func (t *table) Unseal() {
	if len(t.options.Sealed) > 0 {
		t.sealed.RemoveWhere(func(r remembered[[]file]) bool { return r.table == t.location })
	}
}

func (t *table) Forget() {
	t.Unseal()
	t.summaries.RemoveWhere(func(r remembered[*format.Summary]) bool { return r.table == t.location })
	t.snapshots.Remove(t.key())
	t.Reader.Bytes.Flush(t.location)
	t.Iceberg.Forget(t)
}

// whereOptionsGo ends a message that names an option.
func (t *table) whereOptionsGo() string {
	if t.external {
		return " (in CREATE EXTERNAL TABLE ... WITH (OPTION = VALUE))"
	}
	name := t.name
	if t.schema != t.DefaultSchema {
		name = t.schema + "." + name
	}
	return fmt.Sprintf(" (in the --config file: tables: {%q: {OPTION: VALUE}})", name)
}

type summaryKey struct{ table, path, version, options string }

// summaryFormat changes when summaries on disk must be made again.
const summaryFormat = 1

func (t *table) summarize(ctx context.Context, files []file) ([]*format.Summary, error) {
	summaries := make([]*format.Summary, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	if group.SetLimit(storage.MaxRequests); len(files) > 0 && files[0].cheap() {
		group.SetLimit(2 * runtime.GOMAXPROCS(0))
	}
	for i, f := range files {
		key := summaryKey{t.location, f.Path, f.Version, string(t.optionsFor(f))}
		if known, ok := t.summaries.Get(key); ok {
			summaries[i] = known.value
			continue
		}
		group.Go(func() (err error) {
			if err = groupCtx.Err(); err == nil {
				summaries[i], err = t.summary(groupCtx, f)
			}
			if s := summaries[i]; err == nil && f.settled {
				t.summaries.Put(key, remembered[*format.Summary]{t.location, s}, int64((len(s.Runs)+3)*len(s.ColumnBytes))*connector.RangeBytes)
			}
			return err
		})
	}
	err := group.Wait()
	return summaries, t.withAdvice(err)
}

func (t *table) optionsFor(f file) []byte {
	if f.folder != nil {
		return f.folder.textOptions
	}
	return t.textOptions
}

func (t *table) withAdvice(err error) error {
	if err != nil && strings.Contains(err.Error(), " the option ") {
		return fmt.Errorf("%w%s", err, t.whereOptionsGo())
	}
	return err
}

// cheap reports whether a summary of the file is quicker to make than to keep on disk.
func (f file) cheap() bool { return f.format == clusterpb.Format_PARQUET && !storage.Remote(f.Path) }

func (t *table) summary(ctx context.Context, f file) (*format.Summary, error) {
	request := &clusterpb.SummaryRequest{
		Table: t.location, Quota: t.options.Quota, File: f.File, Settled: f.settled,
		Format: f.format, Options: t.optionsFor(f), SplitBytes: t.SplitBytes,
	}
	if f.cheap() {
		return t.Reader.Summarize(ctx, request, false)
	}
	key := fmt.Sprintf("%d %s %s %d %q %q %q", summaryFormat, release.Version, kernel.Version(), t.SplitBytes, t.location, f.Path, f.Version)
	if f.folder != nil {
		key += fmt.Sprintf(" %x", sha256.Sum256(f.folder.textOptions))
	}
	if !f.settled {
		key += rand.Text()
	}
	encoded, err := t.Reader.Bytes.Remember(ctx, cache.Object{Key: key, Table: t.location, Keep: f.settled}, func() ([]byte, error) {
		if f.format != clusterpb.Format_PARQUET {
			reply, err := t.Delegate(ctx, request)
			return reply.GetEncoded(), err
		}
		summary, err := t.Reader.Summarize(ctx, request, false)
		if err != nil {
			return nil, err
		}
		return reader.Encode(summary)
	})
	if err != nil {
		return nil, err
	}
	return reader.Decode(encoded)
}

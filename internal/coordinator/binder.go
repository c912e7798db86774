package coordinator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A binder asks the kernel about queries. In place of each table it puts an
// empty one with the same columns, so binding reads no file.
type binder struct {
	kernel    *kernel.Kernel
	bindings  *cache.Memory[bindingKey, *binding]
	described *cache.Memory[question, verdict]

	mu sync.Mutex
	// users counts, for each stand-in that exists, the queries being bound to it.
	users map[string]int
}

// maxStandIns is where the stand-ins of schemas long gone are cleared out.
const maxStandIns = 10_000

// A bindingKey's SQL names stand-ins, so it changes with any table's columns.
type bindingKey struct {
	settings kernel.Settings
	sql      string
	// readsAllShown spares the kernel's plan.
	readsAllShown bool
}

// A binding is what the kernel says of a query. It is shared, and never changes once it is filled in.
type binding struct {
	kernel.Output
	schemaBytes []byte
	// reads returns, by slot, the scans in the kernel's plan. It may wait for them.
	reads func() [][]kernel.Scan

	// canonicalSum is the digest of planner.Canonical, once canonical has run.
	canonical    sync.Once
	canonicalSum [sha256.Size]byte
	// firstSnapshots are those that it was first planned on.
	firstSnapshots atomic.Pointer[string]
}

func newBinder(k *kernel.Kernel) *binder {
	return &binder{kernel: k, bindings: cache.NewMemory[bindingKey, *binding](64 << 20), described: cache.NewMemory[question, verdict](8 << 20), users: map[string]int{}}
}

// A standIn is an empty table, named after the slot and the columns it stands for.
type standIn struct {
	name    string
	columns []*clusterpb.Column
	shown   []int32
}

// relation is a subquery, as on the workers, so that it has no pseudo-column.
func (s standIn) relation() string {
	items := make([]string, len(s.shown))
	for i, j := range s.shown {
		if items[i] = sqltext.Ident(s.columns[j].Name); !kernel.Storable(s.columns[j].Type) {
			items[i] = sqltext.Cast(items[i], s.columns[j].Type) + " AS " + items[i]
		}
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + s.name
}

func standInsFor(q *query) []standIn {
	standIns := make([]standIn, len(q.snapshots))
	for slot, snapshot := range q.snapshots {
		digest := sha256.New()
		for _, column := range snapshot.Scan.Columns {
			digest.Write([]byte(column.Name + "\x00" + column.Type + "\x00"))
		}
		standIns[slot] = standIn{fmt.Sprintf("t%d_%x", slot, digest.Sum(nil)[:16]), snapshot.Scan.Columns, q.Shown(slot, snapshot.Scan)}
	}
	return standIns
}

func sqlOn(template sqltree.Template, standIns []standIn) string {
	relations := make([]string, len(standIns))
	for slot, s := range standIns {
		relations[slot] = s.relation()
	}
	return template.Fill(relations)
}

// hold creates the stand-ins that are missing, and keeps all until release.
func (b *binder) hold(ctx context.Context, standIns []standIn) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.users) > maxStandIns {
		for name, users := range b.users {
			if users == 0 && b.kernel.Exec(context.WithoutCancel(ctx), "DROP TABLE "+name) == nil {
				delete(b.users, name)
			}
		}
	}
	for _, s := range standIns {
		if _, exists := b.users[s.name]; !exists {
			if err := b.kernel.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+s.name+" AS "+connector.NullRow(s.columns)+" LIMIT 0"); err != nil {
				return err
			}
			b.users[s.name] = 0
		}
	}
	for _, s := range standIns {
		b.users[s.name]++
	}
	return nil
}

func (b *binder) release(standIns []standIn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range standIns {
		b.users[s.name]--
	}
}

func (b *binder) bind(ctx context.Context, q *query) (*binding, error) {
	standIns := standInsFor(q)
	key := bindingKey{q.settings, sqlOn(q.template, standIns), q.readsOnlySmallViews()}
	if known, ok := b.bindings.Get(key); ok {
		return known, nil
	}

	if err := b.hold(ctx, standIns); err != nil {
		return nil, err
	}
	defer b.release(standIns)
	reads, stop := b.findReads(ctx, key, standIns)
	bound := &binding{reads: reads}
	var err error
	bound.Output, err = b.kernel.Describe(ctx, q.settings, key.sql)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		stop()
		return nil, err
	}
	bound.Schema = annotated(bound.Schema, q.settings.Client)
	bound.schemaBytes = flight.SerializeSchema(bound.Schema, memory.DefaultAllocator)
	if q.settings.Context == nil { // else the clock may be folded into the filters
		b.bindings.Put(key, bound, 4*int64(len(key.sql)+len(bound.schemaBytes)))
	}
	return bound, nil
}

// findReads works while the query is described and matched against stored rows, which may make them needless. stop ends that.
func (b *binder) findReads(ctx context.Context, key bindingKey, standIns []standIn) (_ func() [][]kernel.Scan, stop func()) {
	if key.readsAllShown {
		return allShown(standIns), func() {}
	}
	reads := make([][]kernel.Scan, len(standIns))
	// The binding is shared, so it must not depend on this caller staying.
	ctx, stop = withBindTimeout(context.WithoutCancel(ctx))
	var planning sync.WaitGroup
	planning.Go(func() {
		defer stop()
		if b.hold(ctx, standIns) != nil {
			return
		}
		defer b.release(standIns)
		// Some plans cannot be serialized. Their tables are then read in full.
		scans, err := b.kernel.Scans(ctx, key.settings, key.sql)
		for slot := 0; slot < len(reads) && err == nil; slot++ {
			reads[slot] = []kernel.Scan{}
		}
		for _, scan := range scans {
			if slot := slices.IndexFunc(standIns, func(s standIn) bool { return s.name == scan.Table }); slot >= 0 {
				reads[slot] = append(reads[slot], scan)
			}
		}
	})
	return func() [][]kernel.Scan { planning.Wait(); return reads }, stop
}

// allShown returns the reads of a query that uses every row, and every column that it could.
func allShown(standIns []standIn) func() [][]kernel.Scan {
	reads := make([][]kernel.Scan, len(standIns))
	for slot, s := range standIns {
		reads[slot] = []kernel.Scan{{Filter: predicate.All{}}}
		for _, j := range s.shown {
			reads[slot][0].Columns = append(reads[slot][0].Columns, int(j))
		}
	}
	return func() [][]kernel.Scan { return reads }
}

// smallViewBytes is what takes less time to read whole than to find out what could be left out.
const smallViewBytes = 1 << 20

func (q *query) readsOnlySmallViews() bool {
	for slot, table := range q.tables {
		if r, ok := table.Table.(*warehouse.Relation); !ok || r.Kind() != warehouse.Materialized || q.snapshots[slot].Scan.TableBytes() > smallViewBytes {
			return false
		}
	}
	return true
}

// describe returns the names and the types of a query's columns, with some text around it. They must not be changed.
func (b *binder) describe(ctx context.Context, q *query, before, after string) (names, types []string, err error) {
	standIns := standInsFor(q)
	key := question{sql: before + sqlOn(q.template, standIns) + after, timeZone: q.settings.TimeZone}
	if known, ok := b.described.Get(key); ok {
		return known.names, known.types, nil
	}
	if err := b.hold(ctx, standIns); err != nil {
		return nil, nil, err
	}
	defer b.release(standIns)
	ctx, cancel := withBindTimeout(ctx)
	defer cancel()
	if names, types, err = b.kernel.Columns(ctx, q.settings, key.sql); err == nil && q.settings.Context == nil {
		b.described.Put(key, verdict{names: names, types: types}, 4*int64(len(key.sql)))
	}
	return names, types, err
}

package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/plain"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// Rows come from a client, and are not trusted.
type Rows struct {
	Schema *arrow.Schema
	// Next returns a batch that stays good for as long as it is referred to, or io.EOF once all have come.
	Next func() (arrow.RecordBatch, error)
}

// An Ingest puts rows into a table, by the names of their columns.
type Ingest struct {
	Session Session
	// Catalog and Schema may be empty.
	Catalog, Schema, Table string
	// Creates allows the table to be missing. If it is there, it is added to unless Replaces or Fails is set.
	Creates, Replaces, Fails bool
	Rows
}

// Ingest commits all of the rows or none, and returns how many. It holds up no other
// statement while they come, since a client whose source fails may leave its stream open.
func (c *Coordinator) Ingest(ctx context.Context, in Ingest) (count int64, err error) {
	call := invocation{statement: &statement{}, session: in.Session.WithDefaults(), began: time.Now()}
	path := []string{cmp.Or(in.Catalog, call.session.Catalog), cmp.Or(in.Schema, call.session.Schema), in.Table}
	if err := sqlwrite.CheckName(in.Table); err != nil {
		return 0, err
	}
	err = c.read(ctx, call, func(reading invocation) error {
		receiver := &writer{Coordinator: c, ctx: ctx, call: reading, txn: reading.txn}
		got, err := receiver.receiveFor(path, in)
		if err != nil {
			receiver.txn.Undo(ctx)
			return err
		}
		how := change{once: true, do: func(w *writer) error {
			w.txn.TakeOver(receiver.txn)
			return w.deliver(path, in, got)
		}}
		if got.isNew {
			how.lock = path
		}
		for _, file := range got.files {
			count += file.Rows
		}
		_, err = c.change(ctx, call, how)
		receiver.txn.Undo(ctx) // in case they were never taken over
		return err
	})
	return count, err
}

// A delivery is files for a table. A new one has no name yet.
type delivery struct {
	target
	isNew bool
	files []*clusterpb.WrittenFile
}

// destination returns the table to add to, or reports that one is to be created.
func (w *writer) destination(path []string, in Ingest) (t target, creates bool, err error) {
	if _, err := w.place(path); err != nil {
		return t, false, err
	}
	t, err = w.table(path)
	missing := errors.Is(err, catalog.ErrNotFound)
	var intent sqlwrite.Statement = &sqlwrite.Insert{Named: sqlwrite.Named{Path: path}}
	if missing && in.Creates || in.Replaces || in.Fails {
		intent = &sqlwrite.CreateTable{Named: sqlwrite.Named{Path: path}, IfTaken: map[bool]sqlwrite.IfTaken{true: sqlwrite.Replace}[in.Replaces]}
	}
	switch denied := w.permit(intent); {
	case fault.ClassOf(denied) == fault.Denied: // which privilege is lacking would tell whether the table exists
		return target{}, false, fault.Denied.Errorf("%s may not ingest into %s: adding rows needs INSERT, creating the table CREATE, and replacing it also DROP", w.call.session.User, strings.Join(path, "."))
	case denied != nil:
		return target{}, false, denied
	case missing && !in.Creates:
		return t, false, fault.NotFound.Errorf("%w", err)
	case err == nil && in.Fails:
		return t, false, fault.Exists.Errorf("the table %s.%s exists already", t.Schema(), t.Name())
	case missing:
		return t, true, nil
	}
	return t, in.Replaces, err
}

func (t target) fedByName(fields []parquet.Field) (feed, error) {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	positions, err := t.positions(names)
	return inOrder(positions), err
}

func (w *writer) receiveFor(path []string, in Ingest) (d delivery, err error) {
	fields, err := fieldsOf(plain.Schema(in.Rows.Schema))
	if err == nil {
		d.target, d.isNew, err = w.destination(path, in)
	}
	if err == nil && d.isNew {
		d.target, err = w.scratch(path[1]+"."+path[2], fields)
	}
	if err != nil {
		return d, err
	}
	f, err := d.fedByName(fields)
	if err == nil {
		d.files, err = w.receive(d.target, in.Rows, f)
	}
	return d, err
}

func (w *writer) scratch(hint string, fields []parquet.Field) (t target, err error) {
	if t.columns, err = newColumns(fields); err == nil {
		t.Table, err = w.txn.Scratch(w.ctx, hint, t.columns)
	}
	if err == nil {
		t.columns, err = t.Columns(w.ctx)
	}
	return t, err
}

// deliver looks at the name again, since much may have happened to it.
func (w *writer) deliver(path []string, in Ingest, d delivery) error {
	t, creates, err := w.destination(path, in)
	switch {
	case err != nil:
		return err
	case creates && d.isNew:
		place, err := w.place(path)
		if err != nil {
			return err
		}
		if err := w.adopt(path, t.relation()); err != nil {
			return err
		}
		w.txn.Name(d.Table, place.Schema, in.Table, nil)
		return w.apply(d.target, warehouse.Edit{Written: d.files})
	case d.isNew: // another has created it meanwhile
		return w.copyDelivery(t, d)
	case creates || t.Location() != d.Location() || !reflect.DeepEqual(t.columns, d.columns):
		return fault.Conflict.Errorf("%s was dropped or altered while the rows came; send them again", in.Table)
	}
	return w.apply(t, warehouse.Edit{Written: d.files})
}

func (w *writer) copyDelivery(t target, d delivery) error {
	defer w.txn.Discard(w.ctx, d.Table)
	snapshot, err := d.SnapshotOf(w.ctx, d.files)
	if err != nil {
		return err
	}
	from := &sqltree.Table{Path: []string{"ingested"}}
	l, err := w.load(fixed(sqltree.SelectAll(from)), snapshotsByNode{from: {d.inCatalog(), snapshot}})
	if err != nil {
		return err
	}
	f, err := t.fedByName(l.fields)
	if err != nil {
		return err
	}
	return w.add(t, l, f, sqlwrite.Returning{})
}

func fieldsOf(schema *arrow.Schema) (fields []parquet.Field, err error) {
	if schema.NumFields() == 0 {
		return nil, fault.User.Errorf("the rows have no columns")
	}
	fields = make([]parquet.Field, schema.NumFields())
	for i := 0; i < len(fields) && err == nil; i++ {
		fields[i], err = coltype.OfArrow(schema.Field(i))
	}
	return fields, err
}

// receive has the workers write a client's rows as files for a table.
func (w *writer) receive(t target, rows Rows, f feed) ([]*clusterpb.WrittenFile, error) {
	schema := plain.Schema(rows.Schema)
	fields, err := fieldsOf(schema)
	if err != nil {
		return nil, err
	}
	write, err := w.newWrite(t, fields, f, "")
	if err != nil {
		return nil, err
	}
	casts, numbered := make([]string, len(fields)), schema.Fields()
	for i, field := range fields {
		casts[i], numbered[i].Name = sqltext.Cast(connector.StoredName(i), field.KernelType()), connector.StoredName(i)
	}
	schema = arrow.NewSchema(numbered, nil)
	task := &clusterpb.Task{
		QueryId: rand.Text(), User: w.call.session.User, TimeZone: w.call.session.TimeZone, Context: w.call.session.context(),
		Text: []string{"", ""}, Slots: []int32{0}, Inputs: []*clusterpb.Input{{Expression: "SELECT " + strings.Join(casts, ", ")}}, Write: write,
	}
	return w.scheduler.Ingest(w.ctx, task, func() (arrow.RecordBatch, error) {
		batch, err := rows.Next()
		for err == nil && batch.NumRows() == 0 {
			batch, err = rows.Next()
		}
		if err != nil {
			return nil, err
		}
		// The kernel would follow a wrong offset, and store text that it cannot read back.
		if err := plain.Validate(batch); err != nil {
			return nil, fault.User.Errorf("the rows are not valid Arrow: %w", err)
		}
		return plain.Batch(w.ctx, batch, schema)
	})
}

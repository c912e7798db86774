package warehouse

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Column is one of a table's. A new one has no ID yet.
type Column struct {
	parquet.Field
	// Initial is the SQL of its DEFAULT, if it has one.
	Initial string
}

// defaultProperty is followed by a column's id. Iceberg's own defaults are constants, and need format version 3.
const defaultProperty = "roost.default."

// Columns returns the table's.
func (t *Table) Columns(ctx context.Context) (columns []Column, err error) {
	properties, err := t.Properties(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range t.layout.Fields() {
		field, err := iceberg.FieldOf(source, nil)
		if err != nil || source.Type.Type() == "timestamp_ns" {
			return nil, fault.Unsupported.Errorf("%s.%s has a column of type %s, which Roost does not write", t.schema, t.name, source.Type)
		}
		columns = append(columns, Column{field, properties[defaultProperty+strconv.Itoa(source.ID)]})
	}
	return columns, nil
}

func checkNames(fields []parquet.Field) error {
	seen := map[string]bool{}
	for _, f := range fields {
		switch folded := sqltext.Fold(f.Name); {
		case f.Name == "":
			return fault.User.Errorf("a column needs a name")
		case seen[folded]:
			return fault.User.Errorf("two columns are called %q; give each a name of its own", f.Name)
		case folded == fieldIDKey:
			return fault.User.Errorf("the name %q is reserved", f.Name)
		default:
			seen[folded] = true
		}
		if err := checkNames(f.Children); err != nil {
			return err
		}
	}
	return nil
}

// layoutOf numbers the new columns after lastID. It also returns the properties that hold the defaults.
func layoutOf(columns []Column, old *ice.Schema, lastID int) (*ice.Schema, map[string]string, error) {
	fields, defaults, plain := make([]ice.NestedField, len(columns)), map[string]string{}, make([]parquet.Field, len(columns))
	for i, c := range columns {
		if sqltext.Fold(c.Name) == parquet.RowNumberColumn || c.Name == connector.FileColumn || c.Name == connector.RowColumn {
			return nil, nil, fault.User.Errorf("the name %q is reserved", c.Name)
		}
		if plain[i] = c.Field; c.ID == 0 {
			fields[i] = iceberg.NestedFieldOf(c.Field, &lastID)
		} else {
			fields[i], _ = old.FindFieldByID(c.ID)
			if was, _ := iceberg.FieldOf(fields[i], nil); was.Type != c.Type {
				fields[i].Type = iceberg.NestedFieldOf(c.Field, new(0)).Type
			}
			fields[i].Name, fields[i].Required = c.Name, c.Required
		}
		defaults[defaultProperty+strconv.Itoa(fields[i].ID)] = c.Initial
	}
	if len(columns) == 0 {
		return nil, nil, fault.User.Errorf("a table needs at least one column")
	}
	return ice.NewSchema(0, fields...), defaults, checkNames(plain)
}

// SetColumns changes a table's. Those that stay must keep their IDs, and their types or wider ones.
func (t *Txn) SetColumns(table *Table, columns []Column) error {
	lastID := table.base.LastColumnID()
	if table.draft != nil {
		lastID = max(lastID, table.draft.lastID)
	}
	layout, defaults, err := layoutOf(columns, table.layout, lastID)
	if err != nil {
		return err
	}
	d := t.revise(table)
	maps.Copy(d.properties, defaults)
	d.layout, d.lastID, t.edit(table.key).strict = layout, max(lastID, layout.HighestFieldID()), true
	return nil
}

var (
	unsafeInPath = regexp.MustCompile(`[^a-z0-9_.]+`)
	// ownFolder matches, after the warehouse's path, a folder that Scratch has named.
	ownFolder = regexp.MustCompile(`^/[a-z0-9_.]+-[0-9a-f-]{36}$`)
)

// Create gives a name to a new, empty table. With a definition, it is for a materialized view's rows.
func (t *Txn) Create(ctx context.Context, schema, name string, columns []Column, definition *Definition) (*Table, error) {
	table, err := t.Scratch(ctx, schema+"."+name, columns)
	if err == nil {
		t.Name(table, schema, name, definition)
	}
	return table, err
}

// Name is Create for a table from Scratch.
func (t *Txn) Name(scratch *Table, schema, name string, definition *Definition) {
	e := newEntry(schema, name, definition)
	e.metadata = scratch.metadata
	c := t.edit(keyOf(schema, name))
	c.after, c.draft = e, scratch.draft
	scratch.entry, scratch.key = e, keyOf(schema, name)
}

// Scratch returns a new table that has no name. Its folder is garbage unless a commit gives it one.
func (t *Txn) Scratch(ctx context.Context, hint string, columns []Column) (*Table, error) {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].ID = 0
	}
	layout, _, err := layoutOf(columns, nil, 0)
	if err != nil {
		return nil, err
	}
	const maxHint = 60
	id, hint := uuid.New(), unsafeInPath.ReplaceAllString(sqltext.Fold(hint), "_")
	folder := fmt.Sprintf("%s/%s-%s", t.Root, hint[:min(len(hint), maxHint)], id)
	properties := ice.Properties{icetable.PropertyFormatVersion: "2", icetable.MetadataPreviousVersionsMaxKey: "10"}
	created, err := icetable.NewMetadataWithUUID(layout, ice.UnpartitionedSpec, icetable.UnsortedSortOrder, folder, properties, id)
	if err != nil {
		return nil, fault.User.Errorf("Iceberg does not take these columns: %w", err)
	}
	if err := t.run(ctx, func(s *script) { s.note(folder, folder) }); err != nil {
		return nil, err
	}
	t.writes = append(t.writes, write{folder: folder})
	d := newDraft(created.CurrentSchema())
	d.created = created
	for i, field := range created.CurrentSchema().Fields() { // it has numbered them anew
		d.properties[defaultProperty+strconv.Itoa(field.ID)] = columns[i].Initial
	}
	return (&Relation{entry: &entry{metadata: folder + "/metadata/none"}, warehouse: t.Warehouse, draft: d}).Open(ctx)
}

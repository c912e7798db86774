package coordinator

import (
	"cmp"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/warehouse"
)

// schemaAt returns a schema's own spelling, or with catalog.ErrNotFound the one that was written.
func (w *writer) schemaAt(path []string) (string, error) {
	if len(path) == 1 {
		path = []string{w.call.session.Catalog, path[0]}
	} else if len(path) > 2 {
		return "", fault.User.Errorf("the name of a schema is NAME or CATALOG.NAME")
	}
	place, err := w.place(append(slices.Clip(path), ""))
	return place.Schema, err
}

func (w *writer) createSchema(s *sqlwrite.CreateSchema) error {
	// One who may create a schema has a privilege on the catalog, and so sees all that there are.
	switch name, err := w.schemaAt(s.Path); {
	case errors.Is(err, catalog.ErrNotFound):
		if w.catalogs.Has(name) || slices.Contains(reservedSchemas, strings.ToLower(name)) {
			return fault.User.Errorf("the name %q is reserved", name)
		}
		w.txn.CreateSchema(name)
		return nil
	case err == nil && s.IfTaken != sqlwrite.Skip:
		return fault.Exists.Errorf("the schema %s exists already", name)
	default:
		return err
	}
}

var reservedSchemas = []string{"system", informationSchema}

func (w *writer) dropSchema(s *sqlwrite.Drop) error {
	name, err := w.schemaAt(s.Path)
	switch {
	case errors.Is(err, catalog.ErrNotFound) && s.IfExists:
		return nil
	case err != nil:
		return err
	case w.call.lookup.IsSource(name):
		return fault.User.Errorf("the schema %s is the default one or that of a source, and cannot be dropped", name)
	}
	relations, err := w.txn.Relations(name, "")
	if len(relations) > 0 && !s.Cascade {
		return fault.User.Errorf("the schema %s holds tables or views; drop them first, or add CASCADE", name)
	}
	for _, r := range relations {
		w.txn.Drop(r)
	}
	w.txn.DropSchema(name)
	return cmp.Or(err, w.forgetGrants(objectOf(name, "")))
}

// kindOfRelation is what DROP and ALTER call it.
func kindOfRelation(r *warehouse.Relation) string {
	if r.Kind() == warehouse.External {
		return sqlwrite.TableKind
	}
	return string(r.Kind())
}

// existing returns nil for a name that is free, if that is allowed.
func (w *writer) existing(path []string, kind string, ifExists bool) (*warehouse.Relation, error) {
	r, err := w.relation(path)
	switch {
	case ifExists && errors.Is(err, catalog.ErrNotFound):
		return nil, nil
	case err == nil && kindOfRelation(r) != kind:
		return nil, wrongKind(r, kind)
	}
	return r, err
}

// claim reports whether something of a kind is to be created under a name.
func (w *writer) claim(path []string, kind warehouse.Kind, ifTaken sqlwrite.IfTaken) (bool, error) {
	if _, err := w.place(path); err != nil {
		return false, err
	}
	switch r, err := w.relation(path); {
	case errors.Is(err, catalog.ErrNotFound):
		return true, w.adopt(path, nil)
	case ifTaken == sqlwrite.Skip && (err == nil || errors.Is(err, errSource)):
		return false, nil
	case errors.Is(err, errSource):
		return false, fault.Exists.Errorf("%s exists already, as %w", strings.Join(path, "."), errSource)
	case err != nil:
		return false, err
	case ifTaken == sqlwrite.Fail:
		return false, fault.Exists.Errorf("the %s %s.%s exists already", r.Kind(), r.Schema(), r.Name())
	case r.Kind() != kind:
		return false, wrongKind(r, kind)
	default:
		w.txn.Drop(r)
		return true, w.adopt(path, r)
	}
}

func (w *writer) create(path []string, columns []warehouse.Column, definition *warehouse.Definition) (t target, err error) {
	place, err := w.place(path)
	if err == nil {
		t.Table, err = w.txn.Create(w.ctx, place.Schema, path[len(path)-1], columns, definition)
	}
	if err == nil {
		t.columns, err = t.Columns(w.ctx)
	}
	return t, err
}

func (w *writer) createTable(s *sqlwrite.CreateTable) (err error) {
	var l load
	columns := make([]warehouse.Column, len(s.Columns))
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i], err = w.declared(s.Columns[i])
	}
	// The query may read the table that it replaces. One that is skipped need not even bind.
	if _, taken := w.relation(s.Path); s.Query != nil && (s.IfTaken == sqlwrite.Replace || errors.Is(taken, catalog.ErrNotFound)) {
		if l, err = w.load(fixed(uniquelyNamed(s.Query, s.Names)), nil); err == nil {
			columns, err = newColumns(l.fields)
		}
	}
	if err != nil {
		return err
	}
	if creates, err := w.claim(s.Path, warehouse.Managed, s.IfTaken); !creates {
		return err
	}
	t, err := w.create(s.Path, columns, nil)
	if err != nil || s.Query == nil {
		return err
	}
	return w.add(t, l, t.fedInOrder(), sqlwrite.Returning{})
}

// uniquelyNamed renames a query's first columns. As a subquery, it has those of one name numbered.
func uniquelyNamed(q *sqltree.Query, names []string) *sqltree.Query {
	return sqltree.SelectAll(&sqltree.Derived{Query: q, Alias: sqltree.Alias{Name: "named", Columns: names}})
}

func (w *writer) createView(s *sqlwrite.CreateView) error {
	definition := &warehouse.Definition{
		Kind: warehouse.View, SQL: s.SQL, Catalog: w.call.session.Catalog, Schema: w.call.session.Schema, Columns: s.Names, Options: s.Options,
		Owner: w.call.owner,
	}
	if policy, err := w.txn.Policy(); err == nil { // else the claim fails
		definition.Owner.ID = policy.Principals[definition.Owner.Name].ID
	}
	if s.Materialized {
		definition.Kind = warehouse.Materialized
	}
	if creates, err := w.claim(s.Path, definition.Kind, s.IfTaken); !creates {
		return err
	}
	if err := w.define(s.Path, definition); err != nil {
		return err
	} else if s.Materialized {
		return w.refresh(s.Path)
	}
	_, _, err := w.bind(w.ctx, fixed(sqltree.SelectAll(&sqltree.Table{Path: s.Path})), w.call)
	return err
}

func (w *writer) define(path []string, definition *warehouse.Definition) error {
	place, err := w.place(path)
	if err != nil {
		return err
	}
	w.txn.Define(place.Schema, path[len(path)-1], definition)
	return w.look()
}

func (w *writer) createExternal(s *sqlwrite.CreateExternal) error {
	if creates, err := w.claim(s.Path, warehouse.External, s.IfTaken); !creates {
		return err
	}
	if !strings.Contains(s.Location, ":/") && !filepath.IsAbs(s.Location) {
		return fault.User.Errorf("LOCATION must be an absolute path, or the URL of a bucket")
	}
	root, err := storage.FindRoot(s.Location)
	switch {
	case err != nil:
		return fault.User.Errorf("%w", err)
	case root.Parameters != "":
		return fault.User.Errorf("LOCATION takes no parameters after a ?; a bucket has those of a source in it, or those in each node's environment")
	case storage.Below(root.Path, w.warehouse.Root) || storage.Below(w.warehouse.Root, root.Path):
		return fault.User.Errorf("%s overlaps the warehouse, whose files Roost deletes when it has no more use for them", root.Path)
	}
	err = w.define(s.Path, &warehouse.Definition{Kind: warehouse.External, Location: root.Path, IsFile: root.IsFile, Options: s.Options})
	if err == nil {
		_, _, err = w.bind(w.ctx, fixed(sqltree.SelectAll(&sqltree.Table{Path: s.Path})), w.call)
	}
	return err
}

// optionsOf reads those of a definition.
func optionsOf(definition *warehouse.Definition) (options connector.Options, err error) {
	if definition.Options == "" {
		return options, nil
	}
	var document yaml.Node
	if err = yaml.Unmarshal([]byte(definition.Options), &document); err == nil { // JSON is YAML
		options, err = connector.ReadOptions(document.Content[0])
	}
	switch {
	case err != nil:
		return options, fault.User.Errorf("the options: %s", strings.TrimPrefix(err.Error(), "line 1: "))
	case options.Location != "":
		return options, fault.User.Errorf("the location goes after LOCATION, not among the options")
	case definition.Kind == warehouse.Materialized && !reflect.DeepEqual(options, connector.Options{MaxStaleness: options.MaxStaleness}):
		return options, fault.User.Errorf("a materialized view takes only the option max_staleness")
	}
	return options, nil
}

func (w *writer) drop(s *sqlwrite.Drop) error {
	if s.Kind == sqlwrite.SchemaKind {
		return w.dropSchema(s)
	}
	r, err := w.existing(s.Path, s.Kind, s.IfExists)
	if r == nil {
		return err
	}
	w.txn.Drop(r)
	return w.forgetGrants(objectOf(r.Schema(), r.Name()))
}

func (w *writer) rename(s *sqlwrite.Rename) error {
	r, err := w.existing(s.Path, s.Kind, s.IfExists)
	if r == nil {
		return err
	}
	if !strings.EqualFold(r.Name(), s.To) {
		if _, err := w.claim([]string{catalog.Default, r.Schema(), s.To}, r.Kind(), sqlwrite.Fail); err != nil {
			return err
		}
	}
	w.txn.Rename(r, r.Schema(), s.To)
	return w.txn.EditPolicy(func(p *access.Policy) error {
		p.Move(objectOf(r.Schema(), r.Name()), objectOf(r.Schema(), s.To))
		return nil
	})
}

package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

// A Session is who runs a statement, and what its names and times mean. Clients
// carry it, so the coordinator keeps only open transactions, and changes that may not have reached them. Empty fields have their defaults.
type Session struct {
	Login    `json:"-"`
	Catalog  string `json:"catalog,omitempty"`
	Schema   string `json:"schema,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// ID is empty for a client that does not carry its session.
	ID string `json:"id,omitempty"`
	// NewStamp lets the session go on in which its user has changed the password. It cannot be guessed, so needs no signature.
	NewStamp string `json:"new_stamp,omitempty"`
	// Version counts the changes to its options.
	Version int `json:"version,omitempty"`
	// Transaction is set for a call that names one. Otherwise it is in the session's, if there is one.
	Transaction string `json:"-"`
	// Client says which types it would misread.
	Client kernel.Client `json:"-"`
}

// WithDefaults fills in the catalog, the schema and the time zone.
func (s Session) WithDefaults() Session {
	s.Catalog = cmp.Or(s.Catalog, catalog.Default)
	s.Schema, s.TimeZone = cmp.Or(s.Schema, catalog.DefaultSchema), cmp.Or(s.TimeZone, kernel.DefaultTimeZone)
	return s
}

// context fixes the time.
func (s Session) context() *clusterpb.Context {
	return &clusterpb.Context{UnixMicros: time.Now().UnixMicro(), User: s.User, Catalog: s.Catalog, Schema: s.Schema}
}

// Options returns the session's options by name.
func (s Session) Options() map[string]string {
	s = s.WithDefaults()
	return map[string]string{"catalog": s.Catalog, "schema": s.Schema, "time_zone": s.TimeZone}
}

// SetOption returns s with one of its Options changed. An empty value is the
// default. An unknown name is an error of class NotFound.
func (c *Coordinator) SetOption(ctx context.Context, s Session, name, value string) (Session, error) {
	s.Version++
	err := c.navigate(ctx, s, func(lookup *catalog.Lookup) (err error) {
		switch name {
		case "catalog":
			s.Catalog, err = lookup.Named(cmp.Or(value, catalog.Default))
		case "schema":
			var place catalog.Place
			if value != "" {
				place, err = lookup.Schema(lookup.Current().Catalog, value)
			}
			s.Schema = place.Schema
		case "time_zone":
			s.TimeZone = value
			_, err = c.kernel.Rows(ctx, kernel.Settings{TimeZone: value}, "SELECT 1")
		default:
			err = fault.NotFound.Errorf("there is no session option %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(s.Options())), ", "))
		}
		return err
	})
	return s, err
}

func (c *Coordinator) navigate(ctx context.Context, s Session, do func(*catalog.Lookup) error) error {
	return c.browse(ctx, s, func(call invocation) error { return do(call.lookup) })
}

// changeSession runs USE, SET or RESET.
func (c *Coordinator) changeSession(ctx context.Context, s Session, how sqlwrite.Statement) (Session, error) {
	if s.ID == "" {
		return s, errNoSession
	} else if set, ok := how.(*sqlwrite.Set); ok {
		return c.SetOption(ctx, s, set.Option, set.Value)
	}
	path := how.(*sqlwrite.Use).Place
	s.Version++
	err := c.navigate(ctx, s, func(lookup *catalog.Lookup) error {
		place, err := lookup.Schema(path...)
		if name, notCatalog := lookup.Named(path[0]); len(path) == 1 && notCatalog == nil && errors.Is(err, catalog.ErrNotFound) {
			place, err = catalog.Place{Catalog: name}, nil // it need not have a schema of the default name
		}
		s.Catalog, s.Schema = place.Catalog, place.Schema
		return err
	})
	return s, err
}

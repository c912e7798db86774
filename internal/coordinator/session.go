package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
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
	// Version counts the changes to its options.
	Version int `json:"version,omitempty"`
	// Transaction is set for a call that names one. Otherwise it is in the session's, if there is one.
	Transaction string `json:"-"`
	// SignedOnly is for a client that would misread unsigned integers.
	SignedOnly bool `json:"-"`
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
func (c *Coordinator) SetOption(ctx context.Context, s Session, name, value string) (_ Session, err error) {
	switch s.Version++; name {
	case "catalog":
		s.Catalog, err = c.catalogs.Named(cmp.Or(value, catalog.Default))
	case "schema":
		var place catalog.Place
		if value != "" {
			err = c.read(ctx, invocation{session: s.WithDefaults()}, func(call invocation) (err error) {
				place, err = call.lookup.Schema(call.session.Catalog, value)
				return err
			})
		}
		s.Schema = place.Schema
	case "time_zone":
		s.TimeZone = value
		_, err = c.kernel.Rows(ctx, kernel.Settings{TimeZone: value}, "SELECT 1")
	default:
		err = fault.NotFound.Errorf("there is no session option %q", name)
	}
	return s, err
}

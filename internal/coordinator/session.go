package coordinator

import (
	"cmp"
	"context"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
)

// A Session is who runs a statement, and what its names and times mean. Clients
// carry it, so the coordinator keeps none. Empty fields have their defaults.
type Session struct {
	User     string `json:"-"`
	Schema   string `json:"schema,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// SignedOnly is for a client that would misread unsigned integers.
	SignedOnly bool `json:"-"`
}

// WithDefaults fills in the schema and the time zone.
func (s Session) WithDefaults() Session {
	s.Schema, s.TimeZone = cmp.Or(s.Schema, catalog.DefaultSchema), cmp.Or(s.TimeZone, kernel.DefaultTimeZone)
	return s
}

// Options returns the session's options by name.
func (s Session) Options() map[string]string {
	s = s.WithDefaults()
	return map[string]string{"catalog": catalog.Name, "schema": s.Schema, "time_zone": s.TimeZone}
}

// SetOption returns s with one of its Options changed. An empty value is the
// default. An unknown name is an error of class NotFound.
func (c *Coordinator) SetOption(ctx context.Context, s Session, name, value string) (_ Session, err error) {
	switch name {
	case "catalog":
		_, err = c.catalog.Schema("", cmp.Or(value, catalog.Name), catalog.DefaultSchema)
	case "schema":
		s.Schema, err = c.catalog.Schema("", catalog.Name, cmp.Or(value, catalog.DefaultSchema))
	case "time_zone":
		s.TimeZone = value
		_, err = c.kernel.Rows(ctx, kernel.Settings{TimeZone: value}, "SELECT 1")
	default:
		err = fault.NotFound.Errorf("there is no session option %q", name)
	}
	return s, err
}

package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
)

const (
	now     = "getvariable('context').now"
	user    = "getvariable('context').user"
	catalog = "getvariable('context').catalog"
	schema  = "getvariable('context').schema"
)

// contextFunctions are hidden by macros that read Settings.Context. Left alone,
// each node would read its own clock, and show its kernel's user and catalog.
// Hiding them, not rewriting calls, leaves it to the binder to tell the bare
// word "user" from a column of that name.
var contextFunctions = map[string]string{
	"now":                    now,
	"get_current_timestamp":  now,
	"transaction_timestamp":  now,
	"today":                  now + "::DATE",
	"current_date":           now + "::DATE",
	"get_current_time":       now + "::TIMETZ",
	"current_localtime":      now + "::TIMESTAMP::TIME",
	"current_localtimestamp": now + "::TIMESTAMP",
	"user":                   user,
	"current_user":           user,
	"current_role":           user,
	"session_user":           user,
	"current_catalog":        catalog,
	"current_database":       catalog,
	"current_schema":         schema,
}

// ReadsContext reports whether a function or bare word, in lower case, may come
// to one of the functions that read Settings.Context.
func ReadsContext(name string) bool { return contextFunctions[name] != "" || ReadsClock(name) }

// ReadsClock is ReadsContext for the time alone.
func ReadsClock(name string) bool {
	return strings.HasPrefix(contextFunctions[name], now) || IsClockWord(name) || name == "ago"
}

// IsClockWord reports whether a name, in lower case, is the time even without brackets after it.
func IsClockWord(name string) bool {
	return slices.Contains([]string{"current_date", "current_timestamp", "current_time", "localtime", "localtimestamp"}, name)
}

func contextMacros() string {
	var sql strings.Builder
	for name, value := range contextFunctions {
		fmt.Fprintf(&sql, "CREATE MACRO %s() AS %s;", sqltext.Ident(name), value)
	}
	return sql.String()
}

func setContext(c *clusterpb.Context) string {
	return fmt.Sprintf("SET VARIABLE context = {'now': make_timestamptz(%d), 'user': %s, 'catalog': %s, 'schema': %s};",
		c.UnixMicros, sqltext.String(c.User), sqltext.String(c.Catalog), sqltext.String(c.Schema))
}

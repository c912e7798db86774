package trino

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/sqltext"
)

// estimates are those of SHOW STATS, with 0 for what Trino does not know.
type estimates struct {
	asked   time.Time
	rows    float64
	columns map[string]columnEstimates
}

type columnEstimates struct{ bytes, distinct, nulls float64 }

// estimateTimeout is how long a query waits for them. Some of Trino's connectors read much to answer.
const estimateTimeout = 2 * time.Second

// estimate never fails, since a query can do without. That Trino has none, or is slow to tell, is remembered too.
func (c *catalog) estimate(ctx context.Context, schema, name string) estimates {
	key := [2]string{schema, name}
	if known, ok := c.estimates.Get(key); c.estimatesAge == 0 || ok && time.Since(known.asked) < c.estimatesAge {
		return known
	}
	limited, stop := context.WithTimeout(ctx, estimateTimeout)
	defer stop()
	e := estimates{asked: time.Now(), columns: map[string]columnEstimates{}}
	err := c.run(limited, statement{sql: "SHOW STATS FOR " + sqltext.Path(c.Catalog, schema, name), row: e.add})
	if _, refused := errors.AsType[refusal](err); ctx.Err() == nil && (err == nil || refused || limited.Err() != nil) {
		const entryBytes = 100
		c.estimates.Put(key, e, int64(entryBytes*(1+len(e.columns))))
	}
	return e
}

// add takes column_name, data_size, distinct_values_count, nulls_fraction and row_count. The last row has no name.
func (e *estimates) add(values []driver.Value) error {
	var numbers [4]float64
	for i := 0; i < len(numbers) && i+1 < len(values); i++ {
		if number, _ := values[i+1].(float64); number > 0 && number < 1e18 {
			numbers[i] = number
		}
	}
	if name, ok := values[0].(string); ok {
		e.columns[name] = columnEstimates{numbers[0], numbers[1], numbers[2]}
	} else {
		e.rows = numbers[3]
	}
	return nil
}

func (e estimates) apply(table *federation.Table) {
	table.Rows = int64(e.rows)
	for j := range table.Columns {
		column, known := &table.Columns[j], e.columns[table.Columns[j].Name]
		if column.Distinct, column.Nulls = known.distinct, known.nulls; e.rows > 0 {
			column.Width = known.bytes / e.rows
		}
	}
}

func (c *catalog) Forget(schema, name string) { c.estimates.Remove([2]string{schema, name}) }

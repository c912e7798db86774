package clients

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A Table names a table or a view.
type Table struct{ Catalog, Schema, Name string }

// Tables lists those of every catalog.
func (c *Client) Tables(ctx context.Context) (tables []Table, _ error) {
	info, err := c.coordinator.GetTables(ctx, &flightsql.GetTablesOpts{})
	if err != nil {
		return nil, plain(err)
	}
	err = c.eachRow(ctx, info, func(batch arrow.RecordBatch, i int) error {
		tables = append(tables, Table{batch.Column(0).ValueStr(i), batch.Column(1).ValueStr(i), batch.Column(2).ValueStr(i)})
		return nil
	})
	return tables, err
}

// Columns returns none for a table that is missing or cannot be read.
func (c *Client) Columns(ctx context.Context, table Table) (columns []arrow.Field, _ error) {
	literally := strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)
	info, err := c.coordinator.GetTables(ctx, &flightsql.GetTablesOpts{
		Catalog: &table.Catalog, DbSchemaFilterPattern: new(literally.Replace(table.Schema)),
		TableNameFilterPattern: new(literally.Replace(table.Name)), IncludeSchema: true,
	})
	if err != nil {
		return nil, plain(err)
	}
	err = c.eachRow(ctx, info, func(batch arrow.RecordBatch, i int) error {
		schema, err := flight.DeserializeSchema(batch.Column(4).(*array.Binary).Value(i), memory.DefaultAllocator)
		if err == nil {
			columns = schema.Fields()
		}
		return err
	})
	return columns, err
}

// Keywords lists the words that are names only in quotes.
func (c *Client) Keywords(ctx context.Context) (keywords []string, _ error) {
	info, err := c.coordinator.GetSqlInfo(ctx, []flightsql.SqlInfo{flightsql.SqlInfoKeywords})
	if err != nil {
		return nil, plain(err)
	}
	err = c.eachRow(ctx, info, func(batch arrow.RecordBatch, i int) error {
		values := batch.Column(1).(*array.DenseUnion)
		if lists, ok := values.Field(values.ChildID(i)).(*array.List); ok {
			for j, end := lists.ValueOffsets(int(values.ValueOffset(i))); j < end; j++ {
				keywords = append(keywords, lists.ListValues().ValueStr(int(j)))
			}
		}
		return nil
	})
	return keywords, err
}

// SessionOptions returns the session's catalog, schema, time_zone and so on, by name.
func (c *Client) SessionOptions(ctx context.Context) (map[string]string, error) {
	reply, err := c.coordinator.GetSessionOptions(ctx, &flight.GetSessionOptionsRequest{})
	options := map[string]string{}
	for name, value := range reply.GetSessionOptions() {
		options[name] = value.GetStringValue()
	}
	return options, plain(err)
}

func (c *Client) eachRow(ctx context.Context, info *flight.FlightInfo, visit func(batch arrow.RecordBatch, row int) error) error {
	return plain(c.endpoints(info)(ctx, func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			if err := visit(batch, i); err != nil {
				return err
			}
		}
		return nil
	}))
}

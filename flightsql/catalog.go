package flightsql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/coordinator"
)

// listing answers the GetFlightInfo of a catalog call: its ticket is the command.
func (h *handlers) listing(descriptor *flight.FlightDescriptor, schema *arrow.Schema) (*flight.FlightInfo, error) {
	return &flight.FlightInfo{
		FlightDescriptor: descriptor,
		Schema:           flight.SerializeSchema(schema, h.Alloc),
		Endpoint:         []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: descriptor.Cmd}}},
		TotalRecords:     -1,
		TotalBytes:       -1,
	}, nil
}

// rows answers the DoGet of a catalog call whose columns are all text or bytes.
func (h *handlers) rows(schema *arrow.Schema, rows ...[]string) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	builder := array.NewRecordBuilder(h.Alloc, schema)
	defer builder.Release()
	const batchBytes = 1 << 20
	var batches []arrow.RecordBatch
	bytes := 0
	for i, row := range rows {
		for j, value := range row {
			builder.Field(j).(interface{ AppendString(string) }).AppendString(value)
			bytes += len(value)
		}
		if bytes >= batchBytes || i == len(rows)-1 {
			batches, bytes = append(batches, builder.NewRecordBatch()), 0
		}
	}
	chunks := make(chan flight.StreamChunk, len(batches))
	for _, batch := range batches {
		chunks <- flight.StreamChunk{Data: batch}
	}
	close(chunks)
	return schema, chunks, nil
}

// like returns the test for a filter pattern. No pattern passes everything.
func like(pattern *string) func(string) bool {
	if pattern == nil {
		return func(string) bool { return true }
	}
	expression := likeToken.ReplaceAllStringFunc(*pattern, func(token string) string {
		switch token {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		if len(token) > 1 {
			token = strings.TrimPrefix(token, `\`)
		}
		return regexp.QuoteMeta(token)
	})
	compiled, err := regexp.Compile("(?s)^" + expression + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}

var likeToken = regexp.MustCompile(`(?s)\\?.`)

// schemasFor leaves out a catalog that cannot be reached, so that it does not hide the others from a tool, unless it was asked for.
func (h *handlers) schemasFor(ctx context.Context, command flightsql.GetDBSchemas) (places []catalog.Place, err error) {
	matches, wanted := like(command.GetDBSchemaFilterPattern()), command.GetCatalog()
	names, err := h.coordinator.Catalogs(ctx, sessionOf(ctx))
	for _, name := range names {
		if wanted != nil && *wanted != name {
			continue
		}
		schemas, err := h.coordinator.Schemas(ctx, sessionOf(ctx), name)
		if err != nil && wanted != nil {
			return nil, err
		}
		for _, schema := range schemas {
			if matches(schema) {
				places = append(places, catalog.Place{Catalog: name, Schema: schema})
			}
		}
	}
	return places, err
}

func (h *handlers) GetFlightInfoCatalogs(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.listing(d, schema_ref.Catalogs)
}

func (h *handlers) DoGetCatalogs(ctx context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	names, err := h.coordinator.Catalogs(ctx, sessionOf(ctx))
	if err != nil {
		return nil, nil, err
	}
	return h.rows(schema_ref.Catalogs, slices.Collect(slices.Chunk(names, 1))...)
}

func (h *handlers) GetFlightInfoSchemas(_ context.Context, _ flightsql.GetDBSchemas, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.listing(d, schema_ref.DBSchemas)
}

func (h *handlers) DoGetDBSchemas(ctx context.Context, command flightsql.GetDBSchemas) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	places, err := h.schemasFor(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	var rows [][]string
	for _, place := range places {
		rows = append(rows, []string{place.Catalog, place.Schema})
	}
	return h.rows(schema_ref.DBSchemas, rows...)
}

func (h *handlers) GetFlightInfoTableTypes(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.listing(d, schema_ref.TableTypes)
}

func (h *handlers) DoGetTableTypes(context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return h.rows(schema_ref.TableTypes, slices.Collect(slices.Chunk(coordinator.TableTypes(), 1))...)
}

func tablesSchema(command flightsql.GetTables) *arrow.Schema {
	if command.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (h *handlers) GetFlightInfoTables(_ context.Context, command flightsql.GetTables, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.listing(d, tablesSchema(command))
}

func (h *handlers) DoGetTables(ctx context.Context, command flightsql.GetTables) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	places, err := h.schemasFor(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	var rows [][]string
	matches, types := like(command.GetTableNameFilterPattern()), command.GetTableTypes()
	wanted := func(table coordinator.Listed) bool {
		return matches(table.Name) && (len(types) == 0 || slices.Contains(types, table.Type))
	}
	for _, place := range places {
		tables, err := h.coordinator.Tables(ctx, sessionOf(ctx), place, func(table coordinator.Listed) bool { return command.GetIncludeSchema() && wanted(table) })
		if err != nil {
			return nil, nil, err
		}
		for _, table := range tables {
			if !wanted(table) {
				continue
			}
			row := []string{place.Catalog, place.Schema, table.Name, table.Type}
			if command.GetIncludeSchema() {
				row = append(row, string(flight.SerializeSchema(tableColumns(place, table), h.Alloc)))
			}
			rows = append(rows, row)
		}
	}
	return h.rows(tablesSchema(command), rows...)
}

package flightsql

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
)

// These calls are for plain Flight clients, such as pyarrow's, which know nothing of Flight SQL.

// plainStatement reads a descriptor that holds the text of a statement, or the path of a table.
func plainStatement(d *flight.FlightDescriptor) (coordinator.Statement, error) {
	if d.Type == flight.DescriptorCMD {
		return sqlOf(string(d.Cmd)), nil
	} else if d.Type != flight.DescriptorPATH || len(d.Path) == 0 || len(d.Path) > 3 {
		return coordinator.Statement{}, fault.User.Errorf("the descriptor must be a Flight SQL command, the text of a query, or the path of a table: [[catalog,] schema,] name")
	}
	names := make([]string, len(d.Path))
	for i, name := range d.Path {
		names[i] = sqltext.Ident(name)
	}
	return sqlOf("FROM " + strings.Join(names, ".")), nil
}

// GetFlightInfo gives a plain descriptor one endpoint, since such programs often read only the first, and would lose rows.
func (s coordinatorService) GetFlightInfo(ctx context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	if isFlightSQL(d.Cmd) {
		return s.FlightServer.GetFlightInfo(ctx, d)
	}
	statement, err := plainStatement(d)
	if err != nil {
		return nil, err
	}
	return s.handlers.execute(ctx, d, coordinator.Request{Statement: statement, OneEndpoint: !hasHeader(ctx, "roost-endpoints", "all")})
}

// GetSchema takes every descriptor that GetFlightInfo does.
func (s coordinatorService) GetSchema(ctx context.Context, d *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	if isFlightSQL(d.Cmd) {
		return s.FlightServer.GetSchema(ctx, d)
	}
	statement, err := plainStatement(d)
	if err != nil {
		return nil, err
	}
	return s.handlers.schemaOf(ctx, coordinator.Request{Statement: statement})
}

// ListFlights lists the tables whose names are like the criteria, if there are any. It gives no endpoints, since to make one starts a query.
func (s coordinatorService) ListFlights(criteria *flight.Criteria, stream flight.FlightService_ListFlightsServer) error {
	h, ctx, matches := s.handlers, stream.Context(), like(nil)
	if len(criteria.Expression) > 0 {
		matches = like(new(string(criteria.Expression)))
	}
	places, err := h.schemasFor(ctx, everySchema{})
	if err != nil {
		return err
	}
	for _, place := range places {
		tables, err := h.coordinator.Tables(ctx, sessionOf(ctx), place, func(table coordinator.Listed) bool { return matches(table.Name) })
		if err != nil {
			return err
		}
		for _, table := range tables {
			if !matches(table.Name) {
				continue
			}
			err := stream.Send(&flight.FlightInfo{
				FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{place.Catalog, place.Schema, table.Name}},
				Schema:           flight.SerializeSchema(tableColumns(place, table), h.Alloc), TotalRecords: -1, TotalBytes: -1,
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// everySchema is a flightsql.GetDBSchemas with no filter.
type everySchema struct{}

func (everySchema) GetCatalog() *string               { return nil }
func (everySchema) GetDBSchemaFilterPattern() *string { return nil }

// ListActions lists those that can succeed. arrow-go's has savepoints, and lacks sessions.
func (s coordinatorService) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	actions := []*flight.ActionType{
		{Type: flightsql.CreatePreparedStatementActionType, Description: "Prepare a SQL statement"},
		{Type: flightsql.CreatePreparedSubstraitPlanActionType, Description: "Prepare a Substrait plan"},
		{Type: flightsql.ClosePreparedStatementActionType, Description: "Drop a prepared statement's parameters"},
		{Type: flight.CancelFlightInfoActionType, Description: "Stop a statement and end its streams"},
		{Type: flightsql.CancelQueryActionType, Description: "The older form of CancelFlightInfo"},
		{Type: flight.RenewFlightEndpointActionType, Description: "Put off the expiry of an endpoint"},
		{Type: flight.SetSessionOptionsActionType, Description: "Change the session's options"},
		{Type: flight.GetSessionOptionsActionType, Description: "Return the session's options"},
		{Type: flight.CloseSessionActionType, Description: "Roll back the session's transaction and reset its options"},
	}
	if s.handlers.Transactions {
		actions = append(actions,
			&flight.ActionType{Type: flightsql.BeginTransactionActionType, Description: "Begin a transaction"},
			&flight.ActionType{Type: flightsql.EndTransactionActionType, Description: "Commit a transaction or roll it back"})
	}
	for _, action := range actions {
		if err := stream.Send(action); err != nil {
			return err
		}
	}
	return nil
}

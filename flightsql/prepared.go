package flightsql

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

// A handle is a random id, the language and the statement's text, with spaces between. It needs no
// signature, as the text is checked at each use, and a client that leaks one
// costs nothing. Only bound parameters are kept, since older clients ignore the
// new handle that could carry them.
type handle struct {
	key string
	coordinator.Statement
}

func readHandle(ctx context.Context, encoded []byte) (handle, error) {
	parts := strings.SplitN(string(encoded), " ", 3)
	if len(parts) < 3 {
		return handle{}, fault.User.Errorf("this is not the handle of a prepared statement")
	}
	return handle{parts[0] + " " + sessionOf(ctx).User, coordinator.Statement{Text: parts[2], Substrait: parts[1] == languages[true]}}, nil
}

// languages are by Statement.Substrait.
var languages = map[bool]string{false: "sql", true: "substrait"}

func (h *handlers) CreatePreparedStatement(ctx context.Context, request flightsql.ActionCreatePreparedStatementRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return h.prepare(ctx, sqlOf(request.GetQuery()))
}

func (h *handlers) CreatePreparedSubstraitPlan(ctx context.Context, request flightsql.ActionCreatePreparedSubstraitPlanRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return h.prepare(ctx, planOf(request.GetPlan()))
}

func (h *handlers) prepare(ctx context.Context, statement coordinator.Statement) (flightsql.ActionCreatePreparedStatementResult, error) {
	prepared, err := h.coordinator.Prepare(ctx, sessionOf(ctx), statement)
	if err != nil {
		return flightsql.ActionCreatePreparedStatementResult{}, err
	}
	return flightsql.ActionCreatePreparedStatementResult{
		Handle:          []byte(rand.Text() + " " + languages[statement.Substrait] + " " + statement.Text),
		DatasetSchema:   prepared.Result,
		ParameterSchema: prepared.Parameters,
		IsUpdate:        new(false),
	}, nil
}

func (h *handlers) ClosePreparedStatement(ctx context.Context, request flightsql.ActionClosePreparedStatementRequest) error {
	statement, err := readHandle(ctx, request.GetPreparedStatementHandle())
	h.bound.Remove(statement.key)
	return err
}

func (h *handlers) DoPutPreparedStatementQuery(ctx context.Context, command flightsql.PreparedStatementQuery, reader flight.MessageReader, _ flight.MetadataWriter) ([]byte, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	h.bound.Remove(statement.key) // so that a failure cannot leave the last values in force
	values, bytes, err := readParameters(reader)
	if err != nil {
		return nil, err
	}
	h.bound.Put(statement.key, values, bytes)
	return command.GetPreparedStatementHandle(), nil
}

func (h *handlers) GetFlightInfoPreparedStatement(ctx context.Context, command flightsql.PreparedStatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	values, _ := h.bound.Get(statement.key)
	return h.execute(ctx, descriptor, coordinator.Request{Statement: statement.Statement, Values: values})
}

func (h *handlers) GetSchemaPreparedStatement(ctx context.Context, command flightsql.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	return h.schemaOf(ctx, statement.Statement)
}

func (h *handlers) DoPutPreparedStatementUpdate(ctx context.Context, command flightsql.PreparedStatementUpdate, reader flight.MessageReader) (int64, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return 0, err
	}
	values, _, err := readParameters(reader)
	if err != nil {
		return 0, err
	}
	return h.update(ctx, coordinator.Request{Statement: statement.Statement, Values: values})
}

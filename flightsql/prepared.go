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

// A handle is a random id, the language, the transaction and the statement's text, with spaces between. It needs no
// signature, as the text is checked at each use, and a client that leaks one
// costs nothing. Only bound parameters are kept, since older clients ignore the
// new handle that could carry them.
type handle struct {
	key, transaction string
	coordinator.Statement
}

func readHandle(ctx context.Context, encoded []byte) (handle, error) {
	parts := strings.SplitN(string(encoded), " ", 4)
	if len(parts) < 4 {
		return handle{}, fault.User.Errorf("this is not the handle of a prepared statement")
	}
	return handle{parts[0] + " " + sessionOf(ctx).User, parts[2], coordinator.Statement{Text: parts[3], Substrait: parts[1] == languages[true]}}, nil
}

// GetTransactionId makes a handle a transactional command.
func (h handle) GetTransactionId() []byte { return []byte(h.transaction) } //nolint:revive // the name is protobuf's

// languages are by Statement.Substrait.
var languages = map[bool]string{false: "sql", true: "substrait"}

func (h *handlers) CreatePreparedStatement(ctx context.Context, request flightsql.ActionCreatePreparedStatementRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return h.prepare(ctx, request, sqlOf(request.GetQuery()))
}

func (h *handlers) CreatePreparedSubstraitPlan(ctx context.Context, request flightsql.ActionCreatePreparedSubstraitPlanRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return h.prepare(ctx, request, planOf(request.GetPlan()))
}

func (h *handlers) prepare(ctx context.Context, request transactional, statement coordinator.Statement) (flightsql.ActionCreatePreparedStatementResult, error) {
	prepared, err := h.coordinator.Prepare(ctx, sessionOf(within(ctx, request)), statement)
	if err != nil {
		return flightsql.ActionCreatePreparedStatementResult{}, err
	}
	return flightsql.ActionCreatePreparedStatementResult{
		Handle:          []byte(rand.Text() + " " + languages[statement.Substrait] + " " + strings.ReplaceAll(string(request.GetTransactionId()), " ", "_") + " " + statement.Text),
		DatasetSchema:   prepared.Result,
		ParameterSchema: prepared.Parameters,
		IsUpdate:        &prepared.Update,
	}, nil
}

func (h *handlers) ClosePreparedStatement(ctx context.Context, request flightsql.ActionClosePreparedStatementRequest) error {
	statement, err := readHandle(ctx, request.GetPreparedStatementHandle())
	h.bound.remove(statement.key)
	return err
}

func (h *handlers) DoPutPreparedStatementQuery(ctx context.Context, command flightsql.PreparedStatementQuery, reader flight.MessageReader, _ flight.MetadataWriter) ([]byte, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	h.bound.remove(statement.key) // so that a failure cannot leave the last values in force
	batch, err := readBatch(reader)
	if err != nil {
		return nil, err
	} else if batch != nil {
		h.bound.put(statement.key, batch)
	}
	return command.GetPreparedStatementHandle(), nil
}

// boundRequest returns a prepared statement with the parameters that it was last given, and the context of its transaction.
func (h *handlers) boundRequest(ctx context.Context, command flightsql.PreparedStatementQuery) (context.Context, coordinator.Request, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return nil, coordinator.Request{}, err
	}
	request, err := withParameters(coordinator.Request{Statement: statement.Statement}, h.bound.get(statement.key))
	return within(ctx, statement), request, err
}

func (h *handlers) GetFlightInfoPreparedStatement(ctx context.Context, command flightsql.PreparedStatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	ctx, request, err := h.boundRequest(ctx, command)
	if err != nil {
		return nil, err
	}
	return h.execute(ctx, descriptor, request)
}

func (h *handlers) GetSchemaPreparedStatement(ctx context.Context, command flightsql.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	ctx, request, err := h.boundRequest(ctx, command)
	if err != nil {
		return nil, err
	}
	return h.schemaOf(ctx, request)
}

func (h *handlers) DoPutPreparedStatementUpdate(ctx context.Context, command flightsql.PreparedStatementUpdate, reader flight.MessageReader) (int64, error) {
	statement, err := readHandle(ctx, command.GetPreparedStatementHandle())
	if err != nil {
		return 0, err
	}
	batch, err := readBatch(reader)
	if err != nil {
		return 0, err
	}
	request, err := withParameters(coordinator.Request{Statement: statement.Statement}, batch)
	if err != nil {
		return 0, err
	}
	return h.update(within(ctx, statement), request)
}

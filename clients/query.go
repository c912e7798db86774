package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// A Request is a statement, and how to run it.
type Request struct {
	SQL string
	// Plan is a Substrait plan, binary or JSON, to run in place of SQL.
	Plan []byte
	// Parameters are what database/sql takes, sql.Named included, a time.Duration, or any Arrow scalar.
	Parameters []any
	// NoCache makes both the server and this client neither reuse nor keep a result.
	NoCache bool
	// Progress, if set, is told a fraction a few times a second, until the rows are ready and Run returns.
	Progress func(float64)
}

// Query runs a statement. The caller must release the result.
func (c *Client) Query(ctx context.Context, sql string, parameters ...any) (*Result, error) {
	return c.Run(ctx, Request{SQL: sql, Parameters: parameters})
}

// Exec runs a statement to its end, and returns how many rows it changed.
func (c *Client) Exec(ctx context.Context, sql string, parameters ...any) (int64, error) {
	result, err := c.Query(ctx, sql, parameters...)
	if err != nil {
		return 0, err
	}
	return max(result.Changed, 0), result.Discard()
}

// Run is Query with more choices. Ending ctx cancels the statement, and the reading of its result.
func (c *Client) Run(ctx context.Context, request Request) (*Result, error) {
	parameters, err := parameterRow(request.Parameters)
	if err != nil {
		return nil, err
	}
	key, err := keyOf(request, parameters)
	if err != nil {
		return nil, err
	}
	known := c.kept.get(key)
	if request.NoCache {
		ctx = metadata.AppendToOutgoingContext(ctx, "cache-control", "no-cache")
	} else if known != nil {
		ctx = metadata.AppendToOutgoingContext(ctx, "if-none-match", known.etag)
	}
	info, err := c.start(ctx, request, parameters)
	if err != nil {
		return nil, plain(err)
	}
	about, err := aboutOf(info)
	switch {
	case err != nil:
		return nil, err
	case about.NotModified && (known == nil || known.etag != about.ETag):
		return nil, errors.New("the server sent no rows, for an etag that this client does not hold")
	case about.NotModified:
		return newResult(ctx, about, known.schema, known.replay), nil
	}
	schema, err := flight.DeserializeSchema(info.Schema, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	if about.Cache == bypass && schema.NumFields() == 1 && schema.Field(0).Name == "Count" {
		about.Changed = info.TotalRecords
	}
	batches := c.endpoints(info)
	if about.Cache != bypass && about.ETag != "" {
		batches = c.kept.keeping(key, newKeptResult(about.ETag, schema), batches)
	}
	return newResult(ctx, about, schema, batches), nil
}

func aboutOf(info *flight.FlightInfo) (About, error) {
	about := About{Changed: -1}
	if len(info.AppMetadata) > 0 {
		if err := json.Unmarshal(info.AppMetadata, &about); err != nil {
			return about, fmt.Errorf("reading the result's metadata: %w", err)
		}
	}
	return about, nil
}

func (c *Client) start(ctx context.Context, request Request, parameters arrow.RecordBatch) (*flight.FlightInfo, error) {
	var command proto.Message = &protocol.CommandStatementQuery{Query: request.SQL}
	if parameters != nil {
		prepared, err := c.prepare(ctx, request)
		if err != nil {
			return nil, err
		}
		defer farewell(ctx, func(ctx context.Context) error { return prepared.Close(ctx) })
		prepared.SetParameters(parameters)
		if err := prepared.ExecutePut(ctx); err != nil {
			return nil, err
		}
		command = &protocol.CommandPreparedStatementQuery{PreparedStatementHandle: prepared.Handle()}
	} else if request.Plan != nil {
		command = &protocol.CommandStatementSubstraitPlan{Plan: &protocol.SubstraitPlan{Plan: request.Plan}}
	}
	packed, err := anypb.New(command)
	if err != nil {
		return nil, err
	}
	descriptor := &flight.FlightDescriptor{Type: flight.DescriptorCMD}
	if descriptor.Cmd, err = proto.Marshal(packed); err != nil {
		return nil, err
	} else if request.Progress != nil {
		return c.poll(ctx, descriptor, request.Progress)
	}
	return c.coordinator.Client.GetFlightInfo(ctx, descriptor)
}

func (c *Client) prepare(ctx context.Context, request Request) (*flightsql.PreparedStatement, error) {
	if request.Plan != nil {
		return c.coordinator.PrepareSubstrait(ctx, flightsql.SubstraitPlan{Plan: request.Plan})
	}
	return c.coordinator.Prepare(ctx, request.SQL)
}

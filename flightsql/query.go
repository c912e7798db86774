package flightsql

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/coordinator"
)

// appMetadata is the JSON in FlightInfo.app_metadata.
type appMetadata struct {
	QueryID     string `json:"query_id"`
	ETag        string `json:"etag"`
	NotModified bool   `json:"not_modified"`
	// Cache is "hit", "miss" or "bypass".
	Cache string `json:"cache"`
}

func sqlOf(text string) coordinator.Statement { return coordinator.Statement{Text: text} }

// planOf leaves out the version, which drivers send empty unless told one.
func planOf(plan flightsql.SubstraitPlan) coordinator.Statement {
	return coordinator.Statement{Text: string(plan.Plan), Substrait: true}
}

// maxADBCLocations is how many connections ADBC keeps. For one more it closes the oldest, even under an open stream.
const maxADBCLocations = 20

func (h *handlers) execute(ctx context.Context, descriptor *flight.FlightDescriptor, request coordinator.Request) (*flight.FlightInfo, error) {
	for _, etag := range listHeader(ctx, "if-none-match") {
		request.KnownETags = append(request.KnownETags, strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)) // as HTTP writes them
	}
	result, err := h.run(ctx, request)
	if err != nil {
		return nil, err
	} else if result.Update {
		return h.counted(ctx, descriptor, result.Count)
	}
	about := appMetadata{QueryID: result.QueryID, ETag: result.ETag, NotModified: result.NotModified, Cache: "miss"}
	if hasHeader(ctx, "cache-control", "no-cache") {
		about.Cache = "bypass"
	} else if result.Reused {
		about.Cache = "hit"
	}
	// ADBC needs the schema to read several endpoints, and takes 0 records literally.
	info := &flight.FlightInfo{FlightDescriptor: descriptor, Schema: result.Schema, Ordered: result.Ordered, TotalRecords: -1, TotalBytes: -1}
	if info.AppMetadata, err = json.Marshal(about); err != nil {
		return nil, err
	}
	var relayed []string
	if isADBC(ctx) && !hasHeader(ctx, "roost-endpoints", "all") {
		relayed = h.coordinator.LaterWorkers(maxADBCLocations)
	}
	for _, endpoint := range result.Endpoints {
		e, err := h.endpointFor(ctx, ticket{Worker: endpoint.WorkerID, Task: endpoint.TaskID})
		if err != nil {
			return nil, err
		}
		if endpoint.Location != "" && !h.Proxy && !slices.Contains(relayed, endpoint.WorkerID) {
			e.Location = []*flight.Location{{Uri: endpoint.Location}, {Uri: flight.LocationReuseConnection}}
		}
		info.Endpoint = append(info.Endpoint, e)
	}
	return info, nil
}

func (h *handlers) schemaOf(ctx context.Context, request coordinator.Request) (*flight.SchemaResult, error) {
	request.Session = sessionOf(ctx)
	schema, err := h.coordinator.ResultSchema(ctx, request)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(schema, h.Alloc)}, nil
}

func (h *handlers) GetFlightInfoStatement(ctx context.Context, command flightsql.StatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.execute(within(ctx, command), descriptor, coordinator.Request{Statement: sqlOf(command.GetQuery())})
}

func (h *handlers) GetSchemaStatement(ctx context.Context, command flightsql.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return h.schemaOf(within(ctx, command), coordinator.Request{Statement: sqlOf(command.GetQuery())})
}

func (h *handlers) DoPutCommandStatementUpdate(ctx context.Context, command flightsql.StatementUpdate) (int64, error) {
	return h.update(within(ctx, command), coordinator.Request{Statement: sqlOf(command.GetQuery())})
}

func (h *handlers) GetFlightInfoSubstraitPlan(ctx context.Context, command flightsql.StatementSubstraitPlan, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.execute(within(ctx, command), descriptor, coordinator.Request{Statement: planOf(command.GetPlan())})
}

func (h *handlers) GetSchemaSubstraitPlan(ctx context.Context, command flightsql.StatementSubstraitPlan, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return h.schemaOf(within(ctx, command), coordinator.Request{Statement: planOf(command.GetPlan())})
}

func (h *handlers) DoPutCommandSubstraitPlan(ctx context.Context, command flightsql.StatementSubstraitPlan) (int64, error) {
	return h.update(within(ctx, command), coordinator.Request{Statement: planOf(command.GetPlan())})
}

package flightsql

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// update never returns -1, which would make JDBC run the statement again.
func (h *handlers) update(ctx context.Context, request coordinator.Request) (int64, error) {
	request.ForEffect = true
	result, err := h.run(ctx, request)
	if err != nil {
		return 0, err
	}
	return result.Count, nil
}

func countSchema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "Count", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
}

// counted answers a change that was sent as a query, and has been made. Its ticket holds
// the one row, so reading that can neither fail nor repeat anything.
func (h *handlers) counted(ctx context.Context, descriptor *flight.FlightDescriptor, count int64) (*flight.FlightInfo, error) {
	endpoint, err := h.endpointFor(ctx, ticket{Count: &count})
	if err != nil {
		return nil, err
	}
	about, err := json.Marshal(appMetadata{QueryID: rand.Text(), ETag: rand.Text(), Cache: "bypass"})
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, Schema: flight.SerializeSchema(countSchema(), h.Alloc), AppMetadata: about,
		Endpoint:     []*flight.FlightEndpoint{endpoint},
		TotalRecords: count, // Python's rowcount
		TotalBytes:   -1,
	}, err
}

func sendCount(count int64, send func(*wire.Frame) error) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, countSchema())
	defer builder.Release()
	builder.Field(0).(*array.Int64Builder).Append(count)
	batch := builder.NewRecordBatch()
	defer batch.Release()
	return wire.Encode(func(add func(arrow.RecordBatch) error) error { return add(batch) }, send)
}

func (h *handlers) DoPutCommandStatementIngest(ctx context.Context, command flightsql.StatementIngest, reader flight.MessageReader) (int64, error) {
	// Go's drivers lose an error that comes while they write their dictionaries, so a refusal waits for the first batch.
	var asked atomic.Bool
	defer func() {
		if !asked.Load() {
			_, _ = nextBatch(reader, maxRefusalDelay)
		}
	}()
	next := func() (arrow.RecordBatch, error) {
		asked.Store(true)
		return nextBatch(reader, maxIngestPause)
	}
	definition := command.GetTableDefinitionOptions()
	missing, present := definition.GetIfNotExist(), definition.GetIfExists()
	switch {
	case command.GetTemporary():
		return 0, fault.Unsupported.Errorf("there are no temporary tables; ingest into an ordinary one, and drop it afterwards")
	case len(command.GetOptions()) > 0:
		return 0, fault.User.Errorf("bulk ingest takes no options of the server's own")
	case missing == flightsql.TableDefinitionOptionsTableNotExistOptionUnspecified && present == flightsql.TableDefinitionOptionsTableExistsOptionUnspecified:
		return 0, fault.User.Errorf("the ingest must say what to do if the table exists, and if it does not")
	}
	return h.coordinator.Ingest(ctx, coordinator.Ingest{
		Session: sessionOf(within(ctx, command)), Catalog: command.GetCatalog(), Schema: command.GetSchema(), Table: command.GetTable(),
		Creates:  missing == flightsql.TableDefinitionOptionsTableNotExistOptionCreate,
		Replaces: present == flightsql.TableDefinitionOptionsTableExistsOptionReplace,
		Fails:    present != flightsql.TableDefinitionOptionsTableExistsOptionReplace && present != flightsql.TableDefinitionOptionsTableExistsOptionAppend,
		Rows:     coordinator.Rows{Schema: reader.Schema(), Next: next},
	})
}

// maxIngestPause ends a stream that its client has left open, as Go's drivers do when their source fails.
const maxIngestPause = time.Hour

const maxRefusalDelay = 5 * time.Second

func nextBatch(reader flight.MessageReader, patience time.Duration) (arrow.RecordBatch, error) {
	more := make(chan bool, 1)
	reader.Retain()
	go func() { // it ends with the call, at the latest
		defer reader.Release()
		more <- reader.Next()
	}()
	select {
	case found := <-more:
		if found {
			reader.RecordBatch().Retain() // and left to the garbage collector
			return reader.RecordBatch(), nil
		} else if err := reader.Err(); err != nil {
			return nil, fault.User.Errorf("reading the rows: %s", err.Error()) // a stream that is cut short may wrap io.EOF
		}
		return nil, io.EOF
	case <-time.After(patience):
		return nil, fault.Timeout.Errorf("no rows came for %v", patience)
	}
}

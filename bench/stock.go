//go:build duckdb_arrow

package main

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
)

// stock is the least Flight SQL server that arrow-go and duckdb-go make. Its
// ticket is the SQL, so it neither parses nor binds before DoGet. It serves one
// query at a time.
type stock struct {
	flightsql.BaseServer
	duckdb *embedded
}

func serveStock(lake string) error {
	duckdb, err := openEmbedded(context.Background(), lake)
	if err != nil {
		return err
	}
	server := flight.NewServerWithMiddleware(nil)
	server.RegisterFlightService(flightsql.NewFlightServer(&stock{duckdb: duckdb}))
	if err := server.Init("127.0.0.1:0"); err != nil {
		return err
	}
	fmt.Printf("ready grpc://%s\n", server.Addr())
	return server.Serve()
}

func (s *stock) GetFlightInfoStatement(_ context.Context, command flightsql.StatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	ticket, err := flightsql.CreateStatementQueryTicket([]byte(command.GetQuery()))
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}},
	}, err
}

func (s *stock) DoGetStatement(ctx context.Context, ticket flightsql.StatementQueryTicket) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	reader, err := s.duckdb.arrow.QueryContext(ctx, string(ticket.GetStatementHandle()))
	if err != nil {
		return nil, nil, err
	}
	schema, chunks := reader.Schema(), make(chan flight.StreamChunk)
	go flight.StreamChunksFromReader(ctx, reader, chunks)
	return schema, chunks, nil
}

// Arrow15 reads a result with Arrow's Go module of version 15, and prints its rows. It is a module
// of its own because that version and Roost's register the same protobuf names.
//
//	arrow15 flight|flightsql HOST:PORT CA_FILE SQL
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow/go/v15/arrow/flight"
	"github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: arrow15 flight|flightsql HOST:PORT CA_FILE SQL")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(protocol, address, authority, sql string) error {
	secure, err := credentials.NewClientTLSFromFile(authority, "")
	if err != nil {
		return err
	}
	dial := func(address string) (flight.Client, error) {
		return flight.NewClientWithMiddleware(address, nil, nil, grpc.WithTransportCredentials(secure))
	}
	coordinator, err := dial(address)
	if err != nil {
		return err
	}
	defer coordinator.Close()
	ctx, err := coordinator.AuthenticateBasicToken(context.Background(), os.Getenv("ROOST_USER"), os.Getenv("ROOST_PASSWORD"))
	if err != nil {
		return err
	}
	var info *flight.FlightInfo
	if protocol == "flightsql" {
		info, err = (&flightsql.Client{Client: coordinator, Alloc: memory.DefaultAllocator}).Execute(ctx, sql)
	} else {
		info, err = coordinator.GetFlightInfo(ctx, &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(sql)})
	}
	if err != nil {
		return err
	}
	for _, endpoint := range info.Endpoint {
		holder := coordinator
		if len(endpoint.Location) > 0 {
			if holder, err = dial(strings.TrimPrefix(endpoint.Location[0].Uri, "grpc+tls://")); err != nil {
				return err
			}
			defer holder.Close()
		}
		if err := printRows(ctx, holder, endpoint.Ticket); err != nil {
			return err
		}
	}
	return nil
}

func printRows(ctx context.Context, holder flight.Client, ticket *flight.Ticket) error {
	stream, err := holder.DoGet(ctx, ticket)
	if err != nil {
		return err
	}
	reader, err := flight.NewRecordReader(stream)
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		for i := 0; i < int(reader.Record().NumRows()); i++ {
			var cells []string
			for _, column := range reader.Record().Columns() {
				cells = append(cells, column.ValueStr(i))
			}
			fmt.Println(strings.Join(cells, ","))
		}
	}
	return reader.Err()
}

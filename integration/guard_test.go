package integration

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/clusterpb"
)

func methodsOf(service grpc.ServiceDesc) (methods []string) {
	for _, method := range service.Methods {
		methods = append(methods, "/"+service.ServiceName+"/"+method.MethodName)
	}
	for _, stream := range service.Streams {
		methods = append(methods, "/"+service.ServiceName+"/"+stream.StreamName)
	}
	return methods
}

// call sends one message to a method of any kind, and returns the bytes of the first reply.
func call(ctx context.Context, connection *grpc.ClientConn, method string, request proto.Message) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return "", err
	}
	_, _ = stream.SendMsg(request), stream.CloseSend() // receiving tells why either failed
	reply := &emptypb.Empty{}
	if err := stream.RecvMsg(reply); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return string(reply.ProtoReflect().GetUnknown()), nil
}

func TestEveryCallIsGuarded(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("private", 4, 10)
	c := startCluster(t, l, 2, append(administrator, "ROOST_TRANSACTIONS=true")...)
	c.newUser("bob")
	c.newUser("eve")
	c.administrator().exec("GRANT ALL ON SCHEMA main TO bob; CREATE TABLE owned (x INT)")
	plain := dial(t, c.coordinator.Location)
	bob, eve := must(plain.Client.AuthenticateBasicToken(t.Context(), "bob", passwordOf("bob"))), must(plain.Client.AuthenticateBasicToken(t.Context(), "eve", passwordOf("eve")))
	clusterSecret := strings.TrimPrefix(secret, "ROOST_CLUSTER_SECRET=")
	signer := auth.NewSigner(clusterSecret, "token", auth.Administrator{User: "ada", Password: password}.Salt(clusterSecret))
	must(plain.Execute(bearing(t, must(signer.Sign(auth.Claims("ada", time.Hour)))), "SELECT 1"))
	expired := bearing(t, must(signer.Sign(auth.Claims("ada", -time.Second))))

	// Each request is for something of bob's.
	packed := func(m proto.Message) []byte { return must(proto.Marshal(must(anypb.New(m)))) }
	command := func(m proto.Message) *flight.FlightDescriptor {
		return &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: packed(m)}
	}
	put := func(m proto.Message) proto.Message { return &flight.FlightData{FlightDescriptor: command(m)} }
	const query = "FROM private"
	info := must(plain.Execute(bob, query))
	endpoint := info.Endpoint[0]
	handle, transaction := must(plain.Prepare(bob, query)).Handle(), must(plain.BeginTransaction(bob)).ID()
	polled := must(plain.ExecutePoll(bob, "SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 1", nil))
	queries := []proto.Message{
		command(&pb.CommandStatementQuery{Query: query}), command(&pb.CommandPreparedStatementQuery{PreparedStatementHandle: handle}),
		command(&pb.CommandStatementQuery{Query: "SELECT 1", TransactionId: transaction}), &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(query)},
	}
	const service = "/arrow.flight.protocol.FlightService/"
	requests := map[string][]proto.Message{
		service + "GetFlightInfo": queries, service + "GetSchema": queries, service + "PollFlightInfo": append(slices.Clone(queries), polled.FlightDescriptor),
		service + "DoGet":      {endpoint.Ticket},
		service + "DoExchange": {&flight.FlightData{}},
		service + "DoPut":      {put(&pb.CommandStatementUpdate{Query: "DELETE FROM owned"}), put(&pb.CommandStatementUpdate{Query: "DROP TABLE owned", TransactionId: transaction})},
		service + "DoAction": {
			&flight.Action{Type: flightsql.CreatePreparedStatementActionType, Body: packed(&pb.ActionCreatePreparedStatementRequest{Query: query})},
			&flight.Action{Type: flightsql.EndTransactionActionType, Body: packed(&pb.ActionEndTransactionRequest{TransactionId: transaction, Action: flightsql.EndTransactionCommit})},
			&flight.Action{Type: flight.CancelFlightInfoActionType, Body: must(proto.Marshal(&flight.CancelFlightInfoRequest{Info: info}))},
			&flight.Action{Type: flight.CancelFlightInfoActionType, Body: must(proto.Marshal(&flight.CancelFlightInfoRequest{Info: polled.Info}))},
			&flight.Action{Type: flight.RenewFlightEndpointActionType, Body: must(proto.Marshal(&flight.RenewFlightEndpointRequest{Endpoint: endpoint}))},
		},
		service + "ListFlights": {&flight.Criteria{}}, service + "ListActions": {&flight.Empty{}},
	}
	// These are about nothing of bob's, so eve may call them.
	lists := []string{service + "ListFlights", service + "ListActions"}
	if covered := slices.Sorted(maps.Keys(requests)); !slices.Equal(covered, slices.DeleteFunc(slices.Sorted(slices.Values(methodsOf(pb.FlightService_ServiceDesc))), func(m string) bool { return m == service+"Handshake" })) {
		t.Fatalf("Flight has other calls than the handshake and %v", covered)
	}

	for address, own := range map[string]grpc.ServiceDesc{c.coordinator.Address(): clusterpb.Coordinator_ServiceDesc, strings.TrimPrefix(endpoint.Location[0].Uri, "grpc://"): clusterpb.Worker_ServiceDesc} {
		connection := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer connection.Close()
		all := maps.Clone(requests)
		for _, method := range methodsOf(own) {
			all[method] = []proto.Message{&emptypb.Empty{}}
		}
		for method, messages := range all {
			for _, request := range messages {
				for who, ctx := range map[string]context.Context{"no token": t.Context(), "an expired token": expired, "a ticket for a token": bearing(t, string(endpoint.Ticket.Ticket))} {
					if _, err := call(ctx, connection, method, request); status.Code(err) != codes.Unauthenticated {
						t.Errorf("%s %s with %s: %v", own.ServiceName, method, who, err)
					}
				}
				reply, err := call(eve, connection, method, request)
				if slices.Contains(lists, method) && (strings.Contains(reply, "private") || strings.Contains(reply, "owned")) || !slices.Contains(lists, method) && err == nil {
					t.Errorf("%s %s gave another user %q for %v", own.ServiceName, method, reply, request)
				}
			}
		}

		// Not even the administrator's token opens the calls between nodes.
		token := must(signer.Sign(auth.Claims("ada", time.Hour)))
		for _, method := range append(methodsOf(own), service+"DoExchange") {
			if _, err := call(metadata.AppendToOutgoingContext(bearing(t, token), "roost-node", token), connection, method, &emptypb.Empty{}); status.Code(err) != codes.Unauthenticated {
				t.Errorf("%s with the administrator's token: %v", method, err)
			}
		}
		if health, err := healthpb.NewHealthClient(connection).Check(expired, &healthpb.HealthCheckRequest{}); health.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("the health of %s is %v, %v", own.ServiceName, health, err)
		}
		must(dial(t, address).Client.AuthenticateBasicToken(expired, "eve", passwordOf("eve")))
	}

	// All of it is still there for bob.
	must(fetch(bob, dial(t, endpoint.Location[0].Uri), endpoint.Ticket))
	must(plain.ExecutePoll(bob, "", polled.FlightDescriptor))
	for _, request := range queries {
		must(plain.Client.GetFlightInfo(bob, request.(*flight.FlightDescriptor)))
	}
}

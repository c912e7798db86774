package flightsql

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coordinator"
)

type reply struct {
	grpc.ServerTransportStream
	headers metadata.MD
}

func (r *reply) SetHeader(headers metadata.MD) error {
	r.headers = metadata.Join(r.headers, headers)
	return nil
}

func TestTokensAndTicketsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &Gate{
			Secret:   "secret",
			Settings: func() *clusterpb.Settings { return &clusterpb.Settings{PasswordRequired: true} },
			LogIn: func(_ context.Context, request *clusterpb.LogInRequest) (*clusterpb.Identity, error) {
				return &clusterpb.Identity{User: request.User}, nil
			},
		}
		call := func(authorization string) (ctx context.Context, issued string, err error) {
			r := &reply{}
			ctx = metadata.NewIncomingContext(grpc.NewContextWithServerTransportStream(t.Context(), r), metadata.Pairs("authorization", authorization))
			ctx, err = gate.Admit(ctx, "/DoGet")
			return ctx, strings.Join(r.headers.Get("authorization"), ""), err
		}
		want := func(err error, part string) {
			t.Helper()
			if (err == nil) != (part == "") || err != nil && !strings.Contains(err.Error(), part) {
				t.Fatalf("got error %v, want %q", err, part)
			}
		}

		ctx, first, err := call("Basic YWRhOnB3")
		want(err, "")
		ticket, err := gate.writeTicket(ctx, ticket{Worker: "w", Task: "t"})
		want(err, "")
		_, err = gate.readTicket(context.WithValue(ctx, sessionKey{}, coordinator.Session{Login: coordinator.Login{User: "eve"}}), ticket)
		want(err, "another user's")
		time.Sleep(cluster.TicketLifetime - time.Second)
		_, err = gate.readTicket(ctx, ticket)
		want(err, "")
		time.Sleep(2 * time.Second)
		_, err = gate.readTicket(ctx, ticket)
		want(err, "ticket has expired")

		time.Sleep(tokenLifetime / 2)
		_, renewed, err := call(first)
		want(err, "")
		time.Sleep(tokenLifetime / 2)
		_, _, err = call(first)
		want(err, "token has expired")
		_, _, err = call(renewed)
		want(err, "")
	})
}

package flightsql

import (
	"context"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

// ticketLifetime is how long a client has to begin reading an endpoint.
const ticketLifetime = time.Hour

// A ticket names one task's result. It is tied to its user but not to a session,
// since ADBC may read a partition from another process.
type ticket struct {
	jwt.RegisteredClaims
	Worker string `json:"worker"`
	Task   string `json:"task"`
}

func (g *Gate) ticketSigner() auth.Signer { return auth.NewSigner(g.Secret, "ticket", nil) }

func (g *Gate) writeTicket(ctx context.Context, endpoint coordinator.Endpoint) ([]byte, error) {
	signed, err := g.ticketSigner().Sign(ticket{auth.Claims(sessionOf(ctx).User, ticketLifetime), endpoint.WorkerID, endpoint.TaskID})
	return []byte(signed), err
}

func (g *Gate) readTicket(ctx context.Context, signed []byte) (ticket, error) {
	var t ticket
	if err := g.ticketSigner().Verify(string(signed), &t); err != nil {
		return t, fault.User.Errorf("%w; get one from GetFlightInfo", err)
	}
	if g.Settings().PasswordRequired && t.Subject != sessionOf(ctx).User {
		return t, fault.Unauthenticated.Errorf("the ticket is another user's")
	}
	return t, nil
}

package flightsql

import (
	"context"

	"github.com/golang-jwt/jwt/v5"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/fault"
)

// A ticket names one task's result. It is tied to its user but not to a session,
// since ADBC may read a partition from another process.
type ticket struct {
	jwt.RegisteredClaims
	Worker string `json:"worker"`
	Task   string `json:"task"`
	// Count, if set, is itself the result: that of a statement that changed things.
	Count *int64 `json:"count,omitempty"`
}

func (g *Gate) ticketSigner() auth.Signer { return auth.NewSigner(g.Secret, "ticket", nil) }

func (g *Gate) writeTicket(ctx context.Context, t ticket) ([]byte, error) {
	t.RegisteredClaims = auth.Claims(sessionOf(ctx).User, cluster.TicketLifetime)
	signed, err := g.ticketSigner().Sign(t)
	return []byte(signed), err
}

func (g *Gate) readTicket(ctx context.Context, signed []byte) (ticket, error) {
	var t ticket
	if err := g.ticketSigner().Verify(string(signed), &t); err != nil {
		return t, fault.User.Errorf("%w; get one from GetFlightInfo", err)
	}
	if g.Settings().PasswordRequired && t.Subject != sessionOf(ctx).User {
		return t, fault.Denied.Errorf("the ticket is another user's")
	}
	return t, nil
}

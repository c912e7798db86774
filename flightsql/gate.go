package flightsql

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

const (
	// tokenLifetime is long because JDBC never logs in again. ADBC takes the new
	// token that it is sent when half of this has passed.
	tokenLifetime = 7 * 24 * time.Hour
	// anonymous is the user of a cluster without passwords, if the client names none.
	anonymous = "roost"
)

// A Gate decides who a client is. It keeps no state: any node of the cluster
// accepts the tokens and tickets that another issued.
type Gate struct {
	// Secret is the cluster secret.
	Secret string
	// Settings returns the coordinator's, or nil while they are not known.
	Settings func() *clusterpb.Settings
	// LogIn checks credentials other than a token of ours.
	LogIn func(context.Context, *clusterpb.LogInRequest) (*clusterpb.Identity, error)
	// Resume, if set, checks that a session's user is still one, and brings its options up to date.
	// A worker has none: all that it gives is what a ticket names.
	Resume func(context.Context, coordinator.Session) (coordinator.Session, error)
}

type token struct {
	jwt.RegisteredClaims
	Stamp   string              `json:"stamp,omitempty"`
	Until   int64               `json:"until,omitempty"`
	Session coordinator.Session `json:"session"`
}

type sessionKey struct{}

func sessionOf(ctx context.Context) coordinator.Session {
	session, _ := ctx.Value(sessionKey{}).(coordinator.Session)
	return session
}

// Admit checks a client's call, and returns the context for its handler. Other
// credentials are answered with a token, on the handshake or any other call.
func (g *Gate) Admit(ctx context.Context, method string) (context.Context, error) {
	if g.Settings() == nil {
		return nil, fault.Unavailable.Errorf("this worker has not joined its coordinator yet")
	}
	session, issue, err := g.identify(ctx)
	if err == nil {
		err = readCookie(ctx, &session)
	}
	carried := session.Version
	if err == nil && g.Resume != nil {
		session, err = g.Resume(ctx, session)
	}
	if err != nil {
		return nil, err
	}
	session.Client = clientOf(ctx)
	switch {
	// The session gets its id at once, since Go's drivers miss the headers of the update that may hold a BEGIN.
	case strings.HasSuffix(method, "/Handshake"), session.ID == "" && (strings.HasSuffix(method, "FlightInfo") || strings.HasSuffix(method, "/DoAction")):
		err = g.sendNewSession(ctx, session)
	case session.Version != carried:
		err = g.sendSession(ctx, session)
	case issue:
		err = g.sendToken(ctx, session)
	}
	if err != nil {
		return nil, err
	}
	return context.WithValue(ctx, sessionKey{}, session), nil
}

// identify also reports whether the client should be sent a new token.
func (g *Gate) identify(ctx context.Context) (session coordinator.Session, issue bool, err error) {
	var own token
	var request *clusterpb.LogInRequest
	var expired error
	// A driver that fetches its own JWTs sends ours beside them.
	for _, value := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		switch scheme, credential, _ := strings.Cut(value, " "); strings.ToLower(scheme) {
		case "basic":
			// ADBC leaves the padding out.
			decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(credential, "="))
			user, password, _ := strings.Cut(strings.ToValidUTF8(string(decoded), "\x00"), ":")
			request = &clusterpb.LogInRequest{User: user, Password: password}
		case "bearer":
			var t token
			if err := g.tokenSigner().Verify(credential, &t); err == nil || errors.Is(err, auth.ErrExpired) {
				own, expired = t, err
			} else {
				request = &clusterpb.LogInRequest{Token: strings.ToValidUTF8(credential, "\x00")}
			}
		}
	}
	session = own.Session
	session.Login = coordinator.Login{User: own.Subject, Stamp: own.Stamp, Until: own.Until}
	if request == nil && own.Subject != "" {
		// Even an open cluster refuses one that has expired: its options must not silently go back to their defaults.
		return session, own.Until == 0 && time.Until(own.ExpiresAt.Time) < tokenLifetime/2, expired
	}
	login, err := g.logIn(ctx, request)
	if login.User != own.Subject {
		session = coordinator.Session{}
	}
	session.Login = login
	return session, request.GetToken() == "" && request != nil || g.Settings().PasswordRequired, err
}

// logIn goes by the client's certificate if request is nil.
func (g *Gate) logIn(ctx context.Context, request *clusterpb.LogInRequest) (coordinator.Login, error) {
	if !g.Settings().PasswordRequired {
		return coordinator.Login{User: cmp.Or(request.GetUser(), anonymous)}, nil
	}
	if name, certified := auth.Certified(ctx); request == nil && certified {
		request = &clusterpb.LogInRequest{User: name, Certified: true}
	} else if request == nil {
		return coordinator.Login{}, fault.Unauthenticated.Errorf("this cluster needs a user and password")
	}
	if caller, ok := peer.FromContext(ctx); ok {
		request.Address = caller.Addr.String()
	}
	identity, err := g.LogIn(ctx, request)
	return coordinator.Login{User: identity.GetUser(), Stamp: identity.GetStamp(), Until: identity.GetUntilUnixSeconds()}, err
}

func (g *Gate) tokenSigner() auth.Signer {
	return auth.NewSigner(g.Secret, "token", g.Settings().TokenSalt)
}

// sendToken uses a header, not a trailer as arrow-go does, which Java can miss.
func (g *Gate) sendToken(ctx context.Context, session coordinator.Session) error {
	lifetime := tokenLifetime
	if session.Until != 0 {
		lifetime = min(lifetime, time.Until(time.Unix(session.Until, 0)))
	}
	signed, err := g.tokenSigner().Sign(token{auth.Claims(session.User, lifetime), session.Stamp, session.Until, session})
	if err != nil {
		return err
	}
	return grpc.SetHeader(ctx, metadata.Pairs("authorization", "Bearer "+signed))
}

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// listHeader returns the items of a comma-separated header.
func listHeader(ctx context.Context, name string) (items []string) {
	for _, line := range metadata.ValueFromIncomingContext(ctx, name) {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

func hasHeader(ctx context.Context, name, value string) bool {
	return slices.ContainsFunc(listHeader(ctx, name), func(item string) bool { return strings.EqualFold(item, value) })
}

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
	// LogIn checks a password.
	LogIn func(ctx context.Context, user, password string) error
}

type token struct {
	jwt.RegisteredClaims
	Session coordinator.Session `json:"session"`
}

type sessionKey struct{}

func sessionOf(ctx context.Context) coordinator.Session {
	session, _ := ctx.Value(sessionKey{}).(coordinator.Session)
	return session
}

// Admit checks a client's call, and returns the context for its handler. A
// password is answered with a token, on the handshake or any other call.
func (g *Gate) Admit(ctx context.Context, method string) (context.Context, error) {
	settings := g.Settings()
	if settings == nil {
		return nil, fault.Unavailable.Errorf("this worker has not joined its coordinator yet")
	}
	session, issue, isHandshake := coordinator.Session{User: anonymous}, false, strings.HasSuffix(method, "/Handshake")
	scheme, credential, _ := strings.Cut(header(ctx, "authorization"), " ")
	switch strings.ToLower(scheme) {
	case "basic":
		// ADBC leaves the padding out.
		decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(credential, "="))
		user, password, _ := strings.Cut(string(decoded), ":")
		if settings.PasswordRequired {
			if err := g.LogIn(ctx, user, password); err != nil {
				return nil, err
			}
		}
		session.User, issue = cmp.Or(user, anonymous), true
	case "bearer":
		var t token
		// An open cluster ignores a stranger's token. One of ours that has expired
		// may hold session options, which must not silently go back to their defaults.
		if err := g.tokenSigner().Verify(credential, &t); err == nil {
			session = t.Session
			session.User = t.Subject
			issue = issue || time.Until(t.ExpiresAt.Time) < tokenLifetime/2
		} else if settings.PasswordRequired || errors.Is(err, auth.ErrExpired) {
			return nil, err
		}
	default:
		if settings.PasswordRequired {
			return nil, fault.Unauthenticated.Errorf("this cluster needs a user and password")
		}
	}
	if err := readCookie(ctx, &session); err != nil {
		return nil, err
	}
	// JDBC reads 4000000000 in an unsigned column as -294967296. Before version 19
	// it names only gRPC's Java library as its agent.
	session.SignedOnly = strings.Contains(header(ctx, "user-agent"), "grpc-java")
	// The session gets its id at once, since Go's drivers miss the headers of the update that may hold a BEGIN.
	var err error
	if isHandshake || session.ID == "" && (strings.HasSuffix(method, "/GetFlightInfo") || strings.HasSuffix(method, "/DoAction")) {
		err = g.sendNewSession(ctx, session)
	} else if issue {
		err = g.sendToken(ctx, session)
	}
	if err != nil {
		return nil, err
	}
	return context.WithValue(ctx, sessionKey{}, session), nil
}

func (g *Gate) tokenSigner() auth.Signer {
	return auth.NewSigner(g.Secret, "token", g.Settings().TokenSalt)
}

// sendToken uses a header, not a trailer as arrow-go does, which Java can miss.
func (g *Gate) sendToken(ctx context.Context, session coordinator.Session) error {
	signed, err := g.tokenSigner().Sign(token{auth.Claims(session.User, tokenLifetime), session})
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

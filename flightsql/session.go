package flightsql

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

// Clients carry their session options, so there is no session to leak or expire.
// JDBC keeps cookies but never changes its token, and ADBC does the opposite, so
// the options go in both. The cookie is not signed: it holds nothing that its
// owner could not set, and a transaction is found only under its own user.
const sessionCookie = "roost_session"

func readCookie(ctx context.Context, session *coordinator.Session) error {
	request := http.Request{Header: http.Header{"Cookie": metadata.ValueFromIncomingContext(ctx, "cookie")}}
	for _, cookie := range request.CookiesNamed(sessionCookie) {
		*session = coordinator.Session{Login: session.Login}
		options, err := base64.RawURLEncoding.DecodeString(cookie.Value)
		if err != nil || json.Unmarshal(options, session) != nil {
			return fault.User.Errorf("the cookie %s is damaged", sessionCookie)
		}
	}
	return nil
}

// sendNewSession gives a session another id, which counts from the call that brings it back.
func (g *Gate) sendNewSession(ctx context.Context, session coordinator.Session) error {
	session.ID = rand.Text()
	return g.sendSession(ctx, session)
}

// GetFlightInfoSqlInfo knows how ADBC opens a connection. Several may have been given one token, and must not share a transaction.
func (h *handlers) GetFlightInfoSqlInfo(ctx context.Context, command flightsql.GetSqlInfo, d *flight.FlightDescriptor) (*flight.FlightInfo, error) { //nolint:revive // the interface names it
	if isADBC(ctx) && slices.Equal(command.GetInfo(), []uint32{uint32(flightsql.SqlInfoFlightSqlServerTransaction)}) && sessionOf(ctx).ID != "" {
		if err := h.gate.sendNewSession(ctx, sessionOf(ctx)); err != nil {
			return nil, err
		}
	}
	return h.BaseServer.GetFlightInfoSqlInfo(ctx, command, d)
}

func (h *handlers) run(ctx context.Context, request coordinator.Request) (*coordinator.Result, error) {
	request.Session, request.NoCache = sessionOf(ctx), hasHeader(ctx, "cache-control", "no-cache")
	result, err := h.coordinator.Execute(ctx, request)
	if err == nil && result.Session != nil {
		err = h.gate.sendSession(ctx, *result.Session)
	}
	return result, err
}

func isADBC(ctx context.Context) bool { return strings.Contains(header(ctx, "user-agent"), "ADBC") }

func (g *Gate) sendSession(ctx context.Context, session coordinator.Session) error {
	options, err := json.Marshal(session)
	if err != nil {
		return err
	}
	cookie := http.Cookie{Name: sessionCookie, Value: base64.RawURLEncoding.EncodeToString(options)}
	if err := grpc.SetHeader(ctx, metadata.Pairs("set-cookie", cookie.String())); err != nil {
		return err
	}
	return g.sendToken(ctx, session)
}

func (h *handlers) SetSessionOptions(ctx context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	session := sessionOf(ctx)
	result := &flight.SetSessionOptionsResult{Errors: map[string]*flight.SetSessionOptionsResultError{}}
	// In order of name, so that a schema is looked for in the catalog that comes with it.
	for _, name := range slices.Sorted(maps.Keys(request.SessionOptions)) {
		value := request.SessionOptions[name]
		text := value.GetStringValue()
		isText := text != "" || value.GetOptionValue() == nil // no value at all restores the default
		switch changed, err := h.coordinator.SetOption(ctx, session, name, text); {
		case fault.ClassOf(err) == fault.NotFound:
			result.Errors[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidName}
		case err != nil || !isText:
			result.Errors[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidValue}
		default:
			session = changed
		}
	}
	return result, h.gate.sendSession(ctx, session)
}

func (h *handlers) GetSessionOptions(ctx context.Context, _ *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	result := &flight.GetSessionOptionsResult{SessionOptions: map[string]*flight.SessionOptionValue{}}
	for name, text := range sessionOf(ctx).Options() {
		value, err := flight.NewSessionOptionValue(text)
		if err != nil {
			return nil, err
		}
		result.SessionOptions[name] = &value
	}
	return result, nil
}

func (h *handlers) CloseSession(ctx context.Context, _ *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	_ = h.coordinator.EndTransaction(ctx, sessionOf(ctx), false) // if the caller has gone, it expires
	closed := &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}
	return closed, h.gate.sendSession(ctx, coordinator.Session{Login: sessionOf(ctx).Login, NewStamp: sessionOf(ctx).NewStamp, ID: sessionOf(ctx).ID, Version: sessionOf(ctx).Version + 1})
}

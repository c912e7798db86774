package clients

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
)

// A session is what every call carries: the server keeps none. It is gRPC's
// source of credentials, and watches replies as its stats handler, which unlike
// an interceptor sees the headers of a stream before its first message.
type session struct {
	mu            sync.Mutex
	authorization string
	cookies       map[string]string // NAME=VALUE by name
}

func newSession(options Options) *session {
	s := &session{cookies: map[string]string{}}
	switch {
	case options.Token != "":
		s.authorization = "Bearer " + options.Token
	case options.User != "" || options.Password != "":
		s.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(options.User+":"+options.Password))
	}
	return s
}

func (s *session) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	headers := map[string]string{"authorization": s.authorization, "cookie": strings.Join(slices.Sorted(maps.Values(s.cookies)), "; ")}
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	return headers, nil
}

func (s *session) HandleRPC(_ context.Context, event stats.RPCStats) {
	switch reply := event.(type) {
	case *stats.InHeader:
		s.adopt(reply.Header)
	case *stats.InTrailer:
		s.adopt(reply.Trailer)
	}
}

func (s *session) adopt(headers metadata.MD) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, token := range headers.Get("authorization") {
		s.authorization = token
	}
	for _, line := range headers.Get("set-cookie") {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			s.cookies[cookie.Name] = cookie.Name + "=" + cookie.Value
		}
	}
}

// RequireTransportSecurity leaves that rule to Client.connection, since a coordinator may have no TLS.
func (*session) RequireTransportSecurity() bool { return false }

func (*session) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*session) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*session) HandleConn(context.Context, stats.ConnStats)                       {}

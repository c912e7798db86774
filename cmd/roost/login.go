package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell"
)

// keepNoResults makes timings and cache statuses the server's own.
const keepNoResults = -1

// connect logs in to a server that this process has started.
func (s *settings) connect(ctx context.Context, location string) (*clients.Client, error) {
	secure, err := s.ClientTLS()
	if err != nil {
		return nil, err
	}
	return clients.Connect(ctx, location, clients.Options{
		User: s.Administrator.User, Password: s.Administrator.Password, TLS: secure, CacheBytes: keepNoResults,
	})
}

// loginFlags say who the shell is to another's server. The certificate is kept
// out of node.Config, where it would be served, and trusted as an authority.
type loginFlags struct{ user, certificate, key string }

func (l *loginFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&l.user, "user", "", "`NAME` to log in with a password (default: admin)")
	flags.StringVar(&l.certificate, "tls-cert", "", "PEM `FILE` of a client certificate")
	flags.StringVar(&l.key, "tls-key", "", "PEM `FILE` of its key")
}

// takeUser hides ROOST_USER from settings.load, which wants a password with it. The shell can ask for one.
func (l *loginFlags) takeUser() {
	l.user = cmp.Or(l.user, os.Getenv("ROOST_USER"))
	_ = os.Unsetenv("ROOST_USER") // the name is valid
}

func (l *loginFlags) connect(ctx context.Context, location string, s *settings) (_ *clients.Client, err error) {
	user := cmp.Or(l.user, s.Administrator.User)
	options := clients.Options{Password: s.Administrator.Password, Token: os.Getenv("ROOST_TOKEN"), CacheBytes: keepNoResults}
	// A name alone is for an open cluster. It would outrank a certificate.
	if options.Password != "" || l.user != "" && l.certificate == "" {
		options.User = user
	}
	if options.TLS, err = l.tls(s); err != nil {
		return nil, err
	}
	client, err := clients.Connect(ctx, location, options)
	switch {
	case status.Code(err) != codes.Unauthenticated || options.Password != "" || options.Token != "":
		return client, err
	case !shell.CanAsk():
		return nil, fmt.Errorf("%w; set ROOST_PASSWORD or ROOST_TOKEN", err)
	}
	options.User = user
	if options.Password, err = shell.AskPassword(ctx, user); err != nil {
		return nil, err
	}
	return clients.Connect(ctx, location, options)
}

// tls is nil if no flag asks for it.
func (l *loginFlags) tls(s *settings) (*tls.Config, error) {
	if (l.certificate == "") != (l.key == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	} else if l.certificate == "" && s.TLSCA == "" {
		return nil, nil
	}
	secure, err := s.ClientTLS()
	if err != nil || l.certificate == "" {
		return secure, err
	}
	certificate, err := tls.LoadX509KeyPair(l.certificate, l.key)
	if err != nil {
		return nil, fmt.Errorf("loading the client certificate: %w", err)
	}
	secure.Certificates = []tls.Certificate{certificate}
	return secure, nil
}

package command

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell"
	"github.com/roost-sql/roost/internal/node"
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
	options := clients.Options{
		User: cmp.Or(l.user, s.Administrator.User), Password: s.Administrator.Password,
		Token: os.Getenv("ROOST_TOKEN"), CacheBytes: keepNoResults,
	}
	if options.TLS, err = l.tls(s); err != nil {
		return nil, err
	} else if options.Password != "" || options.Token != "" {
		return clients.Connect(ctx, location, options)
	}
	// First without the name, since with no password that would count as a wrong guess.
	nameless := options
	nameless.User = ""
	client, err := clients.Connect(ctx, location, nameless)
	switch {
	case err == nil && l.certificate == "":
		client.Close() // the cluster is open, and takes any name
	case status.Code(err) != codes.Unauthenticated:
		return client, err
	case !shell.CanAsk():
		return nil, fmt.Errorf("%w; set ROOST_PASSWORD or ROOST_TOKEN", err)
	default:
		if options.Password, err = shell.AskPassword(ctx, options.User); err != nil {
			return nil, err
		}
	}
	return clients.Connect(ctx, location, options)
}

// tls is nil if no flag asks for it.
func (l *loginFlags) tls(s *settings) (*tls.Config, error) {
	if s.TLSCA == "" && l.certificate == "" && l.key == "" {
		return nil, nil
	}
	own, err := node.Config{TLSCert: l.certificate, TLSKey: l.key}.ClientTLS()
	if err != nil {
		return nil, err
	}
	secure, err := s.ClientTLS()
	if err != nil {
		return nil, err
	}
	secure.Certificates = own.Certificates
	return secure, nil
}

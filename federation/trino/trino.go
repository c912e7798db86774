// Package trino is the connector for Trino. A catalog is one of Trino's.
package trino

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	client "github.com/trinodb/trino-go-client/trino"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/sqltext"
)

// Connector has the type trino.
var Connector = federation.Connector{Type: "trino", Open: open}

type config struct {
	URL      string `yaml:"url"`
	Catalog  string `yaml:"catalog"`
	User     string `yaml:"user"`
	Password string `yaml:"password"`
	Token    string `yaml:"token"`
	// CAFile has the certificates to trust in place of the system's.
	CAFile string `yaml:"ca_file"`
	// MaxQueryLength is the server's query.max-length.
	MaxQueryLength int `yaml:"max_query_length"`
	// Statistics is how long a table's estimates are remembered. With 0 none are asked for.
	Statistics string `yaml:"statistics"`
}

type catalog struct {
	config
	transport    *transport
	connector    driver.Connector
	estimates    *cache.Memory[[2]string, estimates]
	estimatesAge time.Duration
}

var (
	_ federation.Querier   = (*catalog)(nil)
	_ federation.Forgetter = (*catalog)(nil)
)

const (
	connectTimeout = 5 * time.Second
	// answerTimeout is for each request. Trino answers within a second or so even while it has no rows.
	answerTimeout = 30 * time.Second
	// attempts at one request take a second in all if they are refused.
	attempts = 5
)

func open(decode func(any) error) (federation.Catalog, error) {
	c := &catalog{config: config{MaxQueryLength: 1_000_000, Statistics: "5m"}, estimates: cache.NewMemory[[2]string, estimates](4 << 20)}
	if err := decode(&c.config); err != nil {
		return nil, err
	}
	server, err := c.server()
	if err != nil {
		return nil, err
	}
	switch c.estimatesAge, err = time.ParseDuration(c.Statistics); {
	case err != nil || c.estimatesAge < 0:
		return nil, errors.New("statistics takes a duration, such as 10m, or 0 for none")
	case c.Catalog == "":
		return nil, errors.New("catalog must name one of Trino's")
	case c.MaxQueryLength < 1:
		return nil, errors.New("max_query_length must be at least 1")
	}
	trusted, err := c.trusted()
	if err != nil {
		return nil, err
	}
	c.transport = &transport{needsTLS: server.Scheme == "https", Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: &tls.Config{RootCAs: trusted},
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
	}}
	c.connector, err = client.NewConnector(&client.Config{
		ServerURI: server.String(), Source: "roost", Catalog: c.Catalog, TimeZone: "UTC", AccessToken: c.Token,
		HTTPClient: &http.Client{Transport: c.transport}, RequestRetryTimeout: new(connectTimeout), RequestRetryMaxAttempts: new(attempts),
	})
	return c, err
}

// server returns the URL with the user and the password in it, as the client wants them.
func (c config) server() (*url.URL, error) {
	server, err := url.Parse(c.URL)
	switch {
	case err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" || server.User != nil || cmp.Or(server.Path, "/") != "/" || server.RawQuery != "":
		return nil, errors.New("url must be like https://HOST:PORT, with no user, path or parameters")
	case c.Password != "" && c.Token != "":
		return nil, errors.New("give a password or a token, not both")
	case c.User == "" && c.Token == "":
		return nil, errors.New("user is needed, unless a token names one")
	case server.Scheme != "https" && c.Password+c.Token+c.CAFile != "":
		return nil, errors.New("password, token and ca_file need a url with https")
	}
	server = &url.URL{Scheme: server.Scheme, Host: server.Host}
	if c.User != "" {
		server.User = url.UserPassword(c.User, c.Password)
	}
	return server, nil
}

func (c config) trusted() (*x509.CertPool, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file: %s has no certificate in PEM form", c.CAFile)
	}
	return pool, nil
}

func (c *catalog) Close() { c.transport.CloseIdleConnections() }

func (c *catalog) names(ctx context.Context, sql string) (names []string, err error) {
	err = c.run(ctx, statement{sql: sql, row: func(values []driver.Value) error {
		if name, ok := values[0].(string); ok && name != "information_schema" {
			names = append(names, name)
		}
		return nil
	}})
	return names, err
}

func (c *catalog) Schemas(ctx context.Context) ([]string, error) {
	return c.names(ctx, "SHOW SCHEMAS FROM "+sqltext.Ident(c.Catalog))
}

func (c *catalog) Tables(ctx context.Context, schema string) ([]string, error) {
	return c.names(ctx, "SELECT table_name FROM "+sqltext.Path(c.Catalog, "information_schema", "tables")+" WHERE table_schema = "+quote(schema))
}

// Splits gives one. All of a result comes through Trino's coordinator, and only one statement sees one state of a table.
func (*catalog) Splits(context.Context, *federation.Table) ([]string, error) { return nil, nil }

package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/node"
)

// A library is Roost's own Go client.
type library struct {
	*clients.Client
	t *testing.T
}

func connectLibrary(t *testing.T, location string, options clients.Options) library {
	t.Helper()
	c, err := clients.Connect(t.Context(), location, options)
	check(t, err)
	t.Cleanup(c.Close)
	return library{c, t}
}

func (l library) read(query string, parameters ...any) (*answer.Answer, clients.About) {
	l.t.Helper()
	result, err := l.Query(l.t.Context(), query, parameters...)
	check(l.t, err)
	defer result.Release()
	rows, err := answer.Read(result)
	check(l.t, err)
	return rows, result.About
}

func (l library) want(rows, query string, parameters ...any) {
	l.t.Helper()
	if got, _ := l.read(query, parameters...); textOf(got) != rows {
		l.t.Errorf("%s gave %q, want %q", query, textOf(got), rows)
	}
}

func (l library) isKept(query string, parameters ...any) bool {
	l.t.Helper()
	_, about := l.read(query, parameters...)
	return about.NotModified
}

// status returns a column of system.status(), with the coordinator first.
func (l library) status(column string) (byNode []int64) {
	rows, _ := l.read("CALL system.status()")
	for _, row := range rows.Rows {
		byNode = append(byNode, number(row[rows.Schema.FieldIndices(column)[0]]))
	}
	return byNode
}

func (l library) isIdle() bool { return slices.Max(l.status("running_tasks")) == 0 }

func trusting(certificate string) *tls.Config {
	return must(node.Config{TLSCA: certificate}.ClientTLS())
}

// A securedCluster is three workers behind TLS. ada has a password, carol a certificate, and tom a provider's JWT.
type securedCluster struct {
	*cluster
	authority, node, carol *credential
	token                  string
}

func startSecuredCluster(t *testing.T, l *lake) securedCluster {
	c := securedCluster{authority: certify(t, "authority", nil)}
	c.node, c.carol = certify(t, "node", c.authority), certify(t, "carol", c.authority)
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}}, Algorithms: []string{oidc.ES256}}
	issuer := httptest.NewServer(provider)
	t.Cleanup(issuer.Close)
	provider.SetIssuer(issuer.URL)
	c.token = oidctest.SignIDToken(key, "k", oidc.ES256, fmt.Sprintf(`{"iss": %q, "aud": "roost", "sub": "tom", "exp": %d}`, issuer.URL, time.Now().Add(time.Hour).Unix()))
	c.cluster = startCluster(t, l, 3, slices.Concat(c.node.env(), administrator, []string{
		"ROOST_TLS_CA=" + c.authority.certificate, "ROOST_MUTUAL_TLS=nodes", "ROOST_OIDC_ISSUER=" + issuer.URL, "ROOST_OIDC_AUDIENCE=roost",
	})...)
	must(connectLibrary(t, c.coordinator.Location, c.login()).Exec(t.Context(), "CREATE USER carol; CREATE USER tom; GRANT SELECT ON t TO carol; GRANT SELECT ON t TO tom"))
	return c
}

func (c securedCluster) login() clients.Options {
	return clients.Options{User: "ada", Password: password, TLS: trusting(c.authority.certificate)}
}

func TestGoClient(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 5000)
	l.settle()
	l.define()
	c := startSecuredCluster(t, l)
	login := c.login()
	open := func(t *testing.T) library { return connectLibrary(t, c.coordinator.Location, login) }

	t.Run("reads every worker, and keeps order", func(t *testing.T) {
		client := open(t)
		for query, ordered := range map[string]bool{"FROM t": false, "FROM t ORDER BY text": true, "FROM t WHERE id < 0": false} {
			got, _ := client.read(query)
			check(t, got.Diff(must(l.answer(t.Context(), query)), ordered))
		}
		if sent := client.status("result_bytes"); sent[0] != 0 || slices.Contains(sent[1:], 0) {
			t.Errorf("the coordinator and the workers sent %v bytes", sent)
		}
	})

	t.Run("logs in by a token or a certificate, as does the shell", func(t *testing.T) {
		const query = "SELECT current_user FROM t WHERE id = 7"
		certified := trusting(c.authority.certificate)
		certified.Certificates = []tls.Certificate{c.carol.pair}
		connectLibrary(t, c.coordinator.Location, clients.Options{TLS: certified}).want("carol", query)
		connectLibrary(t, c.coordinator.Address(), clients.Options{Token: c.token, TLS: login.TLS}).want("tom", query)
		for user, env := range map[string][]string{"carol": c.carol.env(), "tom": {"ROOST_TOKEN=" + c.token}} {
			if out, err := roost(t, env, "sql", "--server", c.coordinator.Location, "--tls-ca", c.authority.certificate, "-c", query); err != nil || !strings.Contains(out, user) {
				t.Errorf("the shell printed %q, %v", out, err)
			}
		}
	})

	t.Run("binds parameters", func(t *testing.T) {
		client := open(t)
		client.want("1,NULL,NULL,it's,18446744073709551615,2,true,2024-01-02 02:04:05+00,00:01:30,12.34",
			"SELECT ?, ?, ?, ?, ?, octet_length(?), ?, ?::VARCHAR, ?::VARCHAR, ?::VARCHAR",
			1, nil, (*int)(nil), "it's", uint64(math.MaxUint64), []byte{0, 255}, true,
			time.Date(2024, 1, 2, 3, 4, 5, 0, time.FixedZone("", 3600)), 90*time.Second,
			scalar.NewDecimal128Scalar(decimal128.FromI64(1234), &arrow.Decimal128Type{Precision: 4, Scale: 2}))
		client.want("4", "SELECT $b - $a", sql.Named("b", 5), sql.Named("a", 1))
		_, err := client.Query(t.Context(), "SELECT ?", struct{}{})
		wantError(t, err, "parameter 1")
	})

	t.Run("keeps a result until it changes", func(t *testing.T) {
		client := open(t)
		must(client.Exec(t.Context(), "CREATE TABLE kept AS SELECT 1 AS n"))
		const sum = "SELECT sum(n) + ? FROM kept"
		eventually(t, "the result is kept", func() bool { return client.isKept(sum, 10) })
		client.want("21", sum, 20)
		client.want("11", sum, 10)
		result := must(client.Run(t.Context(), clients.Request{SQL: sum, Parameters: []any{10}, NoCache: true}))
		if check(t, result.Discard()); !client.isKept(sum, 10) || result.NotModified || result.Cache != "bypass" {
			t.Errorf("NoCache gave %+v", result.About)
		}
		if changed := must(client.Exec(t.Context(), "INSERT INTO kept VALUES (?), (3)", 2)); changed != 2 {
			t.Errorf("%d rows were changed", changed)
		}
		client.want("16", sum, 10)
	})

	t.Run("keeps only whole results, within its budget", func(t *testing.T) {
		small := login
		small.CacheBytes = 300_000 // for one of these, at 8 bytes a row
		client, ids := connectLibrary(t, c.coordinator.Location, small), "SELECT id + ? FROM t"
		abandoned := must(client.Query(t.Context(), ids, 1))
		abandoned.Next()
		abandoned.Release()
		got := fmt.Sprint(client.isKept(ids, 1), client.isKept("FROM t"), client.isKept("FROM t"), client.isKept(ids, 1), client.isKept(ids, 2), client.isKept(ids, 1))
		if got != "false false false true false false" {
			t.Errorf("kept: %s", got)
		}
	})

	t.Run("carries its session", func(t *testing.T) {
		client, other := open(t), open(t)
		for _, statement := range []string{"CREATE TABLE ledger (n INTEGER)", "BEGIN", "INSERT INTO ledger VALUES (1)"} {
			must(client.Exec(t.Context(), statement))
		}
		client.want("1", "SELECT count(*) FROM ledger")
		other.want("0", "SELECT count(*) FROM ledger")
		must(client.Exec(t.Context(), "COMMIT"))
		other.want("1", "SELECT count(*) FROM ledger")

		// The same text now means another table, whose result is not the one that was kept.
		const count = "SELECT count(*) FROM ledger"
		eventually(t, "the result is kept", func() bool { return client.isKept(count) })
		must(client.Exec(t.Context(), "CREATE SCHEMA s; CREATE TABLE s.ledger AS FROM range(2); USE s"))
		client.want("2", count)
		other.want("1", count)
	})

	t.Run("reports progress, and cancels", func(t *testing.T) {
		client := open(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := client.Run(ctx, clients.Request{SQL: tooLong, Progress: func(float64) { cancel() }})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		eventually(t, "the work stops", client.isIdle)
	})

	t.Run("reports failures", func(t *testing.T) {
		_, err := open(t).Exec(t.Context(), "SELECT CASE WHEN id = 29999 THEN error('late') END FROM t")
		if wantError(t, err, "late"); status.Code(err) != codes.InvalidArgument {
			t.Errorf("the code is %v", status.Code(err))
		}
		_, err = clients.Connect(t.Context(), c.coordinator.Location, clients.Options{User: "ada", Password: "guess", TLS: login.TLS})
		wantError(t, err, "wrong user or password")
		_, err = clients.Connect(t.Context(), c.coordinator.Location, clients.Options{User: "ada", Password: password})
		wantError(t, err, "certificate")
	})
}

// tooLong outlasts any test.
const tooLong = "SELECT max(hash(range)) FROM range(1000000000000)"

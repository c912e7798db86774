package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"math/big"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/clusterpb"
)

func bearing(t *testing.T, tokens ...string) context.Context {
	ctx := t.Context()
	for _, token := range tokens {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return ctx
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	newKey := func() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
	key := newKey()
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}}, Algorithms: []string{oidc.ES256}}
	server := httptest.NewServer(provider)
	defer server.Close()
	provider.SetIssuer(server.URL)
	expires := time.Now().Add(time.Hour).Unix()
	sign := func(key *ecdsa.PrivateKey, changed map[string]any) string {
		claims := map[string]any{"iss": server.URL, "aud": "roost", "sub": "1", "email": "Eve@example.org", "email_verified": true, "exp": expires}
		maps.Copy(claims, changed)
		return oidctest.SignIDToken(key, "k", oidc.ES256, string(must(json.Marshal(claims))))
	}

	l := newLake(t)
	l.numbered("t", 4, 10)
	c := startCluster(t, l, 2, append(administrator, "ROOST_OIDC_ISSUER="+server.URL, "ROOST_OIDC_AUDIENCE=roost", "ROOST_OIDC_USER_CLAIM=email")...)
	c.newUser("bob")
	c.administrator().exec(`CREATE USER "eve@example.org"; GRANT SELECT ON t TO "eve@example.org"`)
	eve := connect(t, c.coordinator.Location, map[string]string{adbcflightsql.OptionAuthorizationHeader: "Bearer " + sign(key, nil)})
	eve.want("SELECT current_user, count(*) FROM t", "eve@example.org,40")
	eve.refuses(`ALTER USER "eve@example.org" PASSWORD 'for ever'`, "only an administrator")

	// As JDBC does, with the provider's token at the worker too.
	coordinator, ctx := dial(t, c.coordinator.Location), bearing(t, sign(key, nil))
	var headers metadata.MD
	endpoint := must(coordinator.Execute(ctx, "SET TIME ZONE 'Asia/Tokyo'; FROM t", grpc.Header(&headers))).Endpoint[0]
	must(fetch(ctx, dial(t, endpoint.Location[0].Uri), endpoint.Ticket))
	issued := headers.Get("authorization")
	own := strings.TrimPrefix(issued[len(issued)-1], "Bearer ")
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(own, &claims); err != nil || claims.ExpiresAt.Unix() > expires {
		t.Errorf("Roost's token outlasts the provider's: %v, %v", claims.ExpiresAt, err)
	}
	both := bearing(t, own, sign(key, nil))
	if got := textOf(must(fetch(both, coordinator, must(coordinator.Execute(both, "SHOW SESSION LIKE 'time%'")).Endpoint[0].Ticket))); got != "time_zone,Asia/Tokyo,UTC" {
		t.Errorf("with both tokens the session has %s", got)
	}

	unsigned := must(jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"iss": server.URL, "aud": "roost", "email": "eve@example.org", "exp": expires}).SignedString(jwt.UnsafeAllowNoneSignatureType))
	for token, want := range map[string]string{
		sign(newKey(), nil): "not valid", unsigned: "not valid",
		sign(key, map[string]any{"aud": "another"}):          "audience",
		sign(key, map[string]any{"iss": server.URL + "/x"}):  "different provider",
		sign(key, map[string]any{"exp": 1}):                  "has expired",
		sign(key, map[string]any{"email": nil}):              `no claim "email"`,
		sign(key, map[string]any{"email_verified": false}):   "not verified",
		sign(key, map[string]any{"email": "new"}):            "CREATE USER",
		sign(key, map[string]any{"email": "bob"}):            "with no password",
		sign(key, map[string]any{"email": "ada"}):            "may not log in",
		sign(key, map[string]any{"email": "administrators"}): "may not log in",
	} {
		_, err := coordinator.Execute(bearing(t, token), "SELECT 1")
		if wantError(t, err, want, "Unauthenticated"); err != nil && strings.Contains(err.Error(), token) {
			t.Errorf("the error has the token: %v", err)
		}
	}
	bySubject := startCluster(t, l, 1, append(administrator, "ROOST_OIDC_ISSUER="+server.URL, "ROOST_OIDC_AUDIENCE=roost")...)
	bySubject.administrator().exec(`CREATE USER "00aB"`)
	for subject, want := range map[string]bool{"00aB": true, "00Ab": false} {
		if _, err := dial(t, bySubject.coordinator.Location).Execute(bearing(t, sign(key, map[string]any{"sub": subject})), "SELECT 1"); (err == nil) != want {
			t.Errorf("the subject %s got %v", subject, err)
		}
	}
	_, err := roost(t, administrator, "serve", "--oidc-issuer", "http://provider.invalid", "--oidc-audience", "roost")
	wantError(t, err, "must be an https URL")
}

// A credential is the files of a certificate for loopback, and of its key.
type credential struct {
	certificate, key string
	pair             tls.Certificate
}

// certify returns a new authority's own if by is nil.
func certify(t *testing.T, name string, by *credential) *credential {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: by == nil, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = name
	parent, signer := template, any(key)
	if by != nil {
		parent, signer = by.pair.Leaf, by.pair.PrivateKey
	}
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	c := &credential{
		certificate: save("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))),
		key:         save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
	c.pair = must(tls.LoadX509KeyPair(c.certificate, c.key))
	return c
}

func (c *credential) env() []string {
	return []string{"ROOST_TLS_CERT=" + c.certificate, "ROOST_TLS_KEY=" + c.key}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 4, 10)
	authority := certify(t, "authority", nil)
	node, eve, forged := certify(t, "node", authority), certify(t, "eve", authority), certify(t, "eve", certify(t, "authority", nil))
	text := func(path string) string { return string(must(os.ReadFile(path))) }
	for _, who := range []string{"nodes", "all"} {
		c := startCluster(t, l, 2, append(append(node.env(), administrator...), "ROOST_TLS_CA="+authority.certificate, "ROOST_MUTUAL_TLS="+who, "ROOST_DIVIDE_SIZE=0")...)
		try := func(shown *credential, withPassword bool, sql string) (string, error) {
			options := map[string]string{adbcflightsql.OptionSSLRootCerts: text(authority.certificate)}
			if shown != nil {
				options[adbcflightsql.OptionMTLSCertChain], options[adbcflightsql.OptionMTLSPrivateKey] = text(shown.certificate), text(shown.key)
			}
			if withPassword {
				options[adbc.OptionKeyUsername], options[adbc.OptionKeyPassword] = "ada", password
			}
			client, err := tryConnect(t, c.coordinator.Location, options)
			if err != nil {
				return "", err
			}
			a, err := client.try(sql)
			if err != nil {
				return "", err
			}
			return textOf(a), nil
		}
		const sql = "SELECT current_user, count(DISTINCT text) FROM t"
		_, err := try(eve, false, sql)
		wantError(t, err, "CREATE USER")
		must(try(eve, true, "CREATE USER eve; GRANT SELECT ON t TO eve"))
		if got := must(try(eve, false, sql)); got != "eve,40" {
			t.Errorf("%s: by her certificate eve got %s", who, got)
		}
		if got, err := try(forged, false, sql); err == nil {
			t.Errorf("%s: another authority's certificate got %s", who, got)
		}
		if _, err := try(nil, true, sql); (err == nil) != (who == "nodes") {
			t.Errorf("%s: a password alone gave %v", who, err)
		}

		// The secret alone makes no node.
		roots := x509.NewCertPool()
		roots.AddCert(authority.pair.Leaf)
		token := must(auth.NewSigner(strings.TrimPrefix(secret, "ROOST_CLUSTER_SECRET="), "cluster secret", nil).Sign(auth.Claims("node", time.Minute)))
		for _, shown := range [][]tls.Certificate{nil, {node.pair}} {
			connection := must(grpc.NewClient(c.workers[0].Address(), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: shown}))))
			_, err := clusterpb.NewWorkerClient(connection).Status(metadata.AppendToOutgoingContext(t.Context(), "roost-node", token), &clusterpb.Empty{})
			if connection.Close(); (err == nil) != (shown != nil) {
				t.Errorf("%s: a node's call with %d certificates gave %v", who, len(shown), err)
			}
		}
	}
}

func TestFailedLoginsSlowDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, newLake(t), 1, administrator...)
	c.newUser("bob")
	// Guesses count wherever they are made.
	nodes := []string{c.coordinator.Location, c.workers[0].Location}
	for guess := 0; ; guess++ {
		_, err := dial(t, nodes[guess%2]).Client.AuthenticateBasicToken(t.Context(), "bob", fmt.Sprint("guess", guess))
		if guess >= 5 && strings.Contains(err.Error(), "too many failed logins") {
			break
		}
		if wantError(t, err, "wrong user or password"); guess == 9 {
			t.Fatal("ten guesses in a row were all checked")
		}
	}
	c.administrator()
	eventually(t, "bob is let in again", func() bool { _, err := c.tryAs("bob", passwordOf("bob")); return err == nil })
	if log := c.coordinator.Log(); !strings.Contains(log, "a login failed") || strings.Contains(log, "guess") {
		t.Errorf("the log is:\n%s", log)
	}
}

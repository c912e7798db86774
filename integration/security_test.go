package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"google.golang.org/grpc/metadata"
)

const password = "pa:ss wörd"

var administrator = []string{"ROOST_USER=ada", "ROOST_PASSWORD=" + password}

// selfSigned returns the path of a certificate for loopback, and the variables that serve it.
func selfSigned(t *testing.T) (certificate string, env []string) {
	own := certify(t, "roost", nil)
	return own.certificate, own.env()
}

func TestPasswordOverTLS(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 100)
	certificate, env := selfSigned(t)
	c := startCluster(t, l, 3, append(env, administrator...)...)
	login := func(password string) (*client, error) {
		return tryConnect(t, c.coordinator.Location, map[string]string{
			adbc.OptionKeyUsername: "ada", adbc.OptionKeyPassword: password,
			adbcflightsql.OptionSSLRootCerts: string(must(os.ReadFile(certificate))),
		})
	}
	client := must(login(password))
	l.agree(client, "FROM t")
	client.want("SELECT current_user", "ada")
	if relayed := client.figures("result_bytes")["coordinator"]; relayed != 0 || !strings.HasPrefix(client.location, "grpc+tls://") {
		t.Errorf("%d bytes passed the coordinator at %s", relayed, client.location)
	}
	_, err := login("guess")
	wantError(t, err, "wrong user or password")
	connect(t, "grpc://"+c.coordinator.Address(), nil).refuses("SELECT 1", "Unavailable")

	shell := []string{"sql", "--server", c.coordinator.Location, "-c", "SELECT 41 + 1"}
	_, err = roost(t, administrator, shell...)
	wantError(t, err, "certificate")
	if out, err := roost(t, administrator, append(shell, "--tls-ca", certificate)...); err != nil || !strings.Contains(out, "42") {
		t.Errorf("the shell printed %q, %v", out, err)
	}
	if log := c.coordinator.Log() + c.workers[0].Log(); strings.Contains(log, password) || strings.Contains(log, "only-for-tests") {
		t.Error("a secret is in the log")
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	c := startCluster(t, newLake(t), 1, administrator...)
	coordinator, worker := dial(t, c.coordinator.Location), dial(t, c.workers[0].Location)
	loggedIn := must(coordinator.Client.AuthenticateBasicToken(t.Context(), "ada", password))
	ticket := must(coordinator.Execute(loggedIn, "SELECT 1")).Endpoint[0].Ticket

	for want, credential := range map[string]string{"needs a user and password": "", "token is not valid": "Bearer " + string(ticket.Ticket)} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", credential)
		_, err := coordinator.Execute(ctx, "SELECT 1")
		wantError(t, err, want)
		_, err = coordinator.GetCatalogs(ctx)
		wantError(t, err, want)
		_, err = fetch(ctx, worker, ticket)
		wantError(t, err, want)
	}
	_, err := worker.Client.AuthenticateBasicToken(t.Context(), "ada", "guess")
	wantError(t, err, "wrong user or password")
	must(fetch(must(worker.Client.AuthenticateBasicToken(t.Context(), "ada", password)), worker, ticket))

	// A token outlasts a restart, but not a change of password.
	for _, next := range []string{password, "changed"} {
		c.coordinator.Kill()
		c.coordinator = start(t, append(c.env, "ROOST_PASSWORD="+next), "coordinator")
		if _, err := dial(t, c.coordinator.Location).GetCatalogs(loggedIn); (err == nil) != (next == password) {
			t.Errorf("with the password %q the old token gave %v", next, err)
		}
	}
}

// Each of these stops before it opens the port.
func TestClosedByDefault(t *testing.T) {
	t.Parallel()
	_, tls := selfSigned(t)
	for want, env := range map[string][]string{"a password": tls, "TLS": administrator, "--insecure": nil} {
		_, err := roost(t, env, "serve", "--listen", "0.0.0.0:0")
		wantError(t, err, want)
	}
	c := startCluster(t, newLake(t), 0)
	_, err := roost(t, []string{secret}, "worker", "--join", c.coordinator.Address(), "--listen", "0.0.0.0:0")
	wantError(t, err, "--insecure")
}

//go:build drivers

// These tests need the Python and JDBC drivers, which "make check" installs.

package integration

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/process"
)

const (
	python     = "../bin/venv/bin/python"
	jdbcDriver = "../bin/jars/flight-sql-jdbc-driver-*.jar"
)

func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	out, err := process.Command(t.Context(), append(env, administrator...), program, args...).CombinedOutput()
	if err != nil {
		t.Errorf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

var (
	logins    = flag.Int("logins", 50, "how often each driver logs in without closing its session; JDBC reuses a statement twice as often")
	otherJDBC = os.Getenv("ROOST_TEST_JDBC") // a class path, to test besides the jars in bin/jars
)

// certificate returns the path of the one that the cluster serves, if it has TLS.
func (c *cluster) certificate() (path string) {
	for _, variable := range c.env {
		if value, found := strings.CutPrefix(variable, "ROOST_TLS_CERT="); found {
			path = value
		}
	}
	return path
}

// driverEnv tells the checks in other languages about a cluster.
func driverEnv(t *testing.T, c *cluster) []string {
	env := []string{
		"ROOST_URI=" + c.coordinator.Location, "ROOST_CORPUS=" + os.Getenv("ROOST_CORPUS"), "ROOST_LAKE=" + c.lake, "LC_ALL=C.UTF-8",
		fmt.Sprint("ROOST_TEST_LOGINS=", *logins), fmt.Sprint("ROOST_TEST_PID=", c.coordinator.PID()),
	}
	if c.certificate() == "" {
		return env
	}
	trust := must(credentials.NewClientTLSFromFile(c.certificate(), ""))
	bare := must(flight.NewClientWithMiddleware(c.coordinator.Address(), nil, nil, grpc.WithTransportCredentials(trust)))
	defer bare.Close()
	headers, _ := metadata.FromOutgoingContext(must(bare.AuthenticateBasicToken(t.Context(), "ada", password)))
	return append(env, "ROOST_TLS_CERT="+c.certificate(), "ROOST_TEST_TOKEN="+strings.TrimPrefix(headers.Get("authorization")[0], "Bearer "))
}

func pytest(t *testing.T, c *cluster, args ...string) {
	t.Helper()
	if out := run(t, driverEnv(t, c), python, append([]string{"-B", "-m", "pytest", "-q", "--tb=short"}, args...)...); !t.Failed() {
		t.Log(out)
	}
}

// java runs a source file, or a class in the folder classes, with each JDBC driver in a JVM that is not in UTC.
func java(t *testing.T, c *cluster, classes, program string, args ...string) (out string) {
	t.Helper()
	drivers := must(filepath.Glob(jdbcDriver))
	if len(drivers) == 0 {
		t.Fatal("the JDBC driver is missing; run: make check")
	} else if otherJDBC != "" {
		drivers = append(drivers, otherJDBC)
	}
	url := "jdbc:arrow-flight-sql://" + c.coordinator.Address() + "?useEncryption=false"
	if c.certificate() != "" {
		url = strings.Replace(url, "useEncryption=false", "tlsRootCerts="+c.certificate(), 1)
	}
	for _, driver := range drivers {
		options := []string{
			"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Duser.timezone=America/Los_Angeles",
			"-cp", driver + string(os.PathListSeparator) + classes, program, url,
		}
		out += driver + "\n" + run(t, driverEnv(t, c), "java", append(options, args...)...)
	}
	return out
}

func TestDrivers(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 9, 20000)
	l.settle()
	classes := t.TempDir()
	run(t, nil, "javac", append([]string{"-encoding", "UTF-8", "-d", classes}, must(filepath.Glob("jdbc/*.java"))...)...)
	checks := func(t *testing.T, c *cluster, names ...string) {
		if out := java(t, c, classes, "Checks", names...); !t.Failed() {
			t.Log(out)
		}
	}
	certificate, tls := selfSigned(t)
	// One slot and a small spool bring out any deadlock, and with no thresholds joins are partitioned.
	env := slices.Concat(administrator, tls, []string{"ROOST_SPOOL_SIZE=4MB", "ROOST_MAX_RUNNING=1", "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=0"})
	logIn := func(t *testing.T, location string) *client {
		return connect(t, location, map[string]string{
			adbc.OptionKeyUsername: "ada", adbc.OptionKeyPassword: password, adbcflightsql.OptionSSLRootCerts: string(must(os.ReadFile(certificate))),
		})
	}
	relayed := func(t *testing.T, c *cluster) int64 {
		return logIn(t, c.coordinator.Location).figures("result_bytes")["coordinator"]
	}

	t.Run("over TLS with a password on three workers", func(t *testing.T) {
		c := startCluster(t, l, 3, append(env, "ROOST_RESULT_CACHE_SIZE=0")...) // or one check's result would answer the next
		checks(t, c, "Endpoints", "Reports", "Values", "Statements", "Metadata")
		pytest(t, c, "python/test_types.py", "python/test_endpoints.py")
		if bytes := relayed(t, c); bytes != 0 {
			t.Errorf("%d result bytes passed the coordinator", bytes)
		}
		// Some of these ask the coordinator for their rows on purpose.
		pytest(t, c, "python/test_drivers.py", "python/test_reports.py")
	})
	t.Run("falling back when only the coordinator is reachable", func(t *testing.T) {
		c := startCluster(t, l, 0, env...)
		hideWorkers(t, c)
		pytest(t, c, "python/test_endpoints.py", "-k", "every_endpoint or another_connection or stalled")
		checks(t, c, "Endpoints.readsEveryEndpoint", "Endpoints.workersTakeSessionCallsWithoutCookies")
		if bytes := relayed(t, c); bytes < 100e6 {
			t.Errorf("the coordinator relayed only %d bytes", bytes)
		}
	})
	t.Run("Arrow files", func(t *testing.T) {
		pytest(t, startCluster(t, newLake(t), 1, administrator...), "python/test_arrow.py")
	})
	t.Run("examples", func(t *testing.T) {
		c := startCluster(t, l, 1)
		const sql = "SELECT count(*) FROM t"
		for _, out := range []string{
			run(t, nil, python, "../clients/python/example.py", c.coordinator.Location, sql),
			java(t, c, classes, "../clients/jdbc/Example.java", sql),
		} {
			if !strings.Contains(out, "180000") {
				t.Errorf("an example printed %q", out)
			}
		}
	})
}

//go:build drivers

// These tests need the Python and JDBC drivers, which "make check" installs.

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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

func pytest(t *testing.T, c *cluster, args ...string) {
	t.Helper()
	env := []string{"ROOST_URI=" + c.coordinator.Location, "ROOST_CORPUS=" + os.Getenv("ROOST_CORPUS"), "ROOST_LAKE=" + c.lake}
	if out := run(t, env, python, append([]string{"-B", "-m", "pytest", "-q", "--tb=short"}, args...)...); !t.Failed() {
		t.Log(out)
	}
}

func java(t *testing.T, c *cluster, program string, args ...string) (out string) {
	t.Helper()
	jars := must(filepath.Glob(jdbcDriver))
	if len(jars) == 0 {
		t.Fatal("the JDBC driver is missing; run: make check")
	}
	url := "jdbc:arrow-flight-sql://" + c.coordinator.Address() + "?useEncryption=false"
	for _, jar := range jars {
		options := []string{"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Duser.timezone=UTC", "-cp", jar, program, url}
		out += run(t, []string{"LC_ALL=C.UTF-8"}, "java", append(options, args...)...)
	}
	return out
}

func TestDrivers(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 9, 20000)
	env := append([]string{"ROOST_SPOOL_SIZE=4MB"}, administrator...)
	relayed := func(t *testing.T, c *cluster) int64 {
		return connect(t, c.coordinator.Location, map[string]string{"username": "ada", "password": password}).figures("result_bytes")["coordinator"]
	}

	t.Run("straight from the workers", func(t *testing.T) {
		c := startCluster(t, l, 3, env...)
		// The one test left out asks the coordinator for its rows on purpose.
		pytest(t, c, "python/test_drivers.py", "-k", "not first_endpoint")
		java(t, c, "jdbc/Checks.java")
		if bytes := relayed(t, c); bytes != 0 {
			t.Errorf("%d result bytes passed the coordinator", bytes)
		}
	})
	t.Run("with only the coordinator reachable", func(t *testing.T) {
		c := startCluster(t, l, 0, env...)
		hideWorkers(t, c)
		pytest(t, c, "python/test_drivers.py", "-k", "not each_worker")
		java(t, c, "jdbc/Checks.java")
		if bytes := relayed(t, c); bytes < 100e6 {
			t.Errorf("the coordinator relayed only %d bytes", bytes)
		}
	})
	t.Run("Arrow files", func(t *testing.T) { pytest(t, startCluster(t, newLake(t), 1, env...), "python/test_arrow.py") })
	t.Run("examples", func(t *testing.T) {
		c := startCluster(t, l, 1)
		const sql = "SELECT count(*) FROM t"
		for _, out := range []string{
			run(t, nil, python, "../clients/python/example.py", c.coordinator.Location, sql),
			java(t, c, "../clients/jdbc/Example.java", sql),
		} {
			if !strings.Contains(out, "180000") {
				t.Errorf("an example printed %q", out)
			}
		}
	})
}

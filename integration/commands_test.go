package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/process"
)

func TestStartupErrors(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	running := start(t, []string{"ROOST_STATE=" + t.TempDir()}, "serve", l.dir)
	config := func(content string) string {
		path := filepath.Join(t.TempDir(), "roost.yaml")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	for want, args := range map[string][]string{
		"no such folder or file":          {"serve", l.path("nope")},
		"the port is in use":              {"serve", "--listen", running.Address()},
		"should be HOST:PORT":             {"serve", "--listen", "8815"},
		"a URL must begin with one of":    {"serve", "ftp://host/lake"},
		"inside the source":               {"serve", l.dir, "--state", l.path("state")},
		"not a size":                      {"serve", "--memory", "lots"},
		"at least 1":                      {"serve", "--workers", "0"},
		"go together":                     {"serve", "--tls-cert", "x.pem"},
		`did you mean "cache-size"`:       {"serve", "--config", config("cache-sise: 1GB")},
		"set ROOST_CLUSTER_SECRET":        {"coordinator"},
		"--join HOST:PORT":                {"worker"},
		`syntax error at or near "SELEC"`: {"sql", "-c", "SELEC 1"},
	} {
		_, err := roost(t, nil, args...)
		wantError(t, err, want)
	}
	if len(must(os.ReadDir(l.dir))) != 0 {
		t.Error("something was written into the source")
	}
	connect(t, running.Location, nil).want("SELECT 1", "1")
	if log := running.Log(); !strings.Contains(log, "jdbc:arrow-flight-sql://"+running.Address()+"?useEncryption=false") {
		t.Errorf("no JDBC URL in %q", log)
	}
	check(t, running.Stop())
}

func TestFlagsOutrankVariablesOutrankTheFile(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 1, 1)
	config := filepath.Join(t.TempDir(), "roost.yaml")
	check(t, os.WriteFile(config, []byte("workers: 2\ncache_size: 1GB\njoin: elsewhere:1\nsources: [\"s="+l.dir+"\"]\n"), 0o600))
	for workers, extra := range map[int][]string{2: {"X=1"}, 3: {"ROOST_WORKERS=3"}, 1: {"ROOST_WORKERS=3", "--workers=1"}} {
		env := []string{"ROOST_STATE=" + t.TempDir(), "ROOST_CONFIG=" + config, extra[0]}
		client := connect(t, start(t, env, append([]string{"serve"}, extra[1:]...)...).Location, nil)
		if ids := client.workerIDs(); len(ids) != workers {
			t.Errorf("with %v the workers are %v", extra, ids)
		}
		client.want("SELECT count(*) FROM s.t", "1")
	}
}

func TestDefaultStateFolders(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	env := []string{"HOME=" + home, "XDG_DATA_HOME=", "XDG_CACHE_HOME="}
	first, second := connect(t, start(t, env, "serve").Location, nil), connect(t, start(t, env, "serve").Location, nil)
	if first.workerIDs()[0] == second.workerIDs()[0] || len(must(os.ReadDir(home))) == 0 {
		t.Error("two servers with no flags did not each take a slot under the home folder")
	}
}

func TestShell(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t.parquet", `FROM (VALUES (1.50, 'a', TIMESTAMP '2024-01-02 03:04:05'), (-20.25, e'two\nlines\x1b[2J', NULL)) v(n, s, "at")`)
	const want = `     n  s                  at
------  -----------------  -------------------
  1.50  a                  2024-01-02 03:04:05
-20.25  two\nlines\x1b[2J  NULL
(2 rows)
`
	if out, err := roost(t, nil, "sql", l.dir, "-c", "FROM t"); err != nil || out != want {
		t.Errorf("got %v and\n%s", err, out)
	}

	command := process.Command(t.Context(), nil, binary, "sql", "--state", t.TempDir(), l.dir)
	command.Stdin = strings.NewReader("SELECT 'a;\nb' -- c;\n AS x; SELECT 2 AS y;\n-- the end\nSELECT nope;\nSELECT 3 AS z")
	out, err := command.CombinedOutput()
	if got := string(out); err == nil || !strings.HasPrefix(got, "x\n-----\na;\\nb\n(1 row)\ny\n") || !strings.Contains(got, "nope") || strings.Contains(got, "z\n") {
		t.Errorf("a script that fails part-way gave %v and\n%s", err, out)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	out, err := roost(t, nil, "demo", "--scale", "0.01", "--exit")
	if err != nil || strings.Count(out, " ms") != 12 {
		t.Errorf("got %v and\n%s", err, out)
	}
}

package trino

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const secret = "only-for-tests"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decoder(config string) func(any) error {
	return func(into any) error { return yaml.Unmarshal([]byte(config), into) }
}

func opened(t *testing.T, config string) *catalog {
	t.Helper()
	c, err := open(decoder(config))
	check(t, err)
	t.Cleanup(c.Close)
	return c.(*catalog)
}

func TestBadConfigs(t *testing.T) {
	const good = "url: 'https://127.0.0.1:1', catalog: c, user: u"
	for config, want := range map[string]string{
		"catalog: c, user: u": "url must be", "url: 'https://u:@@127.0.0.1', catalog: c": "url must be", "url: 'https://127.0.0.1/?accessToken=@'": "url must be",
		"url: 'http://127.0.0.1', user: u, password: @": "https", "url: 'http://127.0.0.1', token: @": "https", "url: 'https://127.0.0.1', catalog: c": "user is needed",
		"url: 'https://127.0.0.1', user: u": "catalog must", good + ", password: @, token: @": "not both", good + ", statistics: often": "duration",
		good + ", max_query_length: 0": "at least 1", good + ", ca_file: missing.pem": "ca_file", good + ", ca_file: trino.go": "no certificate",
	} {
		_, err := open(decoder("{" + strings.Replace(config, "@", secret, strings.Count(config, "@")-strings.Count(config, "@@")) + "}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gave %v", config, err)
		}
	}
}

// serve returns the config of a server with TLS that gives each statement a link to its result, and that config's key ca_file.
func serve(t *testing.T, linkScheme string, result http.HandlerFunc) (config, caFile string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, `{"id": "q", "nextUri": "%s://%s/v1/statement/queued/q/1"}`, linkScheme, r.Host)
		} else {
			result(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return "url: " + server.URL + "\ncatalog: c\n", "ca_file: " + path + "\n"
}

func TestLogins(t *testing.T) {
	result := func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		if given != "Bearer "+secret && given != "Basic "+base64.StdEncoding.EncodeToString([]byte("u:"+secret)) {
			_, password, _ := r.BasicAuth()
			http.Error(w, "refused: "+given+password, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"id": "q", "columns": [{"name": "s", "type": "varchar", "typeSignature": {"rawType": "varchar"}}], "data": [["sales"], ["information_schema"]]}`)
	}
	server, trusted := serve(t, "https", result)
	proxied, alsoTrusted := serve(t, "http", result)
	for config, want := range map[string]string{
		server + trusted + "user: u\npassword: " + secret:      "",
		server + trusted + "token: " + secret:                  "",
		server + trusted + "user: u\npassword: not-" + secret:  "401 Unauthorized",
		server + trusted + "token: not-" + secret:              "401 Unauthorized",
		server + "token: " + secret:                            "certificate",
		proxied + alsoTrusted + "user: u\npassword: " + secret: "without https",
	} {
		names, err := opened(t, config).Schemas(t.Context())
		if want == "" && (err != nil || !slices.Equal(names, []string{"sales"})) ||
			want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret)) {
			t.Errorf("%s\ngave %v, %v", config, names, err)
		}
	}
}

func TestCancelBeforeAnyRow(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	deleted := make(chan string, 2)
	server, trusted := serve(t, "https", func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			cancel()
			<-r.Context().Done()
		} else if !strings.HasPrefix(r.URL.Path, "/v1/query/") { // which the client may try, and which takes a right to kill queries
			deleted <- r.URL.Path + " " + r.Header.Get("Authorization")
		}
	})
	if _, err := opened(t, server+trusted+"token: "+secret).Schemas(ctx); err == nil || len(deleted) != 1 {
		t.Fatalf("it gave %v after %d requests to cancel", err, len(deleted))
	}
	if got := <-deleted; got != "/v1/statement/queued/q/1 Bearer "+secret {
		t.Errorf("the request to cancel was %s", got)
	}
}

func TestBrokenResultIsAnError(t *testing.T) {
	server, trusted := serve(t, "https", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/1") { // and the next page is empty
			fmt.Fprintf(w, `{"id": "q", "nextUri": "https://%s/v1/statement/executing/q/2",
				"columns": [{"name": "s", "type": "varchar", "typeSignature": {"rawType": "varchar"}}], "data": [["sales"]]}`, r.Host)
		}
	})
	if names, err := opened(t, server+trusted+"user: u").Schemas(t.Context()); err == nil {
		t.Errorf("it gave %v", names)
	}
}

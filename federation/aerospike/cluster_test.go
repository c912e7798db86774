package aerospike

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/goleak"

	"github.com/roost-sql/roost/internal/localaerospike"
)

func TestBadConfigsAreRefused(t *testing.T) {
	for config, part := range map[string]string{
		"{}": "hosts takes", "hosts: ['aerospike://me:hunter2@db']": "hosts takes", "hosts: ['db:0']": "hosts takes", "{hosts: [db], splits: 0}": "splits must",
		"{hosts: [db], password: hunter2}": "needs a user", "{hosts: [db], auth: external, user: me, password: hunter2}": "tls: true", "{hosts: [db], auth: pki}": "tls_cert",
		"{hosts: [db], auth: ldap}": "auth must", "{hosts: [db], tls_ca: ca.pem}": "need tls: true", "{hosts: [db], tls: true, tls_key: k}": "go together",
		"{hosts: [db], key_type: double}": "key_type", "{hosts: [db], timeout: 0s}": "timeout", "{hosts: [db], sample_size: 0}": "sample_size",
	} {
		_, err := openConfig(config)
		if wantError(t, err, part); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %v", err)
		}
	}
}

// selfSigned returns a file with a certificate for db.test and its key, and a server's config that wants the same of clients.
func selfSigned(t *testing.T) (string, *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"db.test"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path, pool := filepath.Join(t.TempDir(), "db.pem"), x509.NewCertPool()
	check(t, os.WriteFile(path, text, 0o600))
	pool.AppendCertsFromPEM(text)
	return path, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
}

func TestCredentialsAndTLS(t *testing.T) {
	file, config := selfSigned(t)
	server, err := localaerospike.Simulate(localaerospike.Options{User: "me", Password: "hunter2", TLS: config})
	check(t, err)
	t.Cleanup(server.Close)
	s, ca := &source{Server: server}, "tls_ca: "+file+", "
	good := "tls: true, tls_name: db.test, " + ca + "tls_cert: " + file + ", tls_key: " + file + ", user: me, password: hunter2"
	describe(t, mustOpen(t, s.config(good)), "__default") // which scans
	for _, c := range []struct{ old, new, part string }{
		{"hunter2", "hunter22", "credential"}, {"user: me, password: hunter2", "", "not authenticated"}, {"db.test", "other.test", "other.test"},
		{ca, "", "unknown authority"}, {ca, "tls_ca: missing.pem, ", "tls_ca must"}, {"tls: true", "tls: true, cluster_name: other", "cluster name"},
	} {
		_, err := mustOpen(t, s.config(strings.Replace(good, c.old, c.new, 1))).Schemas(t.Context())
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), c.part) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q for %q gave %v", c.new, c.old, err)
		}
	}
}

func TestALostClusterFailsFastAndIsFoundAgain(t *testing.T) {
	first := simulate(t, localaerospike.Options{})
	first.Close()
	c := mustOpen(t, first.config("splits: 1, timeout: 2s"))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for range 2 { // before there is a client, and after
		_, err := c.Schemas(ctx)
		wantError(t, err, "cannot connect to "+first.Address)
		s := simulate(t, localaerospike.Options{Listen: first.Address})
		set := s.newSet(t, numbered(10, onlyID))
		_, err = backoff.Retry(ctx, func() ([]string, error) { return c.Schemas(ctx) }, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)))
		check(t, err)
		table := describe(t, c, set)
		wantMultiples(t, 1, 10, c, table)
		s.Close()
		_, err = readIDs(ctx, c, table)
		wantError(t, err, "connection refused") // which the client would not say
	}
}

func TestABrokenScanResumesOrFails(t *testing.T) {
	var sent, every atomic.Int64
	s := simulate(t, localaerospike.Options{BeforeScanned: func() error {
		if n := every.Load(); n > 0 && sent.Add(1)%n == 0 {
			return errors.New("broken")
		}
		return nil
	}})
	c := mustOpen(t, s.config("splits: 1, sample_size: 10000"))
	table := describe(t, c, s.newSet(t, numbered(9000, onlyID)))
	every.Store(4000)
	wantMultiples(t, 1, 9000, c, table)
	every.Store(100)
	if ids, err := readIDs(t.Context(), c, table); err == nil {
		t.Errorf("a scan that kept breaking gave %d rows", len(ids))
	}
}

func TestContextsEndCallsToSilentNodes(t *testing.T) {
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, others) })
	stopped := errors.New("stopped")

	scanning, stopScanning := context.WithCancelCause(t.Context())
	var silent atomic.Bool
	s := simulate(t, localaerospike.Options{BeforeScanned: func() error {
		if silent.Load() {
			stopScanning(stopped)
			<-t.Context().Done()
		}
		return nil
	}})
	c := mustOpen(t, s.config("splits: 1, record_timeout: 1h"))
	table := describe(t, c, s.newSet(t, numbered(1000, onlyID)))
	c.cluster.calls.Wait()
	silent.Store(true)
	if _, err := readIDs(scanning, c, table); !errors.Is(err, stopped) {
		t.Errorf("the scan gave %v", err)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	connecting, stopConnecting := context.WithCancelCause(t.Context())
	go func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			stopConnecting(stopped)
			<-t.Context().Done()
			conn.Close()
		}
	}()
	if _, err := mustOpen(t, "{timeout: 1h, hosts: ['"+listener.Addr().String()+"']}").Schemas(connecting); !errors.Is(err, stopped) {
		t.Errorf("connecting gave %v", err)
	}
}

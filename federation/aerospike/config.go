package aerospike

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
)

type config struct {
	// Hosts are seeds, as HOST or HOST:PORT.
	Hosts             []string `yaml:"hosts"`
	ClusterName       string   `yaml:"cluster_name"`
	ServicesAlternate bool     `yaml:"services_alternate"`
	Auth              string   `yaml:"auth"`
	User              string   `yaml:"user"`
	Password          string   `yaml:"password"`
	TLS               bool     `yaml:"tls"`
	// TLSName is what the nodes' certificates must be for.
	TLSName string `yaml:"tls_name"`
	TLSCA   string `yaml:"tls_ca"`
	TLSCert string `yaml:"tls_cert"`
	TLSKey  string `yaml:"tls_key"`
	// Timeout bounds connecting and listing, and RecordTimeout a node's silence while records are read or written.
	Timeout       time.Duration `yaml:"timeout"`
	RecordTimeout time.Duration `yaml:"record_timeout"`

	// Definitions is a folder of JSON files, which only the coordinator reads.
	Definitions string        `yaml:"definitions"`
	SampleSize  int           `yaml:"sample_size"`
	SampleTTL   time.Duration `yaml:"sample_ttl"`
	// Strict fails a query that meets a value which its table has no place for.
	Strict bool `yaml:"strict"`
	// DefaultSet names the table of the records that are in no set.
	DefaultSet string `yaml:"default_set"`

	KeyColumn string `yaml:"key_column"`
	KeyHidden bool   `yaml:"key_hidden"`
	// KeyType is for a set of which no sampled record has its key.
	KeyType string `yaml:"key_type"`
	// FindUnstoredKeys lets a loose schema's lookup find records whose keys a scan gives as NULL.
	FindUnstoredKeys bool `yaml:"find_unstored_keys"`

	Splits           int  `yaml:"splits"`
	RecordsPerSecond int  `yaml:"records_per_second"`
	InsertRequireKey bool `yaml:"insert_require_key"`
	InsertReplaces   bool `yaml:"insert_replaces"`
}

func defaults() config {
	return config{
		Auth: "internal", Timeout: 5 * time.Second, RecordTimeout: 2 * time.Minute, SampleSize: 1000, SampleTTL: 30 * time.Minute, Strict: true,
		DefaultSet: "__default", KeyColumn: "__key", KeyHidden: true, Splits: 16, InsertRequireKey: true,
	}
}

const defaultPort, maxSplits = "3000", 16 * partitions

var authModes = map[string]as.AuthMode{"internal": as.AuthModeInternal, "external": as.AuthModeExternal, "pki": as.AuthModePKI}

func (c *config) validate() error {
	switch _, knowsAuth := authModes[c.Auth]; {
	case !knowsAuth:
		return errors.New("auth must be internal, external or pki")
	case c.Auth == "pki" && (c.TLSCert == "" || c.User != "" || c.Password != ""):
		return errors.New("auth: pki takes tls_cert and tls_key, and no user or password")
	case c.Auth == "external" && (!c.TLS || c.User == ""):
		return errors.New("auth: external takes a user, and tls: true since it sends the password itself")
	case c.User == "" && c.Password != "":
		return errors.New("a password needs a user")
	case !c.TLS && c.TLSName+c.TLSCA+c.TLSCert+c.TLSKey != "":
		return errors.New("tls_name, tls_ca, tls_cert and tls_key need tls: true")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("tls_cert and tls_key go together")
	case c.Timeout < time.Millisecond || c.RecordTimeout < time.Millisecond || c.SampleTTL < 0:
		return errors.New("timeout and record_timeout must be at least 1ms, and sample_ttl not negative")
	case c.SampleSize < 1 || c.RecordsPerSecond < 0:
		return errors.New("sample_size must be at least 1, and records_per_second not negative")
	case c.Splits < 1 || c.Splits > maxSplits:
		return fmt.Errorf("splits must be from 1 to %d", maxSplits)
	case c.KeyColumn == "" || c.DefaultSet == "":
		return errors.New("key_column and default_set must not be empty")
	case c.KeyType != "" && !kinds[kindNamed(c.KeyType)].isKey:
		return errors.New("key_type must be BIGINT, VARCHAR or BLOB")
	}
	_, err := c.seeds()
	return err
}

func (c *config) seeds() (seeds []*as.Host, _ error) {
	bad := errors.New("hosts takes a list such as [db1, db2:3000]") // without the entry, which may be a URL with a password
	for _, address := range c.Hosts {
		if !strings.Contains(address, ":") {
			address += ":" + defaultPort
		}
		name, digits, err := net.SplitHostPort(address)
		port, portErr := strconv.ParseUint(digits, 10, 16)
		if err != nil || portErr != nil || port == 0 || name == "" || strings.ContainsAny(name, "@/, ") {
			return nil, bad
		}
		seeds = append(seeds, &as.Host{Name: name, Port: int(port), TLSName: c.TLSName})
	}
	if seeds == nil {
		return nil, bad
	}
	return seeds, nil
}

func (c *config) clientPolicy() (policy *as.ClientPolicy, err error) {
	policy = as.NewClientPolicy()
	policy.AuthMode, policy.User, policy.Password = authModes[c.Auth], c.User, c.Password
	policy.ClusterName, policy.UseServicesAlternate = c.ClusterName, c.ServicesAlternate
	policy.Timeout, policy.LoginTimeout = c.Timeout, c.Timeout
	policy.LimitConnectionsToQueueSize = false // Roost bounds its reads, and the client would fail one where it should wait
	policy.OpeningConnectionThreshold = 16     // a call that waits for a connection begins another every millisecond
	if c.TLS {
		policy.TlsConfig, err = c.tlsConfig()
	}
	return policy, err
}

func (c *config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCA != "" {
		pem, err := os.ReadFile(c.TLSCA)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("tls_ca must name a readable file of PEM certificates")
		}
	}
	if c.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil { // which would quote a key that was given in place of its file's name
			return nil, errors.New("tls_cert and tls_key must name readable PEM files of a certificate and its key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

package node

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/planner"
)

// The defaults of Config that commands show.
const (
	DefaultListen      = "127.0.0.1:8815"
	DefaultCacheBytes  = 10 << 30
	DefaultMirrorBytes = 10 << 30
	DefaultResultBytes = 4 << 30
	DefaultSpoolBytes  = 1 << 30
	DefaultMaxQueued   = 200
	DefaultRetention   = 24 * time.Hour
	DefaultDrainTime   = 30 * time.Second
)

// Config is all that a process can be told.
type Config struct {
	// Listen is HOST:PORT. Port 0 picks a free one.
	Listen string
	// Advertise is the HOST or HOST:PORT by which others reach this process. The
	// default is Listen, with the machine's name in place of a wildcard.
	Advertise string
	// State is the folder for data and caches. The default is the user's own.
	State string
	// Secret is shared by the nodes of a cluster.
	Secret string
	// TLSCert and TLSKey turn TLS on. TLSCA adds to the authorities that other
	// nodes' certificates may come from; TLSCert itself is always one.
	TLSCert, TLSKey, TLSCA string
	// MutualTLS says who must show a certificate from TLSCA. The default is MutualOff.
	MutualTLS string
	// Insecure allows an address beyond loopback without a password and TLS.
	Insecure bool
	// Connectors are those that the program has. Every node of a cluster needs the same.
	Connectors federated.Connectors
	// Log is silent by default.
	Log *zap.Logger

	// Sources are a coordinator's folders, files and buckets, each as PATH or SCHEMA=PATH.
	Sources []string
	// Tables, Icebergs and Federated are as in coordinator.Lake.
	Tables        map[string]connector.Options
	Icebergs      map[string]iceberg.Config
	Federated     map[string]federated.Config
	Administrator auth.Administrator
	OIDC          auth.OIDC
	// Warehouse is the folder or bucket for the tables that users create. The default is in State.
	Warehouse string
	// Retention is for how long what no table has any more stays on disk.
	Retention time.Duration
	// Transactions makes a coordinator offer Flight SQL's.
	Transactions bool
	// Proxy makes a coordinator name no worker's address to clients.
	Proxy bool
	// SplitBytes is where large files are cut.
	SplitBytes int64
	Limits     planner.Limits
	// MaxQueryTime is unlimited at 0. WorkerTimeout is how long a worker may be silent.
	MaxQueryTime, WorkerTimeout time.Duration
	// Workers is how many workers run inside a coordinator's process.
	Workers int

	// Join is the coordinator of a worker in a process of its own.
	Join string
	// CacheOnly makes it run no tasks, and keep bytes for those that do.
	CacheOnly bool
	// DrainTime is how long such a worker may take to finish its work when it is told to stop.
	DrainTime time.Duration
	// MaxRunning and MaxQueued are for each worker, as in worker.Options.
	MaxRunning, MaxQueued int
	// These are shared evenly between the workers of the process. Threads defaults
	// to the number of cores, and Memory to 80% of the machine's.
	Threads                                                  int
	Memory, CacheBytes, MirrorBytes, ResultBytes, SpoolBytes int64
}

var schemaPrefix = regexp.MustCompile(`^([\pL_][\pL\pN_]*)=(.+)$`)

func (c Config) lake() coordinator.Lake {
	sources := make([]files.Source, len(c.Sources))
	for i, argument := range c.Sources {
		sources[i] = files.Source{Schema: catalog.DefaultSchema, Path: argument}
		// A partition folder, such as year=2024, has the same form.
		if _, err := os.Stat(argument); err != nil {
			if parts := schemaPrefix.FindStringSubmatch(argument); parts != nil {
				sources[i] = files.Source{Schema: parts[1], Path: parts[2]}
			}
		}
	}
	return coordinator.Lake{Sources: sources, Tables: c.Tables, Icebergs: c.Icebergs, Federated: c.Federated, Connectors: c.Connectors}
}

// checkExposure refuses to serve beyond loopback without a password and TLS.
func (c Config) checkExposure(hasPassword bool) error {
	// An address that does not resolve is left for listening to report.
	if address, err := net.ResolveTCPAddr("tcp", c.Listen); err != nil || address.IP.IsLoopback() || c.Insecure {
		return nil
	}
	var missing []string
	if !hasPassword {
		missing = append(missing, "a password (ROOST_PASSWORD, on the coordinator)")
	}
	if c.TLSCert == "" {
		missing = append(missing, "TLS (--tls-cert and --tls-key)")
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("listening on %s needs %s; or pass --insecure", c.Listen, strings.Join(missing, " and "))
}

// checkOIDC refuses a provider that would not be asked, or whose keys could be forged on their way.
func (c Config) checkOIDC() error {
	issuer, err := url.Parse(c.OIDC.Issuer)
	switch {
	case c.OIDC.Issuer == "" && c.OIDC.Audience == "":
		return nil
	case c.OIDC.Issuer == "" || c.OIDC.Audience == "":
		return errors.New("--oidc-issuer and --oidc-audience go together")
	case c.Administrator.Password == "":
		return errors.New("--oidc-issuer needs ROOST_PASSWORD, for the administrator who creates the users")
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !c.Insecure && issuer.Hostname() != "localhost" && !net.ParseIP(issuer.Hostname()).IsLoopback()):
		return errors.New("--oidc-issuer must be an https URL; http is for loopback, or with --insecure")
	}
	return nil
}

package command

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/spelling"
)

// settings are what a command was told. A flag outranks its ROOST_* variable,
// which outranks its key in the config file.
type settings struct {
	node.Config
	configFile, logLevel string
}

func (s *settings) commonFlags(flags *pflag.FlagSet, logLevel string) {
	flags.StringVar(&s.configFile, "config", "", "YAML `FILE` with the values of flags, and sources, tables and catalogs")
	flags.StringVar(&s.State, "state", "", "`DIR` for data and caches (default: the user's data and cache folders)")
	flags.StringVar(&s.logLevel, "log-level", logLevel, "`LEVEL` of logging: debug, info, warn or error")
	flags.StringVar(&s.TLSCA, "tls-ca", "", "PEM `FILE` of authorities to trust, besides the system's")
}

func (s *settings) serverFlags(flags *pflag.FlagSet, listen, logLevel string) {
	s.commonFlags(flags, logLevel)
	flags.StringVar(&s.Listen, "listen", listen, "`HOST:PORT` to serve on; port 0 picks one")
	flags.StringVar(&s.Advertise, "advertise", "", "`HOST[:PORT]` by which others reach this process (default: --listen)")
	flags.StringVar(&s.TLSCert, "tls-cert", "", "PEM certificate `FILE`; turns TLS on")
	flags.StringVar(&s.TLSKey, "tls-key", "", "PEM key `FILE`")
	flags.StringVar(&s.MutualTLS, "mutual-tls", node.MutualOff, "`WHO` must show a certificate from --tls-ca: off, nodes or all")
	flags.BoolVar(&s.Insecure, "insecure", false, "allow an address beyond loopback without a password and TLS")
}

func (s *settings) coordinatorFlags(flags *pflag.FlagSet) {
	s.SplitBytes = files.DefaultSplitBytes
	flags.BoolVar(&s.Proxy, "proxy", false, "name no worker addresses, for clients that cannot reach them")
	flags.DurationVar(&s.Retention, "retention", node.DefaultRetention, "how long a table's old snapshots, and then their files, are kept")
	flags.BoolVar(&s.Transactions, "transactions", false, "offer Flight SQL transactions; Python ADBC then needs commit() or autocommit=True")
	flags.StringVar(&s.OIDC.Issuer, "oidc-issuer", "", "`URL` of an OIDC provider whose JWTs stand for users")
	flags.StringVar(&s.OIDC.Audience, "oidc-audience", "", "`NAME` that such a JWT must have in its aud")
	flags.StringVar(&s.OIDC.UserClaim, "oidc-user-claim", "sub", "`CLAIM` of such a JWT that holds the user's name")
	s.warehouseFlag(flags)
	flags.Var((*size)(&s.SplitBytes), "split-size", "where large files are cut for sharing out")
	s.Limits = planner.Limits{DivideBytes: planner.DefaultDivideBytes, BroadcastBytes: planner.DefaultBroadcastBytes}
	flags.Var((*size)(&s.Limits.DivideBytes), "divide-size", "how much a join or aggregate must read to be spread over the workers")
	flags.Var((*size)(&s.Limits.BroadcastBytes), "broadcast-size", "the largest table that every worker reads and caches whole")
	flags.DurationVar(&s.MaxQueryTime, "max-query-time", 0, "how long a query may run, such as 10m (default: no limit)")
	flags.DurationVar(&s.WorkerTimeout, "worker-timeout", cluster.HeartbeatTimeout, "how long a worker may be silent before its tasks run elsewhere")
}

func (s *settings) warehouseFlag(flags *pflag.FlagSet) {
	flags.StringVar(&s.Warehouse, "warehouse", "", "folder or bucket `URL` for the tables that users create (default: in the data folder)")
}

func (s *settings) workerFlags(flags *pflag.FlagSet) {
	s.CacheBytes, s.ResultBytes, s.SpoolBytes = node.DefaultCacheBytes, node.DefaultResultBytes, node.DefaultSpoolBytes
	s.MirrorBytes = node.DefaultMirrorBytes
	flags.IntVar(&s.Threads, "threads", 0, "threads for queries (default: one for each core)")
	flags.Var((*size)(&s.Memory), "memory", "memory for queries and cached columns (default: 80% of the machine's)")
	flags.Var((*size)(&s.CacheBytes), "cache-size", "disk for the column cache; 0 turns it off")
	flags.Var((*size)(&s.MirrorBytes), "byte-cache-size", "disk for the bytes of objects in buckets; 0 keeps none after their query")
	flags.Var((*size)(&s.ResultBytes), "result-cache-size", "disk for results that are reused; 0 turns that off, and fragments too")
	flags.Var((*size)(&s.SpoolBytes), "spool-size", "room for results that wait for their readers")
	flags.IntVar(&s.MaxRunning, "max-running", 0, "tasks that a worker runs at once (default: its threads and two more)")
	flags.IntVar(&s.MaxQueued, "max-queued", node.DefaultMaxQueued, "queries of one user that may wait at a worker")
}

const minWorkerTimeout = 100 * time.Millisecond

// load completes the settings once the command line is parsed.
func (s *settings) load(command *cobra.Command, sources []string) error {
	var err error
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := "ROOST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed {
			if setErr := command.Flags().Set(flag.Name, value); setErr != nil {
				err = fmt.Errorf("%s: %w", variable, setErr)
			}
		}
	})
	if err != nil {
		return err
	}
	if s.Sources = sources; s.configFile != "" {
		if err := s.readFile(command); err != nil {
			return fmt.Errorf("%s: %w", s.configFile, err)
		}
	}

	s.Secret = os.Getenv("ROOST_CLUSTER_SECRET")
	s.Administrator = auth.Administrator{User: cmp.Or(os.Getenv("ROOST_USER"), "admin"), Password: os.Getenv("ROOST_PASSWORD")}
	switch {
	case os.Getenv("ROOST_USER") != "" && s.Administrator.Password == "":
		return errors.New("ROOST_USER is set but ROOST_PASSWORD is not")
	case strings.Contains(s.Administrator.User, ":"):
		return errors.New("ROOST_USER cannot hold a colon")
	case s.Threads < 0 || s.MaxRunning < 0 || s.MaxQueued < 0 || s.MaxQueryTime < 0 || s.DrainTime < 0:
		return errors.New("--threads, --max-running, --max-queued, --max-query-time and --drain-time cannot be negative")
	case s.Retention <= 0 && command.Flags().Lookup("retention") != nil:
		return errors.New("--retention must be above zero")
	case s.WorkerTimeout != 0 && s.WorkerTimeout < minWorkerTimeout:
		return fmt.Errorf("--worker-timeout must be at least %v", minWorkerTimeout)
	}
	level, err := zapcore.ParseLevel(s.logLevel)
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	s.Log = zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.Lock(os.Stderr), level))
	return err
}

// readFile accepts the flags of every command, so that one file can serve a cluster.
func (s *settings) readFile(command *cobra.Command) error {
	content, err := os.ReadFile(s.configFile)
	if err != nil {
		return err
	}
	var file struct {
		Sources  []string             `yaml:"sources"`
		Tables   map[string]yaml.Node `yaml:"tables"`
		Catalogs map[string]yaml.Node `yaml:"catalogs"`
		Flags    map[string]yaml.Node `yaml:",inline"`
	}
	if err := yaml.Unmarshal(content, &file); err != nil {
		return err
	}
	if len(s.Sources) == 0 {
		s.Sources = file.Sources
	}
	// A worker is told all that it needs of these, and need not have their secrets.
	if command.Flags().Lookup("join") == nil {
		if s.Tables, err = readTables(file.Tables); err != nil {
			return err
		}
		if err = s.readCatalogs(file.Catalogs); err != nil {
			return err
		}
	}
	known := []string{"sources", "tables", "catalogs"}
	for _, other := range command.Root().Commands() {
		other.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	}
	for _, key := range slices.Sorted(maps.Keys(file.Flags)) {
		name, value := strings.ReplaceAll(key, "_", "-"), file.Flags[key]
		switch flag := command.Flags().Lookup(name); {
		case !slices.Contains(known, name):
			return fmt.Errorf("unknown key %q%s", key, spelling.Hint(name, known))
		case value.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s takes a single value", key)
		case flag != nil && !flag.Changed:
			if err := flag.Value.Set(value.Value); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return nil
}

// A size is a flag for a number of bytes, such as 512MB or 10GiB.
type size int64

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 {
		return errors.New("not a size, such as 512MB or 10GiB")
	}
	*s = size(bytes)
	return nil
}

func (s *size) String() string {
	if *s == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s)))
}

func (*size) Type() string { return "SIZE" }

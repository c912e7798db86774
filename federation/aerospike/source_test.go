package aerospike

import (
	"crypto/rand"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"
	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/localaerospike"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/strictyaml"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("expected an error with %q, and got %v", part, err)
	}
}

// A source is a server and a bare client of it.
type source struct {
	*localaerospike.Server
	client *as.Client
}

// start gives the real server, if there is one.
func start(t testing.TB) *source {
	server, err := localaerospike.Start()
	check(t, err)
	return connectTo(t, server)
}

func simulate(t *testing.T, options localaerospike.Options) *source {
	server, err := localaerospike.Simulate(options)
	check(t, err)
	return connectTo(t, server)
}

func connectTo(t testing.TB, server *localaerospike.Server) *source {
	t.Cleanup(server.Close)
	hosts, err := as.NewHosts(server.Address)
	check(t, err)
	client, err := as.NewClientWithPolicyAndHost(nil, hosts...)
	check(t, err)
	t.Cleanup(client.Close)
	return &source{server, client}
}

func (s *source) config(more string) string { return "{hosts: ['" + s.Address + "'], " + more + "}" }

// records are by key.
type records map[any]as.BinMap

func numbered(count int, bins func(i int) as.BinMap) records {
	all := records{}
	for i := range count {
		all[i] = bins(i)
	}
	return all
}

func onlyID(i int) as.BinMap { return as.BinMap{"id": i} }

func (s *source) write(set string, sendKey bool, all records) error {
	policy, batch := as.NewBatchWritePolicy(), as.NewWriteBatchPolicy()
	policy.SendKey, batch.TotalTimeout, batch.ReplicaPolicy = sendKey, 0, as.MASTER
	for keys := range slices.Chunk(slices.Collect(maps.Keys(all)), keysPerBatch) {
		var writes []as.BatchRecordIfc
		for _, value := range keys {
			key, err := as.NewKey(localaerospike.Namespace, set, value)
			if err != nil {
				return err
			}
			var puts []*as.Operation
			for name, value := range all[value] {
				puts = append(puts, as.PutOp(as.NewBin(name, value)))
			}
			writes = append(writes, as.NewBatchWrite(policy, key, puts...))
		}
		if err := s.client.BatchOperate(batch, writes); err != nil {
			return err
		}
		for _, write := range writes {
			if code := write.BatchRec().ResultCode; code != types.OK {
				return &as.AerospikeError{ResultCode: code}
			}
		}
	}
	return nil
}

// newSet has another name each time, so that a real server can be used again.
func (s *source) newSet(t testing.TB, all records) string {
	set := "s" + strings.ToLower(rand.Text()[:8])
	check(t, s.write(set, true, all))
	t.Cleanup(func() { _ = s.client.Truncate(nil, localaerospike.Namespace, set, nil) }) // the test may have stopped the server
	return set
}

func openConfig(config string) (*catalog, error) {
	opened, err := open(func(into any) error {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(config), &document); err != nil {
			return err
		}
		return strictyaml.Decode(document.Content[0], into)
	})
	c, _ := opened.(*catalog)
	return c, err
}

func mustOpen(t testing.TB, config string) *catalog {
	c, err := openConfig(config)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

// A roost has a source as two catalogs, pushed and plain. In its statements @ is the source's namespace.
type roost struct {
	*testing.T
	client *clients.Client
}

func (s *source) roost(t *testing.T, more string) roost {
	options := []byte(s.config(more))
	n, err := node.StartCoordinator(t.Context(), node.Config{
		Listen: "127.0.0.1:0", State: filepath.Join(t.TempDir(), "state"), Workers: 1, Threads: 2, Memory: 1 << 30, MaxQueued: node.DefaultMaxQueued,
		CacheBytes: 1 << 30, ResultBytes: 1 << 30, SpoolBytes: 1 << 30, Limits: planner.Limits{BroadcastBytes: planner.DefaultBroadcastBytes},
		Connectors: federated.Connectors{Connector},
		Federated:  map[string]federated.Config{"pushed": {Type: Connector.Type, Options: options}, "plain": {Type: Connector.Type, Options: options, NoPushdown: true}},
	})
	check(t, err)
	t.Cleanup(func() { n.Close() })
	client, err := clients.Connect(t.Context(), n.Location, clients.Options{})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return roost{t, client}
}

func in(catalog, sql string) string {
	return strings.ReplaceAll(sql, "@", catalog+"."+localaerospike.Namespace+".")
}

// text has commas between values, and semicolons between rows.
func (r roost) text(catalog, sql string) (string, error) {
	result, err := r.client.Query(r.Context(), in(catalog, sql))
	if err != nil {
		return "", err
	}
	a, err := answer.Read(result)
	if err != nil {
		return "", err
	}
	rows := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		rows[i] = strings.Join(row, ",")
	}
	return strings.ReplaceAll(strings.Join(rows, ";"), answer.Null, "NULL"), nil
}

func (r roost) exec(sql string) error {
	_, err := r.client.Exec(r.Context(), in("pushed", sql))
	return err
}

func (r roost) wantIn(catalog, sql, want string) {
	r.Helper()
	if got, err := r.text(catalog, sql); err != nil || got != want {
		r.Errorf("%s\n got %s, %v\nwant %s", in(catalog, sql), got, err, want)
	}
}

// want checks an answer with pushdown and without.
func (r roost) want(sql, want string) {
	r.Helper()
	r.wantIn("pushed", sql, want)
	r.wantIn("plain", sql, want)
}

// wantIDs checks which of a set's ids pass each condition.
func (r roost) wantIDs(set string, byCondition map[string]string) {
	r.Helper()
	for condition, ids := range byCondition {
		r.want("SELECT id FROM @"+set+" WHERE "+condition+" ORDER BY id", ids)
	}
}

func (r roost) wantColumns(set, want string) {
	r.Helper()
	r.want("SELECT column_name, column_type FROM (DESCRIBE @"+set+")", want)
}

func (r roost) wantFailure(sql, part string) {
	r.Helper()
	for _, catalog := range []string{"pushed", "plain"} {
		_, err := r.text(catalog, sql)
		wantError(r.T, err, part)
	}
}

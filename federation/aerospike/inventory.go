package aerospike

import (
	"context"
	"errors"
	"strconv"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// An inventory has the sets of each namespace. The records that are in none are under "".
type inventory map[string]map[string]setState

type setState struct {
	// records is an estimate. It leaves out replicas.
	records float64
	// truncated tells one truncation from another.
	truncated int64
}

// inventory asks all nodes at once. It does without those that fail, as a scan will.
func (c *cluster) inventory(ctx context.Context) (inventory, error) {
	client, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return await(ctx, c, func() (inventory, error) {
		type answer struct {
			info map[string]string
			err  error
		}
		nodes := client.GetNodes()
		answers := make(chan answer, len(nodes))
		for _, node := range nodes {
			c.calls.Go(func() {
				info, err := c.ask(node)
				answers <- answer{info, err}
			})
		}
		all, failure := inventory{}, errors.New("no node answers")
		for range nodes {
			if a := <-answers; a.err != nil {
				failure = a.err
			} else {
				all.add(a.info)
			}
		}
		if len(all) == 0 {
			return nil, c.unreachable(failure)
		}
		return all, nil
	})
}

// ask returns a node's sets, and the statistics of each of its namespaces.
func (c *cluster) ask(node *as.Node) (map[string]string, error) {
	policy := &as.InfoPolicy{Timeout: c.config.Timeout}
	info, err := node.RequestInfo(policy, "namespaces")
	if err != nil {
		return nil, err
	}
	names := []string{"sets"}
	for namespace := range strings.SplitSeq(info["namespaces"], ";") {
		names = append(names, "namespace/"+namespace)
	}
	if info, err = node.RequestInfo(policy, names...); err != nil {
		return nil, err
	}
	for _, name := range names {
		if text, answered := info[name]; !answered || strings.HasPrefix(text, "ERROR") {
			return nil, errors.New("a node refused to list its sets " + text)
		}
	}
	return info, nil
}

func (all inventory) add(info map[string]string) {
	copies := map[string]float64{}
	count := func(namespace, set string, objects, truncated int64) {
		if all[namespace] == nil {
			all[namespace] = map[string]setState{}
		}
		state := all[namespace][set]
		all[namespace][set] = setState{state.records + float64(objects)/max(copies[namespace], 1), max(state.truncated, truncated)}
	}
	for name, text := range info {
		if namespace, ok := strings.CutPrefix(name, "namespace/"); ok {
			statistics := parsePairs(text, ";")
			copies[namespace] = float64(statistics.number("effective_replication_factor"))
			count(namespace, "", statistics.number("objects"), 0)
		}
	}
	for text := range strings.SplitSeq(info["sets"], ";") {
		if set := parsePairs(text, ":"); set["set"] != "" {
			count(set["ns"], set["set"], set.number("objects"), set.number("truncate_lut"))
			count(set["ns"], "", -set.number("objects"), 0)
		}
	}
}

type pairs map[string]string

func parsePairs(text, separator string) pairs {
	all := pairs{}
	for pair := range strings.SplitSeq(text, separator) {
		name, value, _ := strings.Cut(pair, "=")
		all[name] = value
	}
	return all
}

func (p pairs) number(name string) int64 {
	n, _ := strconv.ParseInt(p[name], 10, 64) // one that is missing is 0
	return n
}

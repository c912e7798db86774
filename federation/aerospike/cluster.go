package aerospike

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"golang.org/x/sync/singleflight"
)

// A cluster has the client, which takes no contexts. So each of its calls runs on a goroutine
// that the caller can leave behind, and that ends by the client's own timeouts.
type cluster struct {
	config  *config
	dialing singleflight.Group
	calls   sync.WaitGroup

	mu sync.Mutex
	// client is nil until a connection has succeeded. From then on it finds lost nodes again by itself.
	client *as.Client
	closed bool
}

var errClosed = errors.New("it is closed")

// await returns what call does, unless the context ends first.
func await[T any](ctx context.Context, c *cluster, call func() (T, error)) (none T, _ error) {
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	var result T
	done := make(chan error, 1)
	c.calls.Go(func() {
		var err error
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the Aerospike client panicked: %v", p)
			}
			done <- err
		}()
		result, err = call()
	})
	patience := time.NewTicker(tick)
	defer patience.Stop()
	failure, err := receive(ctx, c, done, patience)
	if err != nil {
		return none, err
	}
	return result, failure
}

// A wait is checked on within half a second, and then every two seconds.
const tick, ticksPerProbe = 250 * time.Millisecond, 8

// receive waits for the client, and gives up once no node can be reached. The client
// itself would go on trying to connect until it had counted the nodes out.
func receive[T any](ctx context.Context, c *cluster, from <-chan T, patience *time.Ticker) (none T, _ error) {
	for ticks := 0; ; ticks++ {
		select {
		case received := <-from:
			return received, nil
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-patience.C:
		}
		if ticks%ticksPerProbe != 1 { // the first may have come at once
			continue
		} else if err := c.probe(ctx); err != nil {
			return none, cmp.Or(context.Cause(ctx), c.unreachable(err))
		}
	}
}

// probe fails if the client knows of nodes, and none takes a connection.
func (c *cluster) probe(ctx context.Context) (err error) {
	client, _ := c.current()
	if client == nil {
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, c.config.Timeout)
	defer stop()
	nodes := client.GetNodes()
	outcomes := make(chan error, len(nodes))
	for _, node := range nodes {
		c.calls.Go(func() {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", node.GetHost().String())
			if outcomes <- err; err == nil {
				conn.Close()
			}
		})
	}
	for range nodes {
		if err = <-outcomes; err == nil {
			break
		}
	}
	return err
}

func (c *cluster) current() (_ *as.Client, closed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.client, c.closed
}

func (c *cluster) connect(ctx context.Context) (*as.Client, error) {
	return await(ctx, c, func() (*as.Client, error) {
		client, err, _ := c.dialing.Do("", func() (any, error) { return c.dial() })
		return client.(*as.Client), err
	})
}

func (c *cluster) dial() (*as.Client, error) {
	client, closed := c.current()
	if closed {
		return nil, errClosed
	} else if client != nil {
		return client, nil
	}
	seeds, _ := c.config.seeds() // they have been validated
	policy, err := c.config.clientPolicy()
	if err != nil {
		return nil, err
	}
	if client, err = as.NewClientWithPolicyAndHost(policy, seeds...); err != nil {
		return nil, c.unreachable(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		client.Close()
		return nil, errClosed
	}
	c.client = client
	return client, nil
}

func (c *cluster) unreachable(err error) error {
	return fmt.Errorf("cannot connect to %s: %w", strings.Join(c.config.Hosts, ", "), plainly(err))
}

// close does not wait long for calls to a node that is silent, since nothing can interrupt those.
func (c *cluster) close() {
	c.mu.Lock()
	client := c.client
	c.client, c.closed = nil, true
	c.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if c.calls.Wait(); client != nil {
			client.Close()
		}
	}()
	select {
	case <-ended:
	case <-time.After(c.config.Timeout):
	}
}

func (c *cluster) batchPolicy() *as.BatchPolicy {
	policy := as.NewBatchPolicy()
	policy.TotalTimeout, policy.SocketTimeout, policy.ConcurrentNodes = 0, c.config.RecordTimeout, 0
	policy.ReplicaPolicy = as.MASTER // or each wait for a new connection would use up an attempt, on a replica
	return policy
}

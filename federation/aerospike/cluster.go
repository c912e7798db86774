package aerospike

import (
	"context"
	"errors"
	"fmt"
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
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (c *cluster) connect(ctx context.Context) (*as.Client, error) {
	return await(ctx, c, func() (*as.Client, error) {
		client, err, _ := c.dialing.Do("", func() (any, error) { return c.dial() })
		return client.(*as.Client), err
	})
}

func (c *cluster) dial() (*as.Client, error) {
	c.mu.Lock()
	client, closed := c.client, c.closed
	if c.mu.Unlock(); closed {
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
	return policy
}

// Package node puts a process together from a Config: a coordinator, workers or
// both, with their ports, state folders and credentials. It holds no logic of
// queries.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"go.uber.org/zap"

	"github.com/roost-sql/roost/flightsql"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/state"
	"github.com/roost-sql/roost/worker"
)

// A Node is a running process's servers.
type Node struct {
	// Location is the coordinator's, or the worker's if there is no coordinator.
	Location string

	config   Config
	dirs     state.Dirs
	embedded sync.Map // worker id -> cluster.Worker
	// Close runs these from last to first. leave goes before all the others.
	cleanup, leave []func()
}

// Close takes the workers out of the cluster, lets open streams end, and stops.
func (n *Node) Close() {
	for _, steps := range [][]func(){n.leave, n.cleanup} {
		for _, step := range slices.Backward(steps) {
			step()
		}
	}
	n.leave, n.cleanup = nil, nil
}

func start(ctx context.Context, config Config, steps func(*Node, context.Context) error) (_ *Node, err error) {
	if config.Log == nil {
		config.Log = zap.NewNop()
	}
	n := &Node{config: config}
	if n.dirs, err = state.Locate(config.State); err != nil {
		return nil, err
	}
	if err := steps(n, ctx); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

var errNoSecret = errors.New("set ROOST_CLUSTER_SECRET to the same long random text on the coordinator and its workers")

// StartCoordinator returns when the coordinator and its embedded workers can take queries.
func StartCoordinator(ctx context.Context, config Config) (*Node, error) {
	return start(ctx, config, (*Node).startCoordinator)
}

// StartWorker returns when the worker has joined its coordinator.
func StartWorker(ctx context.Context, config Config) (*Node, error) {
	return start(ctx, config, (*Node).startWorker)
}

func (n *Node) startCoordinator(ctx context.Context) (err error) {
	config := &n.config
	if config.Secret == "" && config.Workers == 0 {
		return errNoSecret
	}
	if err := cmp.Or(config.checkExposure(config.Administrator.Password != ""), config.checkOIDC(), n.checkStateIsApart()); err != nil {
		return err
	}
	if config.Secret == "" {
		if config.Secret, err = n.dirs.Secret(); err != nil {
			return err
		}
	}
	s, err := config.listen(config.Listen, config.Advertise)
	if err != nil {
		return err
	}
	// Stopped before the workers and the coordinator, which its streams use.
	defer func() { n.cleanup = append(n.cleanup, s.close) }()
	n.Location = s.location
	dialer, err := n.dialer()
	if err != nil {
		return err
	}
	slot, err := n.takeSlot("coordinator")
	if err != nil {
		return err
	}
	warehouse, err := n.openWarehouse()
	if err != nil {
		return err
	}
	c, err := coordinator.New(ctx, coordinator.Options{
		Warehouse: warehouse, Catalog: filepath.Join(n.dirs.Data, "catalog.db"), Retention: cmp.Or(config.Retention, DefaultRetention),
		Lake: config.lake(), MetadataDir: slot.BytesDir, SplitBytes: config.SplitBytes,
		Limits: config.Limits, MaxQueryTime: config.MaxQueryTime, WorkerTimeout: config.WorkerTimeout,
		StatisticsDir: filepath.Join(n.dirs.Data, "statistics"),
		Administrator: config.Administrator, OIDC: config.OIDC, Secret: config.Secret, Log: config.Log,
		Dial: func(workerID, location string) (cluster.Worker, error) {
			if w, ok := n.embedded.Load(workerID); ok {
				return w.(cluster.Worker), nil
			}
			return dialer.Worker(location)
		},
	})
	if err != nil {
		return err
	}
	n.cleanup = append(n.cleanup, c.Close)

	s.gate.Settings, s.gate.LogIn, s.gate.Resume = c.Settings, c.LogIn, c.Resume
	service, err := flightsql.NewCoordinatorService(ctx, c, s.gate, flightsql.Options{Proxy: config.Proxy, Transactions: config.Transactions, Log: config.Log})
	if err != nil {
		return err
	}
	n.cleanup = append(n.cleanup, service.Close)
	flight.RegisterFlightServiceServer(s.Server, service)
	cluster.ServeCoordinator(s, c)
	if err := n.embedWorkers(ctx, c); err != nil {
		return err
	}
	s.serve()
	s.health.Resume()
	return nil
}

// embedWorkers gives each of several workers a free port beside the
// coordinator's. A lone one needs none.
func (n *Node) embedWorkers(ctx context.Context, c cluster.Coordinator) error {
	for range n.config.Workers {
		var s *server
		if n.config.Workers > 1 && !n.config.Proxy {
			host, _, _ := net.SplitHostPort(n.config.Listen)
			advertise := n.config.Advertise
			if advertisedHost, _, err := net.SplitHostPort(advertise); err == nil {
				advertise = advertisedHost
			}
			var err error
			if s, err = n.config.listen(net.JoinHostPort(host, "0"), advertise); err != nil {
				return err
			}
		}
		if err := n.addWorker(ctx, s, worker.Membership{Coordinator: c}); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) startWorker(ctx context.Context) error {
	config := &n.config
	if config.Secret == "" {
		return errNoSecret
	}
	// Whether there is a password is known at joining. No client gets in before that.
	if err := config.checkExposure(true); err != nil {
		return err
	}
	config.Workers = 1
	dialer, err := n.dialer()
	if err != nil {
		return err
	}
	location := config.Join
	if !strings.Contains(location, "://") {
		location = cluster.PlainScheme + "://" + config.Join
		if config.TLSCert != "" || config.TLSCA != "" {
			location = cluster.TLSScheme + "://" + config.Join
		}
	}
	c, err := dialer.Coordinator(location)
	if err != nil {
		return err
	}
	n.cleanup = append(n.cleanup, func() { _ = c.Close() })
	s, err := config.listen(config.Listen, config.Advertise)
	if err != nil {
		return err
	}
	n.Location = s.location
	accept := func(settings *clusterpb.Settings) error { return config.checkExposure(settings.PasswordRequired) }
	if err := n.addWorker(ctx, s, worker.Membership{Coordinator: c, Accept: accept}); err != nil {
		return fmt.Errorf("joining %s: %w", location, err)
	}
	return nil
}

// addWorker starts a worker, on s unless that is nil, and joins it to the cluster.
func (n *Node) addWorker(ctx context.Context, s *server, membership worker.Membership) error {
	location := ""
	if s != nil {
		location = s.location
		defer func() { n.cleanup = append(n.cleanup, s.close) }()
	}
	dialer, err := n.dialer()
	if err != nil {
		return err
	}
	peers := &cluster.Peers{Dialer: dialer, Coordinator: membership.Coordinator}
	n.cleanup = append(n.cleanup, peers.Close)
	w, err := n.newWorker(ctx, location, peers)
	if err != nil {
		return err
	}
	n.embedded.Store(w.ID(), w)
	if s != nil {
		s.gate.Settings, s.gate.LogIn = w.Settings, membership.Coordinator.LogIn
		flight.RegisterFlightServiceServer(s.Server, flightsql.NewWorkerService(w, s.gate))
		cluster.ServeWorker(s, w)
		s.serve()
	}
	if err := w.Join(ctx, membership); err != nil {
		return err
	}
	if s != nil {
		s.health.Resume()
	}
	stayCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	var staying sync.WaitGroup
	staying.Go(func() { w.Stay(stayCtx, membership) })
	n.leave = append(n.leave, staying.Wait, leave)
	if n.config.Join != "" {
		n.leave = append(n.leave, func() {
			ctx, cancel := context.WithTimeout(stayCtx, n.config.DrainTime)
			defer cancel()
			s.health.Shutdown()
			w.Drain(ctx, membership)
		})
	}
	return nil
}

func (n *Node) newWorker(ctx context.Context, location string, peers cluster.Fetcher) (_ *worker.Worker, err error) {
	config := &n.config
	if config.Threads == 0 {
		config.Threads = runtime.GOMAXPROCS(0)
	}
	if config.Memory == 0 {
		if config.Memory, err = kernel.DefaultMemory(ctx); err != nil {
			return nil, err
		}
	}
	slot, err := n.takeSlot(map[bool]string{false: "worker", true: "cache"}[config.CacheOnly])
	if err != nil {
		return nil, err
	}
	workers := int64(config.Workers)
	w, err := worker.New(worker.Options{
		ID: slot.WorkerID, Location: location, CacheDir: slot.CacheDir, BytesDir: slot.BytesDir, ResultDir: slot.ResultDir, TempDir: slot.TempDir,
		Threads: max(config.Threads/config.Workers, 1), Memory: config.Memory / workers,
		CacheBytes: config.CacheBytes / workers, ResultBytes: config.ResultBytes / workers, SpoolBytes: config.SpoolBytes / workers,
		MirrorBytes: config.MirrorBytes / workers, CacheOnly: config.CacheOnly,
		MaxRunning: config.MaxRunning, MaxQueued: config.MaxQueued, Peers: peers, Connectors: config.Connectors,
		Log: config.Log.With(zap.String("worker", slot.WorkerID)),
	})
	if err != nil {
		return nil, err
	}
	n.cleanup = append(n.cleanup, w.Close)
	return w, nil
}

func (n *Node) takeSlot(kind string) (*state.Slot, error) {
	slot, err := n.dirs.TakeSlot(kind)
	if err != nil {
		return nil, fmt.Errorf("setting up the %s's state (choose another folder with --state): %w", kind, err)
	}
	n.cleanup = append(n.cleanup, slot.Release)
	return slot, nil
}

func (n *Node) dialer() (cluster.Dialer, error) {
	secure, err := n.config.ClientTLS()
	return cluster.Dialer{Secret: n.config.Secret, TLS: secure}, err
}

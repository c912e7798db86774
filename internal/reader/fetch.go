package reader

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/wire"
)

const (
	// pieceBytes is the most that one request reads. A larger range is read in parallel.
	pieceBytes = 4 << 20
	// Two ranges share a request if the gap between them is small, and all the gaps
	// that are read in a file come to no more than a gapShare of what is wanted.
	maxGapBytes = 1 << 20
	gapShare    = 16
	// peerPatience is how long a peer may send nothing, and how long it is then left alone.
	peerPatience = 5 * time.Second
)

// pieces cuts extents where every node does, so that what one has cached is what another asks for.
func pieces(extents ...cache.Extent) (cut []cache.Extent) {
	for _, e := range extents {
		for offset := e.Offset; offset < e.End(); offset += pieceBytes {
			cut = append(cut, cache.Extent{Offset: offset, Length: min(pieceBytes, e.End()-offset)})
		}
	}
	return cut
}

// fetcher asks each peer in turn for what is still missing, and the store for the rest.
func (r *Reader) fetcher(ctx context.Context, w want) cache.Fetch {
	return func(missing []cache.Extent, put func(cache.Extent, []byte) error) (err error) {
		for _, peer := range w.peers {
			if len(missing) > 0 && peer.WorkerId != r.Self && !r.silent.has(peer) {
				if missing, err = r.fromPeer(ctx, peer, w, missing, put); err != nil {
					return err
				}
			}
		}
		return r.fromStore(ctx, w.File, missing, put)
	}
}

func (r *Reader) fromStore(ctx context.Context, file *clusterpb.File, extents []cache.Extent, put func(cache.Extent, []byte) error) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(storage.MaxRequests)
	for _, run := range merge(extents) {
		requests.Go(func() error {
			start := run[0].Offset
			return r.Stores.Read(ctx, file, start, endOf(run)-start, func(content []byte) (err error) {
				r.Traffic.FromStore.Add(int64(len(content)))
				for i := 0; i < len(run) && err == nil; i++ {
					err = put(run[i], content[run[i].Offset-start:][:run[i].Length])
				}
				return err
			})
		})
	}
	return requests.Wait()
}

func endOf(run []cache.Extent) (end int64) {
	for _, e := range run {
		end = max(end, e.End())
	}
	return end
}

// merge returns the runs of extents that are each worth one request.
func merge(extents []cache.Extent) (runs [][]cache.Extent) {
	extents = slices.SortedFunc(slices.Values(extents), func(a, b cache.Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	var spare int64
	var gaps []int64
	for i, e := range extents {
		if spare += e.Length; i > 0 {
			gaps = append(gaps, max(e.Offset-extents[i-1].End(), 0))
		}
	}
	// The narrowest gaps are bridged first.
	slices.Sort(gaps)
	spare /= gapShare
	widest := int64(0)
	for i := 0; i < len(gaps) && gaps[i] <= maxGapBytes && spare >= 0; i++ {
		if spare -= gaps[i]; spare >= 0 && (i+1 == len(gaps) || gaps[i+1] > gaps[i]) {
			widest = gaps[i]
		}
	}
	for i, e := range extents {
		if last := len(runs) - 1; i > 0 && e.Offset-extents[i-1].End() <= widest && e.End()-runs[last][0].Offset <= pieceBytes {
			runs[last] = append(runs[last], e)
		} else {
			runs = append(runs, []cache.Extent{e})
		}
	}
	return runs
}

const positionBytes = 4

// fromPeer returns the extents that the peer did not send. Its failure is no error.
func (r *Reader) fromPeer(ctx context.Context, peer *clusterpb.Peer, w want, extents []cache.Extent, put func(cache.Extent, []byte) error) ([]cache.Extent, error) {
	request := &clusterpb.BytesRequest{Table: w.table, Quota: w.quota, File: w.File}
	for _, e := range extents {
		request.Offsets, request.Lengths = append(request.Offsets, e.Offset), append(request.Lengths, e.Length)
	}
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(peerPatience, cancel)
	defer watchdog.Stop()
	sent := map[cache.Extent]bool{}
	from := &clusterpb.Output{WorkerId: peer.WorkerId, Location: peer.Location}
	err := r.Peers.Fetch(callCtx, &clusterpb.FetchRequest{Output: from, Bytes: request}, func(frame *wire.Frame) error {
		defer frame.Free()
		watchdog.Reset(peerPatience)
		content := frame.Bytes()
		if len(content) == 0 {
			return nil
		}
		e := extents[binary.LittleEndian.Uint32(content)]
		sent[e] = true
		r.Traffic.FromPeers.Add(e.Length)
		return put(e, content[positionBytes:])
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, cache.ErrDisk):
		return nil, err
	case callCtx.Err() != nil || fault.ClassOf(err) == fault.Unavailable:
		r.silent.add(peer)
	}
	return slices.DeleteFunc(slices.Clone(extents), func(e cache.Extent) bool { return sent[e] }), nil
}

// Serve answers a peer's request from the byte cache, which it first fills from the store if readThrough is set.
func (r *Reader) Serve(ctx context.Context, request *clusterpb.BytesRequest, readThrough bool, send func(*wire.Frame) error) error {
	w := want{File: request.File, table: request.Table, quota: request.Quota, keep: readThrough, settled: true}
	extents := make([]cache.Extent, len(request.Offsets))
	for i := range extents {
		extents[i] = cache.Extent{Offset: request.Offsets[i], Length: request.Lengths[i]}
	}
	mirror := r.Bytes.Open(w.object(w.key()))
	defer mirror.Release()
	if readThrough {
		filled := make(chan error, 1)
		go func() { filled <- mirror.Fill(ctx, w.Size, extents, r.fetcher(ctx, w)) }()
		for waiting := true; waiting; {
			select {
			case err := <-filled:
				if waiting = false; err != nil {
					return err
				}
			case <-time.After(peerPatience / 4):
				_ = send(wire.FrameOf(nil)) // a sign of life; if the caller has gone, so has ctx
			}
		}
	}
	_, err := mirror.Read(extents, func(i int, content []byte) error {
		frame, room := wire.NewFrame(positionBytes + len(content))
		binary.LittleEndian.PutUint32(room, uint32(i))
		copy(room[positionBytes:], content)
		return send(frame)
	})
	return err
}

// silentPeers keeps a frozen peer from costing every file its patience.
type silentPeers struct{ since sync.Map }

func (s *silentPeers) add(peer *clusterpb.Peer) { s.since.Store(peer.WorkerId, time.Now()) }

func (s *silentPeers) has(peer *clusterpb.Peer) bool {
	since, ok := s.since.Load(peer.WorkerId)
	return ok && time.Since(since.(time.Time)) < peerPatience
}

package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/wire"
)

// Summarize implements cluster.Worker.
func (w *Worker) Summarize(ctx context.Context, request *clusterpb.SummaryRequest) (*clusterpb.Summary, error) {
	ctx, end, err := w.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	summary, err := w.engine.Load().reader.Summarize(ctx, request, true)
	if err != nil && w.ctx.Err() != nil {
		return nil, errStopping
	} else if err != nil {
		return nil, err
	}
	encoded, err := reader.Encode(summary)
	return &clusterpb.Summary{Encoded: encoded}, err
}

func (w *Worker) serveBytes(ctx context.Context, request *clusterpb.BytesRequest, send func(*wire.Frame) error) error {
	e := w.engine.Load()
	if e == nil {
		return errStopping
	}
	return e.reader.Serve(ctx, request, w.options.CacheOnly, send)
}

// askTime bounds a question to the coordinator that a cache can do without.
const askTime = 2 * time.Second

// outdated looks at local files itself. Of the others only the coordinator knows, from its last listing.
func (w *Worker) outdated(ctx context.Context, table string, splits []cache.Split) map[cache.Split]bool {
	outdated, unsure := map[cache.Split]bool{}, map[string][]cache.Split{}
	for _, s := range splits {
		if storage.CheckVersion(s.Path, s.Version) != nil {
			outdated[s] = true
		} else if !storage.Watched(s.Path, s.Version) || s.Reading != "" {
			id := (&clusterpb.Split{Path: s.Path, Version: s.Version, Reading: s.Reading}).Identity()
			unsure[id] = append(unsure[id], s)
		}
	}
	membership := w.membership.Load()
	if len(unsure) == 0 || membership == nil {
		return outdated
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	// Without an answer they count as current, which costs only space.
	gone, _ := membership.Coordinator.Outdated(ctx, &clusterpb.Versions{Table: table, Identities: slices.Collect(maps.Keys(unsure))})
	for _, id := range gone.GetIdentities() {
		for _, s := range unsure[id] {
			outdated[s] = true
		}
	}
	return outdated
}

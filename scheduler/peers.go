package scheduler

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/storage"
)

// withPeers tells each split in a bucket who may have its bytes: the workers that
// prefer it or did before others joined, those that read its table whole, the one
// that summarized its file, and last the cache node for that file.
func (s *Scheduler) withPeers(snapshot *connector.Snapshot, scan *clusterpb.Scan, members []Member) *clusterpb.Scan {
	if len(scan.Splits) == 0 || !storage.Remote(scan.Splits[0].Path) {
		return scan
	}
	caches := s.Caches()
	if len(members)+len(caches) == 1 {
		return scan
	}
	workerIDs, peers := ids(members), peersOf(members)
	preferences, whole := s.preferencesOf(snapshot, workerIDs), home(scan, members).holders()
	told := scan.With(make([]*clusterpb.Split, len(scan.Splits)), int(scan.Cacheable))
	for i, split := range scan.Splits {
		holders := append(preferences[split.Location()].holders(), whole...)
		if format := scan.Layouts[split.Layout].Format; format != clusterpb.Format_PARQUET && format != clusterpb.Format_ICEBERG {
			holders = append(holders, ownerOf(split.Path, members))
		}
		told.Splits[i] = proto.CloneOf(split)
		for k, w := range holders {
			if !slices.Contains(holders[:k], w) {
				told.Splits[i].Peers = append(told.Splits[i].Peers, peers[w])
			}
		}
		told.Splits[i].Peers = append(told.Splits[i].Peers, cacheFor(split.Path, caches)...)
	}
	return told
}

func peersOf(members []Member) []*clusterpb.Peer {
	peers := make([]*clusterpb.Peer, len(members))
	for i, m := range members {
		peers[i] = &clusterpb.Peer{WorkerId: m.ID, Location: m.Location}
	}
	return peers
}

func ownerOf(path string, members []Member) int {
	return prefer([]item{{location: path}}, ids(members))[0].first
}

func cacheFor(path string, caches []Member) []*clusterpb.Peer {
	if len(caches) == 0 {
		return nil
	}
	return peersOf(caches[ownerOf(path, caches):][:1])
}

// Summarize has a worker read all of a file.
func (s *Scheduler) Summarize(ctx context.Context, request *clusterpb.SummaryRequest) (summary *clusterpb.Summary, err error) {
	request = proto.CloneOf(request)
	err = s.withWorkers(ctx, func(members []Member) error {
		owner := members[ownerOf(request.File.Path, members):][:1]
		request.Peers = cacheFor(request.File.Path, s.Caches())
		return s.call(ctx, owner, func(ctx context.Context) (err error) {
			summary, err = owner[0].Summarize(ctx, request)
			return err
		})
	})
	return summary, err
}

package clients

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/util"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A requestKey only finds the etag to offer. The server decides whether that
// still holds, for this user and session, so the key need not cover those.
type requestKey [sha256.Size]byte

func keyOf(request Request, parameters arrow.RecordBatch) (requestKey, error) {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q%q", request.SQL, request.Plan)
	if parameters != nil {
		writer := ipc.NewWriter(digest, ipc.WithSchema(parameters.Schema()))
		defer writer.Close()
		if err := writer.Write(parameters); err != nil {
			return requestKey{}, err
		}
	}
	return requestKey(digest.Sum(nil)), nil
}

// A keptResult stays good for whoever is reading it when it is evicted.
type keptResult struct {
	etag    string
	schema  *arrow.Schema
	batches []arrow.RecordBatch
	bytes   int64
}

// columnOverhead is about what a column takes besides its buffers. Without it
// there would be no bound on the number of empty results.
const columnOverhead = 256

func newKeptResult(etag string, schema *arrow.Schema) *keptResult {
	return &keptResult{etag: etag, schema: schema, bytes: int64(1+schema.NumFields()) * columnOverhead}
}

func (k *keptResult) add(batch arrow.RecordBatch) {
	k.batches = append(k.batches, batch)
	k.bytes += util.TotalRecordSize(batch) + batch.NumCols()*columnOverhead
}

func (k *keptResult) replay(_ context.Context, emit func(arrow.RecordBatch) error) error {
	for _, batch := range k.batches {
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

// keptResults holds complete results within a budget, and drops the least recently used.
type keptResults struct {
	budget int64

	mu      sync.Mutex
	bytes   int64
	results *simplelru.LRU[requestKey, *keptResult]
}

func newKeptResults(budget int64) *keptResults {
	k := &keptResults{budget: budget}
	k.results, _ = simplelru.NewLRU(math.MaxInt, func(_ requestKey, gone *keptResult) { k.bytes -= gone.bytes }) // the size is valid
	return k
}

func (k *keptResults) get(key requestKey) *keptResult {
	k.mu.Lock()
	defer k.mu.Unlock()
	result, _ := k.results.Get(key)
	return result
}

func (k *keptResults) put(key requestKey, result *keptResult) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.results.Remove(key); result.bytes > k.budget {
		return
	}
	k.results.Add(key, result)
	for k.bytes += result.bytes; k.bytes > k.budget; {
		k.results.RemoveOldest()
	}
}

// keeping passes batches on, and keeps them if they all come and fit the budget.
func (k *keptResults) keeping(key requestKey, result *keptResult, batches source) source {
	return func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		err := batches(ctx, func(batch arrow.RecordBatch) error {
			if result.add(batch); result.bytes > k.budget {
				result.batches = nil
			}
			return emit(batch)
		})
		if err == nil {
			k.put(key, result)
		}
		return err
	}
}

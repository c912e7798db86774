package aerospike

import (
	"context"
	"slices"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"
)

// A selection says which records to get, and what of them.
type selection struct {
	namespace, set string
	// tests must all hold.
	tests   []*as.Expression
	bins    []string
	allBins bool
	// leavesPacked spares a scan the decoding of lists and maps.
	leavesPacked bool
}

// A visitor takes each record for as long as it wants more.
type visitor func(*as.Record) (more bool, err error)

const queuedRecords, keysPerBatch = 256, 1000

func (c *cluster) scan(ctx context.Context, s selection, part split, visit visitor) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	scanned, remainder := part.scanned()
	if remainder != nil {
		s.tests = append([]*as.Expression{remainder}, s.tests...)
	}
	if s.set == "" { // by itself, that asks for all of the namespace
		s.tests = append([]*as.Expression{as.ExpEq(as.ExpSetName(), as.ExpStringVal(""))}, s.tests...)
	}
	policy := as.NewScanPolicy()
	policy.FilterExpression, policy.IncludeBinData = joined(as.ExpAnd, s.tests), s.allBins || len(s.bins) > 0
	policy.SocketTimeout, policy.RecordQueueSize, policy.RecordsPerSecond = c.config.RecordTimeout, queuedRecords, c.config.RecordsPerSecond
	policy.RawCDT = s.leavesPacked
	records, failure := client.ScanPartitions(policy, scanned, s.namespace, s.set, s.bins...)
	if failure != nil {
		return plainly(failure)
	}
	defer c.abandon(records)
	patience := time.NewTicker(tick)
	defer patience.Stop()
	for results := records.Results(); ctx.Err() == nil; {
		var result *as.Result
		select {
		case result = <-results:
		default:
			if result, err = receive(ctx, c, results, patience); err != nil {
				return err
			}
		}
		if result == nil {
			return nil
		} else if result.Err != nil {
			return plainly(result.Err)
		} else if more, err := visit(result.Record); err != nil || !more {
			return err
		}
	}
	return context.Cause(ctx)
}

// abandon ends a scan. Closing waits for the nodes, and for room in the queue if there is an error to put there.
func (c *cluster) abandon(records *as.Recordset) {
	c.calls.Go(func() { records.Close() })
	c.calls.Go(func() {
		for range records.Results() { //nolint:revive // they are only drained
		}
	})
}

// lookUp gets the records that have some keys, each of which must be there once.
func (c *cluster) lookUp(ctx context.Context, s selection, keys []*as.Key, visit visitor) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	policy := c.batchPolicy()
	policy.FilterExpression = joined(as.ExpAnd, s.tests)
	for batch := range slices.Chunk(keys, keysPerBatch) {
		records, err := await(ctx, c, func() (records []*as.Record, _ error) {
			var err as.Error
			if s.allBins || len(s.bins) > 0 {
				records, err = client.BatchGet(policy, batch, s.bins...)
			} else {
				records, err = client.BatchGetHeader(policy, batch)
			}
			// With any other error there are no records.
			if err != nil && (records == nil || !err.Matches(types.FILTERED_OUT)) {
				return nil, plainly(err)
			}
			return records, nil
		})
		if err != nil {
			return err
		}
		for _, record := range records {
			if record == nil {
				continue
			} else if more, err := visit(record); err != nil || !more {
				return err
			}
		}
	}
	return nil
}

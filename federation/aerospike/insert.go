package aerospike

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/roost-sql/roost/federation"
)

// An insertion writes in batches, and cannot take back those that went before a failure.
type insertion struct {
	*catalog
	table   *federation.Table
	handle  handle
	columns []int
	client  *as.Client
	policy  *as.BatchWritePolicy
	// written are the rows that are known to be in, and doubtful those that may be.
	written, doubtful int
}

func (c *catalog) Insert(ctx context.Context, table *federation.Table, columns []int, rows func(take func(arrow.RecordBatch) error) error) (err error) {
	in := &insertion{catalog: c, table: table, handle: handleOf(table), columns: columns, policy: as.NewBatchWritePolicy()}
	switch key := slices.IndexFunc(in.handle.Columns, func(stored column) bool { return stored.IsKey }); {
	case in.handle.KeyIsGuessed:
		return unknownKeyType(table)
	case slices.Contains(columns, key):
	case c.InsertRequireKey:
		return fmt.Errorf("an INSERT must name the column %s, unless insert_require_key is false", c.KeyColumn)
	case table.Columns[key].Type != "VARCHAR":
		return fmt.Errorf("an INSERT must name the column %s, since a UUID is no %s", c.KeyColumn, table.Columns[key].Type)
	}
	for _, j := range columns {
		if in.handle.Columns[j].Lossy {
			return fmt.Errorf("the column %q has values of several types, or of one that %s cannot express, so an INSERT could store the wrong type; give its type in a definition file",
				table.Columns[j].Name, table.Columns[j].Type)
		}
	}
	if in.policy.SendKey, in.policy.RecordExistsAction = true, as.CREATE_ONLY; c.InsertReplaces {
		in.policy.RecordExistsAction = as.REPLACE
	}
	if in.client, err = c.cluster.connect(ctx); err != nil {
		return err
	}
	err = rows(func(batch arrow.RecordBatch) error { return in.take(ctx, batch) })
	if in.written > 0 {
		c.Forget(table.Schema, table.Name) // the first keys that are stored settle their type
	}
	switch {
	case err != nil && in.doubtful > 0:
		return fmt.Errorf("%w; %d rows were written and remain, and %d more may have been", err, in.written, in.doubtful)
	case err != nil && in.written > 0:
		return fmt.Errorf("%w; %d rows were written and remain", err, in.written)
	}
	return err
}

func (in *insertion) take(ctx context.Context, batch arrow.RecordBatch) (err error) {
	writes := make([]as.BatchRecordIfc, batch.NumRows())
	for row := range writes {
		if writes[row], err = in.record(batch, row); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(writes, keysPerBatch) {
		if err := in.write(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (in *insertion) record(batch arrow.RecordBatch, row int) (as.BatchRecordIfc, error) {
	var key any
	var puts []*as.Operation
	for i, j := range in.columns {
		if batch.Column(i).IsNull(row) {
			continue
		}
		stored := in.handle.Columns[j]
		value, err := valueAt(batch.Column(i), row, stored.Kind)
		if err != nil {
			return nil, fmt.Errorf("the column %q: %w", in.table.Columns[j].Name, err)
		}
		if stored.IsKey {
			key = value
		} else {
			puts = append(puts, as.PutOp(as.NewBin(string(stored.Bin), value)))
		}
	}
	switch {
	case puts == nil:
		return nil, errors.New("a row has only NULLs besides its key, and Aerospike keeps no record without bins")
	case key == nil && slices.ContainsFunc(in.columns, func(j int) bool { return in.handle.Columns[j].IsKey }):
		return nil, fmt.Errorf("%s must not be NULL", in.KeyColumn)
	case key == nil:
		key = uuid.NewString()
	}
	digested, err := as.NewKey(in.table.Schema, in.handle.Set, key)
	if err != nil {
		return nil, plainly(err)
	}
	return as.NewBatchWrite(in.policy, digested, puts...), nil
}

// valueAt copies, since a write that is abandoned outlives its batch.
func valueAt(values arrow.Array, row int, k kind) (any, error) {
	switch a := values.(type) {
	case array.ExtensionArray:
		return valueAt(a.Storage(), row, k)
	case *array.Int8:
		return int64(a.Value(row)), nil
	case *array.Int16:
		return int64(a.Value(row)), nil
	case *array.Int32:
		return int64(a.Value(row)), nil
	case *array.Int64:
		return a.Value(row), nil
	case *array.Float64:
		return a.Value(row), nil
	case *array.Boolean:
		return a.Value(row), nil
	case *array.Binary:
		return append([]byte{}, a.Value(row)...), nil
	case *array.String:
		switch k {
		case document:
			return parseDocument(a.Value(row))
		case bigint:
			return parseWhole(a.Value(row))
		}
		return strings.Clone(a.Value(row)), nil
	}
	return nil, fmt.Errorf("a bin cannot hold the Arrow type %s", values.DataType())
}

// parseWhole takes 10 and 10.00, and not 9.99.
func parseWhole(text string) (int64, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || strings.Trim(fraction, "0") != "" {
		return 0, fmt.Errorf("%.40q is no BIGINT, which is the inferred type; cast the value, or give another type in a definition file", text)
	}
	return n, nil
}

func (in *insertion) write(ctx context.Context, writes []as.BatchRecordIfc) error {
	policy := in.cluster.batchPolicy()
	policy.MaxRetries = 0 // a second attempt would meet the first one's records
	answered, failure := await(ctx, in.cluster, func() (bool, error) { return true, in.client.BatchOperate(policy, writes) })
	if !answered {
		in.doubtful += len(writes)
		return failure
	}
	for _, write := range writes {
		result := write.BatchRec()
		switch {
		case result.ResultCode == types.OK:
			in.written++
		case result.InDoubt:
			in.doubtful++
		}
		switch {
		case result.ResultCode == types.OK || failure != nil:
		case result.ResultCode == types.KEY_EXISTS_ERROR:
			failure = fmt.Errorf("%s.%s already has the key %v, and insert_replaces is false", in.table.Schema, in.table.Name, result.Key.Value())
		default:
			failure = fmt.Errorf("a record was not written: %s", types.ResultCodeToString(result.ResultCode))
		}
	}
	return plainly(failure)
}

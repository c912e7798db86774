package kernel

/*
#include <stdint.h>
#include <stdlib.h>

void bindLoan(void *info);
void initLoan(void *info);
void scanLoan(void *info, void *chunk);
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// loanFunction is a table function that users' SQL cannot name. Its argument is a key of loans.
const loanFunction = "roost_loan"

var (
	loans    sync.Map
	lastLoan atomic.Uint64
)

// A loan is batches that the kernel reads where they are. Copying them into a table would cost half as much as writing them as Parquet.
type loan struct {
	conn   *connection
	schema importedSchema
	// parts each fit a chunk, and next is where the scan has come to.
	parts []arrow.RecordBatch
	next  int
}

// Lend calls use with a query for the rows of some batches, at least one row, in order. Its columns have
// the batches' names. It may be run again, but only by one statement, and one scan, at a time.
func (k *Kernel) Lend(ctx context.Context, batches []arrow.RecordBatch, use func(sql string) error) (err error) {
	l, size := &loan{}, int64(duckdb.VectorSize())
	for _, batch := range batches {
		for row := int64(0); row < batch.NumRows(); row += size {
			part, err := partOf(batch, row, min(row+size, batch.NumRows()))
			if err != nil {
				return err
			}
			defer part.Release()
			l.parts = append(l.parts, part)
		}
	}
	if l.conn, err = k.connect(ctx, Settings{}); err != nil {
		return err
	}
	defer l.conn.close()
	if l.schema, err = l.conn.importSchema(batches[0].Schema()); err != nil {
		return err
	}
	defer l.schema.destroy()
	id := lastLoan.Add(1)
	loans.Store(id, l)
	defer loans.Delete(id)
	return use(fmt.Sprintf("FROM %s(%d)", loanFunction, id))
}

// partOf copies a nested column unless it begins at its first row, since a struct's offset would count twice on its way to the kernel.
func partOf(batch arrow.RecordBatch, from, to int64) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		part := array.NewSlice(column, from, to)
		defer part.Release()
		if columns[i] = part; len(part.Data().Children()) > 0 && part.Data().Offset() > 0 {
			copied, err := array.Concatenate([]arrow.Array{part}, memory.DefaultAllocator)
			if err != nil {
				return nil, err
			}
			defer copied.Release()
			columns[i] = copied
		}
	}
	return array.NewRecordBatch(batch.Schema(), columns, to-from), nil
}

func (k *Kernel) registerLoans(ctx context.Context) error {
	conn, err := k.connect(ctx, Settings{})
	if err != nil {
		return err
	}
	defer conn.close()
	function, idType := duckdb.CreateTableFunction(), duckdb.CreateLogicalType(duckdb.TypeUBigInt)
	defer duckdb.DestroyTableFunction(&function)
	defer duckdb.DestroyLogicalType(&idType)
	duckdb.TableFunctionSetName(function, loanFunction)
	duckdb.TableFunctionAddParameter(function, idType)
	duckdb.TableFunctionSetBind(function, C.bindLoan)
	duckdb.TableFunctionSetInit(function, C.initLoan)
	duckdb.TableFunctionSetFunction(function, C.scanLoan)
	if duckdb.RegisterTableFunction(conn.handle, function) == duckdb.StateError {
		return errors.New("the kernel refused a table function")
	}
	return nil
}

// withLoan keeps a panic from unwinding through the kernel's frames.
func withLoan(id unsafe.Pointer, fail func(message string), do func(*loan) error) {
	defer func() {
		if p := recover(); p != nil {
			fail(fmt.Sprint(p))
		}
	}()
	if l, ok := loans.Load(*(*uint64)(id)); !ok {
		fail("the batches are no longer lent")
	} else if err := do(l.(*loan)); err != nil {
		fail(err.Error())
	}
}

//export bindLoan
func bindLoan(handle unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: handle}
	argument := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&argument)
	id := C.malloc(C.sizeof_uint64_t)
	*(*uint64)(id) = duckdb.GetUInt64(argument)
	duckdb.BindSetBindData(info, id, C.free)
	withLoan(id, func(message string) { duckdb.BindSetError(info, message) }, func(l *loan) error {
		first := l.parts[0]
		return l.conn.withChunk(first, l.schema, func(chunk duckdb.DataChunk) error {
			for i, field := range first.Schema().Fields() {
				t := duckdb.VectorGetColumnType(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)))
				duckdb.BindAddResultColumn(info, field.Name, t)
				duckdb.DestroyLogicalType(&t)
			}
			return nil
		})
	})
}

//export initLoan
func initLoan(handle unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: handle}
	duckdb.InitSetMaxThreads(info, 1)
	withLoan(duckdb.InitGetBindData(info), func(message string) { duckdb.InitSetError(info, message) }, func(l *loan) error {
		l.next = 0
		return nil
	})
}

//export scanLoan
func scanLoan(handle, chunk unsafe.Pointer) {
	info, output := duckdb.FunctionInfo{Ptr: handle}, duckdb.DataChunk{Ptr: chunk}
	withLoan(duckdb.FunctionGetBindData(info), func(message string) { duckdb.FunctionSetError(info, message) }, func(l *loan) error {
		if l.next == len(l.parts) {
			return nil
		}
		part := l.parts[l.next]
		l.next++
		// The vectors outlast the chunk, and point into the batches.
		return l.conn.withChunk(part, l.schema, func(chunk duckdb.DataChunk) error {
			for i := range duckdb.IdxT(part.NumCols()) {
				duckdb.VectorReferenceVector(duckdb.DataChunkGetVector(output, i), duckdb.DataChunkGetVector(chunk, i))
			}
			duckdb.DataChunkSetSize(output, duckdb.IdxT(part.NumRows()))
			return nil
		})
	})
}

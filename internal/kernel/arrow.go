package kernel

/*
#include <stdint.h>
#include <stdlib.h>

// The bindings wrap these only behind a build tag. Handles are opaque pointers.
void *duckdb_to_arrow_schema(void *options, void **types, char **names, uint64_t count, void *out);
void *duckdb_data_chunk_to_arrow(void *options, void *chunk, void *out);
void *duckdb_schema_from_arrow(void *connection, void *schema, void **out);
void *duckdb_data_chunk_from_arrow(void *connection, void *array, void *schema, void **out);
void duckdb_destroy_arrow_converted_schema(void **schema);
const char *duckdb_error_data_message(void *error);
void duckdb_destroy_error_data(void **error);

// The ArrowArray of the C data interface.
typedef struct array {
	int64_t length, null_count, offset, n_buffers, n_children;
	void *buffers, *children, *dictionary;
	void (*release)(struct array *);
	void *private_data;
} array;

static void keep(array *a) { a->release = NULL; }

// The kernel ties an array's life to that of its first column. So it gets a copy
// that frees nothing, and the caller frees the array after the chunk.
static void *borrow_chunk(void *connection, void *exported, void *schema, void **out) {
	array loan = *(array *)exported;
	loan.release = keep;
	return duckdb_data_chunk_from_arrow(connection, &loan, schema, out);
}
*/
import "C"

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// arrowSchema maps the kernel's types to nullable Arrow fields.
func (c *connection) arrowSchema(names []string, types []duckdb.LogicalType) (*arrow.Schema, error) {
	var options duckdb.ArrowOptions
	duckdb.ConnectionGetArrowOptions(c.handle, &options)
	defer duckdb.DestroyArrowOptions(&options)

	// One spare element gives even an empty list an address.
	cNames := make([]*C.char, len(names)+1)
	cTypes := make([]unsafe.Pointer, len(names)+1)
	for i, name := range names {
		cNames[i], cTypes[i] = C.CString(name), types[i].Ptr
	}
	defer func() {
		for _, name := range cNames {
			C.free(unsafe.Pointer(name))
		}
	}()
	out := C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowSchema{})))
	defer C.free(out)
	if err := takeError(C.duckdb_to_arrow_schema(options.Ptr, &cTypes[0], &cNames[0], C.uint64_t(len(names)), out)); err != nil {
		return nil, err
	}
	return cdata.ImportCArrowSchema((*cdata.CArrowSchema)(out))
}

// arrowBatch copies chunk into memory that the returned batch owns.
func arrowBatch(options duckdb.ArrowOptions, chunk duckdb.DataChunk, schema *arrow.Schema) (arrow.RecordBatch, error) {
	out := C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowArray{})))
	defer C.free(out)
	if err := takeError(C.duckdb_data_chunk_to_arrow(options.Ptr, chunk.Ptr, out)); err != nil {
		return nil, err
	}
	defer cdata.ReleaseCArrowArray((*cdata.CArrowArray)(out))
	return cdata.ImportCRecordBatchWithSchema((*cdata.CArrowArray)(out), schema)
}

// withChunk shows use a batch as a chunk, which is good only during the call.
func (c *connection) withChunk(batch arrow.RecordBatch, schema importedSchema, use func(duckdb.DataChunk) error) error {
	exported := C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowArray{})))
	defer C.free(exported)
	cdata.ExportArrowRecordBatch(batch, (*cdata.CArrowArray)(exported), nil)
	defer cdata.ReleaseCArrowArray((*cdata.CArrowArray)(exported))
	var chunk duckdb.DataChunk
	if err := takeError(C.borrow_chunk(c.handle.Ptr, exported, schema.handle, &chunk.Ptr)); err != nil { //nolint:gocritic // as in takeError
		return err
	}
	defer duckdb.DestroyDataChunk(&chunk)
	return use(chunk)
}

// An importedSchema says how the kernel reads batches. It must be destroyed.
type importedSchema struct{ handle unsafe.Pointer }

func (c *connection) importSchema(schema *arrow.Schema) (imported importedSchema, err error) {
	exported := C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowSchema{})))
	defer C.free(exported)
	cdata.ExportArrowSchema(schema, (*cdata.CArrowSchema)(exported))
	defer cdata.ReleaseCArrowSchema((*cdata.CArrowSchema)(exported))
	err = takeError(C.duckdb_schema_from_arrow(c.handle.Ptr, exported, &imported.handle)) //nolint:gocritic // as in takeError
	return imported, err
}

func (s importedSchema) destroy() {
	C.duckdb_destroy_arrow_converted_schema(&s.handle) //nolint:gocritic // as in takeError
}

func takeError(data unsafe.Pointer) error {
	if data == nil {
		return nil
	}
	defer C.duckdb_destroy_error_data(&data) //nolint:gocritic // about the pointer check that cgo writes
	return decodeError(C.GoString(C.duckdb_error_data_message(data)))
}

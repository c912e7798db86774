package wire

import (
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/kernel"
)

// received decodes frames as a client does.
type received struct {
	messages []*flight.FlightData
	largest  int
}

func (r *received) emit(frame *Frame) error {
	r.largest = max(r.largest, frame.Len())
	data, err := Codec().Marshal(frame)
	defer data.Free()
	r.messages = append(r.messages, &flight.FlightData{})
	return errors.Join(err, Codec().Unmarshal(data, r.messages[len(r.messages)-1]))
}

func (r *received) Recv() (*flight.FlightData, error) {
	if len(r.messages) == 0 {
		return nil, io.EOF
	}
	defer func() { r.messages = r.messages[1:] }()
	return r.messages[0], nil
}

// encodeAndCompare passes each batch of a query to add, and checks what arrives.
func encodeAndCompare(t *testing.T, sql string, add func(*Encoder, arrow.RecordBatch) error) (frames, largest int) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	k, err := kernel.Open(t.Context(), kernel.Options{})
	check(err)
	defer k.Close()
	output, err := k.Describe(t.Context(), kernel.Settings{}, sql)
	check(err)
	stream, err := k.Query(t.Context(), kernel.Settings{}, output.Before+sql+output.After)
	check(err)
	defer stream.Close()

	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer allocator.AssertSize(t, 0)
	r, want := &received{}, &answer.Answer{Schema: output.Schema}
	schema, err := SchemaFrame(output.Schema)
	check(errors.Join(err, r.emit(schema)))
	encoder := NewEncoder(allocator, r.emit)
	for batch, err := stream.Next(); !errors.Is(err, io.EOF); batch, err = stream.Next() {
		check(err)
		want.Add(batch)
		check(add(encoder, batch))
		batch.Release()
	}
	check(encoder.Flush())

	frames = len(r.messages) - 1
	reader, err := flight.NewRecordReader(r)
	check(err)
	defer reader.Release()
	got, err := answer.Read(reader)
	check(errors.Join(err, got.Diff(want, true)))
	return frames, r.largest
}

// allTypes has the least, the greatest and NULL of every type that fits in Arrow.
const allTypes = `SELECT t.* EXCLUDE (hugeint, uhugeint, large_enum), [t."union", NULL] AS unions FROM range(100), test_all_types() t ORDER BY hash(range, bool)`

func TestSlicesOfEveryType(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	encodeAndCompare(t, allTypes, func(e *Encoder, batch arrow.RecordBatch) (err error) {
		for start := int64(0); start < batch.NumRows(); {
			end := min(start+1+random.Int64N(20), batch.NumRows())
			err, start = errors.Join(err, e.encodeSlice(batch, start, end)), end
		}
		return err
	})
}

func TestSmallBatchesOfEveryTypeAreJoined(t *testing.T) {
	few := `(SELECT * EXCLUDE (hugeint, uhugeint, large_enum, "union") FROM test_all_types())`
	encodeAndCompare(t, few+" UNION ALL "+few+" UNION ALL "+few+" UNION ALL "+few, (*Encoder).Add)
	encodeAndCompare(t, "SELECT union_value(n := range) FROM range(10000)", (*Encoder).Add)
	if frames, _ := encodeAndCompare(t, "SELECT range, NULL FROM range(2048 * 100)", (*Encoder).Add); frames > 50 {
		t.Errorf("100 small batches left as %d frames", frames)
	}
}

func TestLargeBatchesAreCut(t *testing.T) {
	const header = 1024
	if _, largest := encodeAndCompare(t, "SELECT [repeat('x', range)] FROM range(4096)", (*Encoder).Add); largest > MaxBatchBytes+header {
		t.Errorf("a frame has %d bytes", largest)
	}
}

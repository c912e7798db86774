package wire

import (
	"errors"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/protobuf/proto"
)

// Decode turns the frames that read sends, the schema first, back into batches.
// A batch is good only while visit runs. An error of read's is returned as it is.
func Decode(read func(send func(*Frame) error) error, visit func(arrow.RecordBatch) error) error {
	var readErr error
	next, stop := iter.Pull(func(yield func(*Frame) bool) {
		readErr = read(func(frame *Frame) error {
			if !yield(frame) {
				return errStopped
			}
			return nil
		})
	})
	err := decode(frames(next), visit)
	if stop(); readErr != nil && !errors.Is(readErr, errStopped) {
		return readErr
	}
	return err
}

var errStopped = errors.New("the decoder has stopped")

func decode(source frames, visit func(arrow.RecordBatch) error) error {
	reader, err := flight.NewRecordReader(source)
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		if err := visit(reader.RecordBatch()); err != nil {
			return err
		}
	}
	return reader.Err()
}

// frames implements flight.DataStreamReader.
type frames func() (*Frame, bool)

func (next frames) Recv() (*flight.FlightData, error) {
	frame, ok := next()
	if !ok {
		return nil, io.EOF
	}
	defer frame.Free()
	content := frame.data.MaterializeToBuffer(buffers)
	defer content.Free()
	message := &flight.FlightData{}
	return message, proto.Unmarshal(content.ReadOnlyData(), message)
}

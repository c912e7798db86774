package text

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A File is a source file that can be read locally.
type File struct {
	// Name is its path in the source, whose ending says how it is compressed.
	Name  string
	Local string
}

// CompressionEndings is a pattern for those of compressed files, the unsupported too.
const CompressionEndings = `gz|gzip|zst|zstd|bz2|lz4|xz|zip|snappy|br|deflate|lzo`

// maxRecordBytes bounds a row, and so the memory that a quote without an end can take.
const maxRecordBytes = 64 << 20

var errLongRecord = fmt.Errorf("a row is longer than %d MiB; is a quote not closed?", maxRecordBytes>>20)

// A stream is a file's content as UTF-8.
type stream struct {
	ctx     context.Context
	source  io.Reader
	closers []func()
	// compression is the kernel's name for it. recoded says that the kernel cannot read the file as it is.
	compression string
	recoded     bool

	// These count what has been read. recordStart is where the reader last began a record.
	bytes, recordStart    int64
	feeds, returns, zeros int
}

func (f File) open(ctx context.Context, encoding string) (_ *stream, err error) {
	file, err := os.Open(f.Local)
	if err != nil {
		return nil, err
	}
	s := &stream{ctx: ctx, source: file, compression: "none", closers: []func(){func() { _ = file.Close() }}}
	if err := s.decompress(strings.ToLower(path.Ext(f.Name))); err != nil {
		s.close()
		return nil, err
	}
	raw := bufio.NewReaderSize(s.source, 64<<10)
	start, err := raw.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) { // Peek has used it up
		s.close()
		return nil, err
	}
	var decoder transform.Transformer = transform.Nop
	if named, err := htmlindex.Get(encoding); err == nil && named != unicode.UTF8 {
		decoder = named.NewDecoder()
	}
	s.recoded = s.recoded || decoder != transform.Nop || len(start) > 0 && start[0] >= 0xfe // a UTF-16 mark
	s.source = transform.NewReader(raw, unicode.BOMOverride(decoder))
	return s, nil
}

func (s *stream) decompress(ending string) error {
	switch ending {
	case ".gz", ".gzip":
		reader, err := gzip.NewReader(s.source)
		if errors.Is(err, io.EOF) { // it has no bytes at all
			return nil
		}
		s.source, s.compression = reader, "gzip"
		return err
	case ".zst", ".zstd":
		reader, err := zstd.NewReader(s.source, zstd.WithDecoderConcurrency(1))
		if err == nil {
			s.source, s.compression, s.closers = reader, "zstd", append(s.closers, reader.Close)
		}
		return err
	case ".bz2":
		s.source, s.recoded = bzip2.NewReader(s.source), true
	case ".lz4":
		s.source, s.recoded = lz4.NewReader(s.source), true
	case ".deflate":
		reader, err := zlib.NewReader(s.source)
		s.source, s.recoded = reader, true
		return err
	case ".snappy":
		s.source, s.recoded = &hadoopSnappy{source: s.source}, true
	case ".xz", ".zip", ".br", ".lzo", ".lzo_deflate":
		return fmt.Errorf("%s is not supported; use .gz, .zst, .bz2 or .lz4", ending)
	}
	return nil
}

func (s *stream) Read(p []byte) (int, error) {
	if s.bytes-s.recordStart > maxRecordBytes {
		return 0, errLongRecord
	}
	n, err := s.source.Read(p)
	s.bytes += int64(n)
	s.feeds += bytes.Count(p[:n], []byte{'\n'})
	s.returns += bytes.Count(p[:n], []byte{'\r'})
	s.zeros += bytes.Count(p[:n], []byte{0})
	return n, cmp.Or(context.Cause(s.ctx), err)
}

func (s *stream) close() {
	for _, step := range s.closers {
		step()
	}
}

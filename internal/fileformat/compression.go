package fileformat

import (
	"bufio"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Compression is a codec.
type Compression string

// The compressions. The last two are only read.
const (
	None    Compression = "none"
	Snappy  Compression = "snappy"
	Gzip    Compression = "gzip"
	Zstd    Compression = "zstd"
	Bzip2   Compression = "bzip2"
	Deflate Compression = "deflate"
)

var compressionsByExtension = map[string]Compression{
	".snappy": Snappy, ".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd, ".bz2": Bzip2, ".deflate": Deflate,
}

// Extension is what Hadoop expects a compressed text file's name to end in.
func (c Compression) Extension() string {
	return map[Compression]string{Snappy: ".snappy", Gzip: ".gz", Zstd: ".zst"}[c]
}

// NewReader decompresses a whole file. Closing it leaves the file open.
func (c Compression) NewReader(file io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReaderSize(file, 256<<10)
	switch c {
	case Snappy:
		return io.NopCloser(&snappyReader{in: in}), nil
	case Gzip:
		return gzip.NewReader(in)
	case Deflate:
		return newDeflateReader(in)
	case Bzip2:
		return io.NopCloser(bzip2.NewReader(in)), nil
	case Zstd:
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(in), nil
}

// NewWriter compresses a whole file. Closing it leaves the file open.
func (c Compression) NewWriter(file io.Writer) (io.WriteCloser, error) {
	switch c {
	case Snappy:
		return &snappyWriter{out: file}, nil
	case Gzip:
		return gzip.NewWriter(file), nil
	case Zstd:
		return zstd.NewWriter(file, zstd.WithEncoderConcurrency(1))
	}
	return plainWriter{file}, nil
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

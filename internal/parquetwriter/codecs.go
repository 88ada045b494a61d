package parquetwriter

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"cassbridge/internal/fileformat"
)

var codecs = map[fileformat.Compression]compress.Codec{
	fileformat.None: &parquet.Uncompressed, fileformat.Snappy: fastSnappy{&parquet.Snappy}, fileformat.Gzip: &parquet.Gzip, fileformat.Zstd: &parquet.Zstd,
}

// fastSnappy gives up a little size for time, where the library's codec does the opposite.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

package hdfsin

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// leafReader gives one column chunk's values in order.
type leafReader struct {
	chunk          parquet.ColumnChunk
	check          func() error
	pages          parquet.Pages
	page           parquet.Page
	reader         parquet.ValueReader
	buffer, values []parquet.Value
}

// peek returns nil at the end. The value is valid until the peek after it has been taken from values.
func (l *leafReader) peek() (_ *parquet.Value, err error) {
	if len(l.values) > 0 {
		return &l.values[0], nil
	}
	if l.pages == nil {
		if err := l.check(); err != nil {
			return nil, err
		}
		l.pages, l.buffer = l.chunk.Pages(), make([]parquet.Value, 256)
	}
	for len(l.values) == 0 {
		if l.reader == nil {
			parquet.Release(l.page)
			if l.page, err = l.pages.ReadPage(); errors.Is(err, io.EOF) {
				return nil, nil
			} else if err != nil {
				return nil, err
			}
			l.reader = l.page.Values()
		}
		n, err := l.reader.ReadValues(l.buffer)
		if l.values = l.buffer[:n]; errors.Is(err, io.EOF) || n == 0 && err == nil {
			l.reader = nil
		} else if err != nil {
			return nil, err
		}
	}
	return &l.values[0], nil
}

// checkChunk keeps from parquet-go what it would get wrong. It takes a column's
// codec from the first row group, and allocates without end on damaged LZ4.
func checkChunk(file io.ReaderAt, chunk *format.ColumnMetaData, firstCodec format.CompressionCodec) error {
	if chunk.Codec != firstCodec {
		return fmt.Errorf("row groups with different codecs, %s and %s, are not supported", firstCodec, chunk.Codec)
	} else if chunk.Codec != format.Lz4Raw {
		return nil
	}
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	in := bufio.NewReaderSize(io.NewSectionReader(file, start, chunk.TotalCompressedSize), blockSize)
	headers := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in))
	for {
		var header format.PageHeader
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err := headers.Decode(&header); err != nil {
			return err
		} else if max(header.CompressedPageSize, header.UncompressedPageSize) > maxRecordSize {
			return fmt.Errorf("an LZ4 page is larger than %d MiB", maxRecordSize>>20)
		}
		page, v2 := make([]byte, header.CompressedPageSize), header.DataPageHeaderV2.V
		if _, err := io.ReadFull(in, page); err != nil {
			return err
		} else if header.Type == format.DataPageV2 && v2.IsCompressed.Valid && !v2.IsCompressed.V {
			continue
		}
		levels := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength
		if _, err := lz4.UncompressBlock(page[levels:], make([]byte, header.UncompressedPageSize-levels)); err != nil {
			return err
		}
	}
}

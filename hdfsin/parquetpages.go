package hdfsin

import (
	"bufio"
	"bytes"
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
	group     *rowGroupReader
	chunk     parquet.ColumnChunk
	described *format.ColumnMetaData
	// firstCodec is the column's in the first row group.
	firstCodec format.CompressionCodec

	gate  *pageGate
	pages parquet.Pages
	page  parquet.Page
	// held is the leaf's part of the group's pageBytes.
	held int64
	// reader has the rest of the page or, once the leaf is spilled, of the chunk.
	reader         parquet.ValueReader
	isSpilled      bool
	buffer, values []parquet.Value
}

// peek returns nil at the end. The value is valid until the peek after it has been taken from values.
func (l *leafReader) peek() (*parquet.Value, error) {
	if len(l.values) > 0 {
		return &l.values[0], nil
	}
	if l.buffer == nil {
		if err := l.open(); err != nil {
			return nil, err
		}
	}
	for len(l.values) == 0 {
		if l.reader == nil {
			if more, err := l.nextPage(); !more {
				return nil, err
			}
			if err := l.holdOrSpill(); err != nil {
				return nil, err
			}
		}
		if err := l.readValues(); err != nil {
			return nil, err
		}
	}
	return &l.values[0], nil
}

func (l *leafReader) open() error {
	// parquet-go takes a column's codec from the first row group.
	if l.described.Codec != l.firstCodec {
		return fmt.Errorf("row groups with different codecs, %s and %s, are not supported", l.firstCodec, l.described.Codec)
	}
	start, size := l.described.DataPageOffset, l.described.TotalCompressedSize
	if l.described.DictionaryPageOffset != 0 {
		start = l.described.DictionaryPageOffset
	}
	in := bufio.NewReaderSize(io.NewSectionReader(l.group.in.handle, start, size), int(min(size, int64(l.group.bufferSize))))
	l.gate = &pageGate{in: in, position: start, isLZ4: l.described.Codec == format.Lz4Raw, claim: l.claimPage}
	l.pages = l.chunk.(*parquet.FileColumnChunk).PagesFrom(l.gate)
	l.buffer = make([]parquet.Value, l.group.bufferedValues)
	return nil
}

// claimPage takes all that the leaf has in memory while it decodes a page.
func (l *leafReader) claimPage(bytes int64) error { return l.group.claimDecoding(bytes - l.held) }

func (l *leafReader) nextPage() (more bool, err error) {
	if l.isSpilled {
		return false, nil
	}
	parquet.Release(l.page)
	l.page, err = l.pages.ReadPage()
	switch {
	case l.gate.err != nil: // parquet-go may have put it in other words.
		return false, l.gate.err
	case errors.Is(err, io.EOF):
		return false, nil
	case err != nil:
		return false, err
	}
	l.reader = l.page.Values()
	return true, nil
}

// readValues leaves reader nil at its end.
func (l *leafReader) readValues() error {
	n, err := l.reader.ReadValues(l.buffer)
	l.values = l.buffer[:n]
	if errors.Is(err, io.EOF) || n == 0 && err == nil {
		l.reader = nil
		return nil
	}
	return err
}

// holdOrSpill keeps the page that was just read if the group has room for it beside the other leaves' pages.
func (l *leafReader) holdOrSpill() error {
	g := l.group
	g.pageBytes -= l.held
	l.held = 0
	// The header does not show the size of values that are stored without their common prefixes.
	size := l.gate.dictionaryMemory + max(l.gate.pageMemory, l.page.Size())
	if more := g.pageBytes + size - g.pageRoom; more > 0 {
		err := g.in.source.budget.takeForPages(more)
		if errors.Is(err, ErrMemory) {
			return l.spill()
		}
		if err != nil {
			return err
		}
		g.pageRoom += more
	}
	l.held = size
	g.pageBytes += size
	return nil
}

func (l *leafReader) close() {
	if l.pages != nil {
		_ = l.pages.Close() // It was only read.
	}
	l.gate, l.pages, l.page = nil, nil, nil
}

// pageGate stands between parquet-go and a column chunk, and sees each page's header
// first. parquet-go allocates whatever a header says, and without end on damaged LZ4.
//
// It is an io.ReaderAt only in name: reads must come in order, and stop at the end of a page.
type pageGate struct {
	in       *bufio.Reader
	position int64
	isLZ4    bool
	claim    func(bytes int64) error

	// The rest of the current page is seen, and then so many unseen bytes of in.
	seen   bytes.Buffer
	unseen int
	// These are what the chunk's dictionary and the current page take once they are decoded.
	dictionaryMemory, pageMemory int64
	err                          error
}

func (g *pageGate) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset != g.position {
		return 0, errors.New("a page refers to a dictionary that does not come before it")
	}
	if g.seen.Len()+g.unseen == 0 && g.err == nil {
		g.err = g.admitPage()
	}
	switch {
	case g.err != nil:
		return 0, g.err
	case g.seen.Len() > 0:
		n, err = g.seen.Read(p)
	default:
		n, err = g.in.Read(p[:min(len(p), g.unseen)])
		g.unseen -= n
	}
	g.position += int64(n)
	return n, err
}

func (g *pageGate) admitPage() error {
	g.seen = bytes.Buffer{}
	var header format.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(io.TeeReader(g.in, &g.seen))).Decode(&header); err != nil {
		return fmt.Errorf("a page's header is damaged: %w", err)
	}
	stored, plain := int64(header.CompressedPageSize), int64(header.UncompressedPageSize)
	if min(stored, plain) < 0 {
		return errors.New("a page's header is damaged")
	}
	g.unseen = int(stored)

	// The page before is kept until this one is decoded.
	peak := g.dictionaryMemory + g.pageMemory + stored
	if header.Type == format.DictionaryPage { // Its values are copied out of it.
		g.dictionaryMemory = plain + 4*int64(header.DictionaryPageHeader.V.NumValues)
		peak += plain + g.dictionaryMemory
	} else {
		g.pageMemory = decodedSize(&header)
		peak += g.pageMemory
	}
	if g.isLZ4 {
		peak += stored
	}
	if err := g.claim(peak); err != nil {
		return explainMemory(err, "a page has", max(plain, g.pageMemory*2/3), "write the file with smaller pages")
	}
	if g.isLZ4 {
		return g.checkLZ4(&header)
	}
	return nil
}

// decodedSize is about what parquet-go holds of a data page. It rounds each of its buffers up, to 4 KiB at least.
func decodedSize(header *format.PageHeader) int64 {
	values, encoding := header.DataPageHeader.V.NumValues, header.DataPageHeader.V.Encoding
	if header.Type == format.DataPageV2 {
		values, encoding = header.DataPageHeaderV2.V.NumValues, header.DataPageHeaderV2.V.Encoding
	}
	// A value has its levels, and an offset or an index. A few bytes can stand for millions of those.
	size := int64(header.UncompressedPageSize) + 6*int64(max(values, 0))
	switch encoding {
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray, format.ByteStreamSplit: // They are decoded into a second buffer.
		size += int64(header.UncompressedPageSize) + 8*int64(max(values, 0))
	}
	return size + size/4 + 12<<10
}

func (g *pageGate) checkLZ4(header *format.PageHeader) error {
	v2 := header.DataPageHeaderV2.V
	if header.Type == format.DataPageV2 && v2.IsCompressed.Valid && !v2.IsCompressed.V {
		return nil
	}
	start := g.seen.Len()
	g.seen.Grow(g.unseen + bytes.MinRead)
	if _, err := io.CopyN(&g.seen, g.in, int64(g.unseen)); err != nil {
		return err
	}
	g.unseen = 0
	levels := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength
	_, err := lz4.UncompressBlock(g.seen.Bytes()[start:][levels:], make([]byte, header.UncompressedPageSize-levels))
	return err
}

package parquetwriter

import (
	"errors"
	"hash/crc32"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageBytes is where a page ends, at the end of a batch, so that no row spans two.
const pageBytes = 256 << 10

// scratch is the buffers that a writer's columns take turns with.
type scratch struct {
	codec                   compress.Codec
	nodes                   []node
	coded, page, compressed []byte
	// finished has the row group's pages, of all columns, compressed and with their headers.
	finished []byte
}

// span is a page's place in finished.
type span struct{ start, end int }

// makeRoom reaches a whole row group in a few steps, where append would take dozens.
func (s *scratch) makeRoom(bytes int) {
	if size := len(s.finished); size+bytes > cap(s.finished) {
		s.finished = slices.Grow(s.finished, max(bytes, min(3*size, rowGroupBytes+4*pageBytes-size)))
	}
}

// endRowGroup lets go of what giant values took.
func (s *scratch) endRowGroup() {
	if s.finished = s.finished[:0]; cap(s.finished) > 2*rowGroupBytes {
		s.finished = nil
	}
}

// column gathers one leaf's chunk of the current row group.
type column struct {
	leaf
	*scratch

	// The page being filled. Its values are in plain, or in the dictionary's indexes while that is in use.
	levels
	plain      []byte
	dictionary *dictionary

	pages            []span
	uncompressedSize int64
	pairs, values    int64
	bounds           bounds
}

func newColumn(l leaf, shared *scratch) *column {
	c := &column{leaf: l, scratch: shared}
	if l.physical == format.ByteArray {
		c.dictionary = newDictionary()
	}
	return c
}

func (c *column) usesDictionary() bool { return c.dictionary != nil && !c.dictionary.abandoned }

func (c *column) pageSize() int {
	size := len(c.plain) + len(c.definition) + len(c.repetition)
	if c.dictionary != nil {
		size += 4 * len(c.dictionary.indexes)
	}
	return size
}

// buffered leaves out the finished pages.
func (c *column) buffered() int {
	if c.dictionary != nil {
		return c.pageSize() + c.dictionary.memory()
	}
	return c.pageSize()
}

func (c *column) add(data arrow.ArrayData) error {
	rows := data.Len()
	c.nodes, data = descend(data, c.path, c.nodes)
	if c.usesDictionary() && !c.dictionary.worthAdding(data) {
		if err := c.endPage(); err != nil {
			return err
		}
		c.dictionary.abandoned = true
	}
	c.walk(c.nodes, 0, rows, place{})
	if c.values += int64(data.Len() - data.NullN()); c.usesDictionary() {
		c.dictionary.add(data, &c.bounds)
	} else {
		c.plain = appendPlain(c.plain, data, &c.bounds)
	}
	if c.pageSize() >= pageBytes {
		return c.endPage()
	}
	return nil
}

// endPage adds | header | repetition levels | definition levels | values | to the chunk.
func (c *column) endPage() (err error) {
	if len(c.definition) == 0 {
		return nil
	}
	if c.page, err = c.appendLevels(c.page[:0], c.repetition, c.maxRepetition); err != nil {
		return err
	}
	if c.page, err = c.appendLevels(c.page, c.definition, c.maxDefinition); err != nil {
		return err
	}
	header := format.DataPageHeader{
		NumValues: int32(len(c.definition)), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	switch {
	case c.usesDictionary() && len(c.dictionary.indexes) > 0:
		if c.coded, err = (&rle.DictionaryEncoding{}).EncodeInt32(c.coded, c.dictionary.indexes); err != nil {
			return err
		}
		header.Encoding, c.page, c.dictionary.indexes = format.RLEDictionary, append(c.page, c.coded...), c.dictionary.indexes[:0]
	case c.physical == format.Boolean:
		c.page = appendPacked(c.page, c.plain)
	default:
		c.page = append(c.page, c.plain...)
	}
	c.pairs += int64(len(c.definition))
	c.definition, c.repetition, c.plain = c.definition[:0], c.repetition[:0], c.plain[:0]
	isGiant := len(c.page) > rowGroupBytes/4 // Each copy of a giant value is let go as soon as the next is made.
	if isGiant {
		c.plain = nil
	}
	finished, err := c.finishPage(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, c.page)
	if c.pages = append(c.pages, finished); isGiant {
		c.page, c.compressed = nil, nil
	}
	return err
}

func (c *column) finishPage(header format.PageHeader, page []byte) (span, error) {
	if len(page) > math.MaxInt32/8*7 { // It may grow when compressed.
		return span{}, errors.New("a value is too large for a Parquet page")
	}
	compressed, err := c.codec.Encode(c.compressed[:0], page)
	if c.compressed = compressed; err != nil {
		return span{}, err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(page)), int32(len(compressed))
	header.CRC = int32(crc32.ChecksumIEEE(compressed))
	encoded, err := thrift.Marshal(&thrift.CompactProtocol{}, &header)
	c.uncompressedSize += int64(len(encoded) + len(page))
	c.makeRoom(len(encoded) + len(compressed))
	start := len(c.finished)
	c.finished = append(append(c.finished, encoded...), compressed...)
	return span{start, len(c.finished)}, err
}

// writeChunk emits | dictionary page | data pages |, which will lie at offset, and starts the next chunk.
func (c *column) writeChunk(offset int64, emit func([]byte) error) (chunk format.ColumnMetaData, err error) {
	if err := c.endPage(); err != nil {
		return chunk, err
	}
	chunk = format.ColumnMetaData{
		Type: c.physical, Encoding: []format.Encoding{format.Plain, format.RLE}, PathInSchema: c.names, Codec: c.codec.CompressionCodec(),
		NumValues: c.pairs, Statistics: c.bounds.statistics(c.physical),
	}
	var dictionaryPage span
	if d := c.dictionary; d != nil && len(d.numbers) > 0 {
		header := format.DictionaryPageHeader{NumValues: int32(len(d.numbers)), Encoding: format.Plain}
		dictionaryPage, err = c.finishPage(format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, d.plain)
		if err != nil {
			return chunk, err
		}
		chunk.Encoding, chunk.DictionaryPageOffset = append(chunk.Encoding, format.RLEDictionary), offset
	}
	chunk.DataPageOffset, chunk.Statistics.NullCount = offset+int64(dictionaryPage.end-dictionaryPage.start), c.pairs-c.values
	chunk.TotalUncompressedSize = c.uncompressedSize
	for _, page := range slices.Insert(c.pages, 0, dictionaryPage) {
		if err := emit(c.finished[page.start:page.end]); err != nil {
			return chunk, err
		}
		chunk.TotalCompressedSize += int64(page.end - page.start)
	}
	c.reset()
	return chunk, nil
}

func (c *column) reset() {
	if len(c.pages) < 4 || cap(c.plain) > rowGroupBytes/4 { // Columns that each had one large page must not all keep that much.
		c.plain = nil
	}
	c.pages, c.uncompressedSize, c.pairs, c.values, c.bounds = c.pages[:0], 0, 0, 0, bounds{}
	if c.dictionary != nil {
		c.dictionary.reset()
	}
}

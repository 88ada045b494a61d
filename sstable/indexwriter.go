package sstable

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

	"cassbridge/cql"
)

const (
	// blockSize is the data that one block of a row index covers, as Cassandra's column_index_size is by default.
	blockSize = 64 << 10
	// wholeRow is the kind of a clustering that is a row's and no bound.
	wholeRow     = 4
	fullSampling = 128
)

// indexWriter is the reverse of index, and also makes the bloom filter. Each block of a row index is
//
//	| kind | first clustering | kind | last clustering | offset (vint) | size - 64 KiB (signed vint) | no open tombstone |
type indexWriter struct {
	file    Scratch
	out     *bufio.Writer
	storage cql.Storage

	written, keys int64
	firstKey      []byte
	sampleOffsets []uint32
	samples       []byte

	// The current partition. Offsets are from its start, and blockStart is zero between blocks.
	key, deletion, lastRow           []byte
	position, headerSize, blockStart int64
	blocks, blockOffsets, entry      encoder
}

func newIndexWriter(file Scratch, storage cql.Storage) *indexWriter {
	return &indexWriter{file: file, out: bufio.NewWriterSize(file, writeBufferSize), storage: storage}
}

func (x *indexWriter) beginPartition(key []byte, position int64, deletion []byte) {
	x.key, x.deletion, x.position = append(x.key[:0], key...), append(x.deletion[:0], deletion...), position
	x.blocks, x.blockOffsets = x.blocks[:0], x.blockOffsets[:0]
}

// addRow takes a row's encoded clustering, which must stay as it is until the next call or the partition's end.
func (x *indexWriter) addRow(clustering []byte, start, end int64) {
	if x.lastRow = clustering; x.blockStart == 0 {
		x.blockStart = start
		x.blockOffsets.uint32(uint32(len(x.blocks)))
		x.blocks = append(append(x.blocks, wholeRow), clustering...)
	}
	if end-x.blockStart >= blockSize {
		x.endBlock(end)
	}
}

func (x *indexWriter) endBlock(end int64) {
	x.blocks = append(append(x.blocks, wholeRow), x.lastRow...)
	x.blocks.vint(uint64(x.blockStart))
	x.blocks, x.blockStart = append(cql.AppendVInt(x.blocks, end-x.blockStart-blockSize), 0), 0
}

func (x *indexWriter) endPartition(size int64) error {
	if x.blockStart != 0 {
		x.endBlock(size)
	}
	if x.keys == 0 {
		x.firstKey = append(x.firstKey, x.key...)
	}
	if x.keys%int64(x.storage.MinIndexInterval) == 0 {
		x.sampleOffsets = append(x.sampleOffsets, uint32(len(x.samples)))
		x.samples = binary.LittleEndian.AppendUint64(append(x.samples, x.key...), uint64(x.written))
	}
	var rowIndex encoder
	if count := len(x.blockOffsets) / 4; count > 1 {
		rowIndex.vint(uint64(x.headerSize))
		rowIndex.bytes(x.deletion...)
		rowIndex.vint(uint64(count))
		rowIndex = append(append(rowIndex, x.blocks...), x.blockOffsets...)
	}
	x.entry = x.entry[:0]
	x.entry.shortBytes(x.key)
	x.entry.vint(uint64(x.position))
	x.entry.vintBytes(rowIndex)
	x.keys, x.written = x.keys+1, x.written+int64(len(x.entry))
	_, err := x.out.Write(x.entry)
	return err
}

func (x *indexWriter) summary() []byte {
	var out encoder
	count := uint32(len(x.sampleOffsets))
	out.uint32(uint32(x.storage.MinIndexInterval), count)
	out.int64(4*int64(count) + int64(len(x.samples)))
	out.uint32(fullSampling, count)
	for _, offset := range x.sampleOffsets {
		out = binary.LittleEndian.AppendUint32(out, 4*count+offset)
	}
	out.bytes(x.samples...)
	out.longBytes(x.firstKey)
	out.longBytes(x.key)
	return out
}

// finish returns Filter.db. Its size follows from the number of keys, so they are read back from the index.
//
//	| hash count (4 bytes) | 8-byte words (4) | bits |
func (x *indexWriter) finish() ([]byte, error) {
	if err := x.out.Flush(); err != nil {
		return nil, err
	}
	const mostBitsPerKey = 20
	bitsPerKey := min(max(math.Ceil(-math.Log(x.storage.BloomFilterFPChance)/(math.Ln2*math.Ln2)), 1), mostBitsPerKey)
	hashes, words := int(math.Round(bitsPerKey*math.Ln2)), x.keys*int64(bitsPerKey)/64+1
	filter := make(encoder, 0, 8+8*words)
	filter.uint32(uint32(hashes), uint32(words))
	bits := filter[8:cap(filter)]

	const longestHead = 2 + cql.MaxKeySize + 2*maxVIntSize
	entries := bufio.NewReaderSize(io.NewSectionReader(x.file, 0, x.written), 4*longestHead)
	for rest := x.written; rest > 0; {
		head, err := entries.Peek(int(min(longestHead, rest)))
		if err != nil {
			return nil, err
		}
		in := decoder{buf: head}
		step, hash := cql.Hash(in.shortBytes())
		for range hashes {
			bit := int64(hash) % (64 * words)
			bit = max(bit, -bit)
			bits[bit/8] |= 1 << (bit % 8)
			hash += step
		}
		in.vint()
		rowIndexSize := int(in.vint())
		skipped, err := entries.Discard(in.pos + rowIndexSize)
		if rest -= int64(skipped); err != nil {
			return nil, err
		}
	}
	return filter[:cap(filter)], nil
}

package sstable

import (
	"context"
	"strings"
)

// Description is what an SSTable's small files say of it.
type Description struct {
	Version     string `json:"version"`
	Format      string `json:"format"`
	Partitioner string `json:"partitioner"`
	// Compressor is empty for an uncompressed table.
	Compressor        string `json:"compressor"`
	ChunkBytes        int64  `json:"chunk_bytes"`
	Bytes             int64  `json:"bytes"`
	UncompressedBytes int64  `json:"uncompressed_bytes"`
	Partitions        int64  `json:"partitions"`
	// The write times are in microseconds.
	MinWriteTime int64  `json:"min_writetime"`
	MaxWriteTime int64  `json:"max_writetime"`
	MaxTTL       uint32 `json:"max_ttl"`
	FirstKey     []byte `json:"-"`
	LastKey      []byte `json:"-"`
}

// Describe reads the start of the statistics, as statsSection writes them.
func (t *Table) Describe(ctx context.Context) (Description, error) {
	d := Description{
		Version: t.descriptor.Version, Format: t.descriptor.Format, Partitioner: t.header.partitioner.Class(),
		Compressor: strings.TrimPrefix(t.chunks.compressor, compressorPackage), ChunkBytes: t.chunks.chunkSize,
		Bytes: t.Size(), UncompressedBytes: t.chunks.length, FirstKey: t.firstKey, LastKey: t.lastKey,
	}
	sections, err := readSections(ctx, t.header.file, !t.descriptor.isBefore40())
	if err != nil {
		return d, err
	}
	in := sections[statsSection]
	if in == nil {
		return d, corruptf(t.header.file, 0, "a section is missing")
	}
	for buckets := in.uint32(); buckets > 0 && !in.short; buckets-- {
		in.uint64()
		d.Partitions += int64(in.uint64())
	}
	in.bytes(16*uint64(in.uint32()) + 12) // Cell counts, and a place in the commit log.
	d.MinWriteTime, d.MaxWriteTime = int64(in.uint64()), int64(in.uint64())
	in.bytes(12) // Expiry times, and the least TTL.
	if d.MaxTTL = in.uint32(); in.short {
		return d, corruptf(t.header.file, int64(in.pos), "the statistics are cut short")
	}
	return d, nil
}

package hdfsin

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// parquetStream has a piece for each row group. parquet-go decodes the pages and
// checks their sums, which Arrow's own reader does not.
type parquetStream struct {
	*input
	// nodes, columns and types are of the wanted fields.
	nodes   []*parquetNode
	columns []column
	types   []arrow.DataType
	julian  bool

	// groups are those that are left, and described all of them.
	groups    []parquet.RowGroup
	described []format.RowGroup
	nextRow   int64
}

// recoverAsError is deferred around parquet-go, which panics on some damaged files.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged: %v", cause)
	}
}

// claimFooter takes the memory of the file's description, which follows the number of its column chunks.
//
//	| ... | footer | its size (4 bytes, little-endian) | "PAR1" |
func (in *input) claimFooter(ctx context.Context) (err error) {
	// A chunk's description takes about so many times its bytes once it is decoded.
	const footerGrowth = 12
	var tail [8]byte
	if n, _ := in.handle.ReadAt(tail[:], in.listed.Size-8); n < len(tail) || string(tail[4:]) != "PAR1" {
		return nil // Opening the file reports it.
	}
	size := min(int64(binary.LittleEndian.Uint32(tail[:])), in.listed.Size)
	in.releaseFooter, err = in.source.budget.takeForFile(ctx, footerGrowth*size, in.isMain)
	return explainMemory(err, "its footer has", size, "write the file with fewer row groups")
}

func openParquet(ctx context.Context, in *input) (_ stream, err error) {
	defer recoverAsError(&err)
	if err := in.claimFooter(ctx); err != nil {
		return nil, err
	}
	// The library needs to buffer no more than a page's header, since each pageGate has a buffer.
	file, err := parquet.OpenFile(in.handle, in.listed.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(256))
	if err != nil {
		return nil, fmt.Errorf("it is not a whole Parquet file: %w", err)
	}
	walk := &schemaWalk{rest: file.Metadata().Schema}
	root := walk.node(walk.take(0), 0, 0, 0)
	if walk.err != nil {
		return nil, walk.err
	}
	names := make([]string, len(root.children))
	for i, node := range root.children {
		names[i] = node.name
	}
	columns, err := in.matchColumns(names, true)
	s := &parquetStream{input: in, julian: usesJulianDays(file.Lookup), groups: file.RowGroups(), described: file.Metadata().RowGroups, nextRow: 1}
	for i, c := range columns {
		if node := root.children[i]; c.name != "" && node.unsupported != nil {
			return nil, fmt.Errorf("column %q: %w", node.name, node.unsupported)
		} else if c.name != "" {
			s.nodes, s.columns, s.types = append(s.nodes, node), append(s.columns, c), append(s.types, node.dataType)
		}
	}
	return s, err
}

func (s *parquetStream) next(w *worker) (piece, error) {
	if len(s.groups) == 0 {
		return nil, nil
	}
	group, first, number := s.groups[0], s.nextRow, len(s.described)-len(s.groups)
	s.groups, s.nextRow = s.groups[1:], first+group.NumRows()
	return func() (err error) {
		defer recoverAsError(&err)
		g := s.newRowGroupReader(w, first)
		for i, chunk := range group.ColumnChunks() {
			g.leaves = append(g.leaves, &leafReader{
				group: g, chunk: chunk, described: &s.described[number].Columns[i].MetaData, firstCodec: s.described[0].Columns[i].MetaData.Codec,
			})
		}
		defer g.close()
		return g.readRows(s.nodes, group.NumRows())
	}, nil
}

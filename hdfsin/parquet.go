package hdfsin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/google/uuid"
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

func openParquet(in *input) (_ stream, err error) {
	defer recoverAsError(&err)
	// Each column has a read buffer.
	bufferSize := min(max(4<<20/len(in.source.names.targets), 16<<10), 512<<10)
	file, err := parquet.OpenFile(in.handle, in.listed.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(bufferSize))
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
		g := &rowGroupReader{typedRows: s.newTypedRows(w, s.columns, s.types, first), julian: s.julian}
		for i, chunk := range group.ColumnChunks() {
			g.leaves = append(g.leaves, &leafReader{chunk: chunk, check: func() error {
				return checkChunk(s.handle, &s.described[number].Columns[i].MetaData, s.described[0].Columns[i].MetaData.Codec)
			}})
		}
		defer g.close()
		return g.readRows(s.nodes, group.NumRows())
	}, nil
}

// rowGroupReader puts rows together again from their leaves' values and levels.
type rowGroupReader struct {
	*typedRows
	julian bool
	leaves []*leafReader
	text   []byte
}

func (g *rowGroupReader) readRows(nodes []*parquetNode, rows int64) error {
	for range rows {
		for i, node := range nodes {
			if err := g.read(node, g.builders[i]); err != nil {
				return fmt.Errorf("column %q: %w", node.name, err)
			}
			g.endValue(i)
		}
		if err := g.endRow(); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		for _, leaf := range g.leaves[node.firstLeaf:node.endLeaf] {
			if rows == 0 {
				break
			} else if extra, err := leaf.peek(); extra != nil || err != nil {
				return errors.Join(fmt.Errorf("column %q does not end with its row group", node.name), err)
			}
		}
	}
	return g.flush()
}

func (g *rowGroupReader) read(node *parquetNode, to array.Builder) error {
	first := g.leaves[node.firstLeaf]
	value, err := first.peek()
	if value == nil {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	level := value.DefinitionLevel()
	if level < node.definition || node.dataType.ID() == arrow.NULL {
		to.AppendNull()
		return g.skip(node)
	}
	switch to := to.(type) {
	case *array.StructBuilder:
		to.Append(true)
		for i := 0; i < len(node.children) && err == nil; i++ {
			err = g.read(node.children[i], to.FieldBuilder(i))
		}
		return err
	case *array.ListBuilder:
		if to.Append(true); level == node.definition {
			return g.skip(node)
		}
		for more := true; more && err == nil; more = value != nil && value.RepetitionLevel() >= node.repetition {
			if err = g.read(node.children[0], to.ValueBuilder()); err == nil {
				value, err = first.peek()
			}
		}
		return err
	}
	first.values = first.values[1:]
	return g.appendLeaf(node, to, value)
}

// skip passes the one entry that each leaf has for a null or an empty list.
func (g *rowGroupReader) skip(node *parquetNode) error {
	for _, leaf := range g.leaves[node.firstLeaf:node.endLeaf] {
		if value, err := leaf.peek(); value == nil {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		leaf.values = leaf.values[1:]
	}
	return g.count(0)
}

func (g *rowGroupReader) appendLeaf(node *parquetNode, to array.Builder, value *parquet.Value) (err error) {
	switch node.element.Type.V {
	case format.Boolean:
		to.(*array.BooleanBuilder).Append(value.Boolean())
	case format.Int32:
		err = g.appendInteger(to, int64(value.Int32())*node.multiplier, g.julian)
	case format.Int64:
		err = g.appendInteger(to, value.Int64()*node.multiplier, g.julian)
	case format.Float:
		to.(*array.Float32Builder).Append(value.Float())
	case format.Double:
		to.(*array.Float64Builder).Append(value.Double())
	case format.Int96: // | nanoseconds of the day (8 bytes) | Julian day number (4) |
		const dayOf1970 = 2_440_588
		parts := value.Int96()
		days := int64(int32(parts[2])) - dayOf1970
		g.ancient = g.ancient || g.julian && days < gregorianStart
		g.text = time.Unix(days*86_400, int64(parts[1])<<32|int64(parts[0])).UTC().AppendFormat(g.text[:0], time.RFC3339Nano)
		to.(*array.StringBuilder).BinaryBuilder.Append(g.text)
	default:
		if err := g.count(len(value.ByteArray())); err != nil {
			return err
		}
		return appendParquetBytes(node, to, value.ByteArray())
	}
	return cmp.Or(err, g.count(0))
}

func appendParquetBytes(node *parquetNode, to array.Builder, value []byte) error {
	switch to := to.(type) {
	case *array.StringBuilder:
		if _, isUUID := node.element.LogicalType.Value.(*format.UUIDType); isUUID {
			to.Append(uuid.UUID(value).String())
		} else {
			to.BinaryBuilder.Append(value)
		}
	case *array.BinaryBuilder:
		to.Append(value)
	case *array.Float32Builder:
		to.Append(float16.FromBits(binary.LittleEndian.Uint16(value)).Float32())
	case *array.MonthDayNanoIntervalBuilder:
		appendInterval(to, value)
	default:
		return appendDecimal(to, value)
	}
	return nil
}

func (g *rowGroupReader) close() {
	for _, leaf := range g.leaves {
		if leaf.pages != nil {
			_ = leaf.pages.Close() // It was only read.
		}
	}
}

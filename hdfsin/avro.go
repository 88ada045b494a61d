package hdfsin

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"

	"cassbridge/internal/fileformat"
)

const avroMagic = "Obj\x01"

// avroStream has a piece for each block. The library's own reader gives no blocks, so it could use only one core.
//
//	| header | row count | size | rows, compressed | the header's 16-byte marker | row count | ...
type avroStream struct {
	*input
	in      *bufio.Reader
	header  ocf.Header
	nodes   []*avroNode
	columns []column
	types   []arrow.DataType
	nextRow int64
}

func openAvro(in *input) (stream, error) {
	s := &avroStream{input: in, in: bufio.NewReaderSize(in.handle, blockSize), nextRow: 1}
	// With a buffer of one byte, the library reads no further than the header.
	header := avro.NewReader(s.in, 1, avro.WithReaderConfig(avro.Config{MaxByteSliceSize: 16 << 20}.Freeze()))
	if header.ReadVal(ocf.HeaderSchema, &s.header); header.Error != nil || string(s.header.Magic[:]) != avroMagic {
		return nil, errors.New("it does not start with an Avro header")
	}
	schema, err := avro.ParseBytesWithCache(s.header.Meta["avro.schema"], "", &avro.SchemaCache{})
	if err != nil {
		return nil, err
	}
	record, isRecord := schema.(*avro.RecordSchema)
	if !isRecord {
		return nil, fmt.Errorf("its rows are of the type %s, and not records", schema.Type())
	}
	compiler := &avroCompiler{julian: usesJulianDays(func(key string) (string, bool) {
		value, found := s.header.Meta[key]
		return string(value), found
	})}
	var names []string
	for _, field := range record.Fields() {
		node := compiler.compile(field.Type(), 0)
		s.nodes, s.types, names = append(s.nodes, node), append(s.types, node.dataType), append(names, avroName(field))
	}
	if compiler.err != nil {
		return nil, compiler.err
	}
	s.columns, err = in.matchColumns(names, true)
	return s, err
}

func (s *avroStream) next(w *worker) (piece, error) {
	rows, err := binary.ReadVarint(s.in)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	size, sizeErr := binary.ReadVarint(s.in)
	first := s.nextRow
	damaged := fmt.Errorf("the block at row %d is damaged or cut short", first)
	if err != nil || sizeErr != nil || rows < 0 || rows > maxRecordSize || size < 0 || size > min(s.listed.Size, maxRecordSize) {
		return nil, errors.Join(damaged, err, sizeErr)
	}
	w.block = append(w.block[:0], make([]byte, int(size)+len(s.header.Sync))...)
	if _, err := io.ReadFull(s.in, w.block); err != nil || !bytes.Equal(w.block[size:], s.header.Sync[:]) {
		return nil, errors.Join(damaged, err)
	}
	s.nextRow += rows
	return func() error {
		block, err := decompressAvro(string(s.header.Meta["avro.codec"]), w.block[:size])
		if err != nil {
			return fmt.Errorf("the block at row %d: %w", first, err)
		}
		in := &avroDecoder{typedRows: s.newTypedRows(w, s.columns, s.types, first), rest: block}
		for range rows {
			for i, node := range s.nodes {
				node.read(in, in.builders[i])
				in.endValue(i)
			}
			if in.err != nil {
				return errors.Join(damaged, in.err)
			} else if err := in.endRow(); err != nil {
				return err
			}
		}
		if len(in.rest) > 0 {
			return damaged
		}
		return in.flush()
	}, nil
}

func decompressAvro(codec string, block []byte) (_ []byte, err error) {
	errTooLarge := fmt.Errorf("it is damaged, or larger than %d MiB", maxRecordSize>>20)
	var in io.ReadCloser
	switch codec {
	case "", "null":
		return block, nil
	case "snappy": // | one Snappy block | CRC32 of the plain bytes |
		end := max(len(block)-4, 0)
		if size, err := s2.DecodedLen(block[:end]); err != nil || size > maxRecordSize {
			return nil, errTooLarge
		}
		plain, err := s2.Decode(nil, block[:end])
		if err == nil && crc32.ChecksumIEEE(plain) != binary.BigEndian.Uint32(block[end:]) {
			err = errors.New("it fails its checksum")
		}
		return plain, err
	case "deflate":
		in = flate.NewReader(bytes.NewReader(block))
	case "zstandard":
		in, err = fileformat.Zstd.NewReader(bytes.NewReader(block))
	case "bzip2":
		in, err = fileformat.Bzip2.NewReader(bytes.NewReader(block))
	default:
		err = fmt.Errorf("the codec %.100q is not supported", codec)
	}
	if err != nil {
		return nil, err
	}
	defer in.Close()
	plain, err := io.ReadAll(io.LimitReader(in, maxRecordSize+1))
	if len(plain) > maxRecordSize {
		return nil, errTooLarge
	}
	return plain, err
}

package recordwriter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/allow"
	"cassbridge/internal/externalsort"
)

// maxRowSize is under Cassandra's max_value_size, past which it takes an SSTable for corrupt.
const maxRowSize = 255 << 20

// Batch is rows to write. Its fields are named as the table's columns and the Settings' are.
type Batch struct {
	Rows     arrow.RecordBatch
	Spelling *arrowconv.Spelling
	// Sequence is the first row's place in the input. Of two rows with one key and write time, the later wins.
	Sequence uint64
	// Faults lists, in order, rows that are known to be bad.
	Faults []Fault
	// Dumped, unless zero, is the moment from which the TTLs of single cells count.
	Dumped time.Time
}

// Fault is a bad row, with the field to blame unless that is empty.
type Fault struct {
	Row    int
	Field  string
	Reason error
}

// Input takes batches from one goroutine.
type Input struct {
	writer *Writer
	buffer *externalsort.Buffer

	rows, minTimestamp, maxTTL int64
	sawTTL                     bool

	key, clustering, static, regular []field
	ttl, timestamp                   field
	times                            cellTimes
	indexed                          []indexedField
	windows                          windowKeys
	// elementStamps are those of the collection that is being read.
	elementStamps []stamp
	// values holds the current row's.
	values, keyBytes, record, lastHead []byte
	components                         [][]byte
}

// field is a column's place in the current batch, and its value in the current row.
type field struct {
	name string
	t    *cql.Type
	// convert is nil if the batch lacks the column.
	convert arrowconv.Converter
	// mentions, if set, is null for the rows that lack it.
	mentions            arrow.Array
	missingTag, nullTag uint64

	tag   uint64
	value []byte
}

func (w *Writer) newInput(worker int) *Input {
	o := w.options
	fields := func(columns []*cql.Column) (list []field) {
		for _, column := range columns {
			f := field{name: column.Name, t: column.Type, missingTag: unsetTag, nullTag: nullTag}
			if o.SkipNulls {
				f.nullTag = unsetTag
			}
			if !slices.Contains(o.Table.Columns, column) {
				if f.name = ""; column.Type.Empty { // Its cell is what makes the row.
					f.missingTag = valueTag
				}
			} else if slices.Contains(o.NullIfMissing, column) {
				f.missingTag = f.nullTag
			}
			list = append(list, f)
		}
		return list
	}
	in := &Input{
		writer: w, minTimestamp: math.MaxInt64, values: []byte{}, components: make([][]byte, len(o.Table.PartitionKey)),
		key: fields(o.Table.PartitionKey), clustering: fields(o.Table.Clustering), static: fields(o.Table.Static), regular: fields(o.Table.Regular),
		ttl: field{name: o.TTL.Column, t: &cql.Type{Kind: cql.Int}, nullTag: nullTag}, timestamp: field{name: o.Timestamp.Column},
	}
	in.times.prepare(in)
	in.windows.numbers = &w.windows
	byRole := map[cql.Role][]field{cql.PartitionKey: in.key, cql.Clustering: in.clustering, cql.Static: in.static, cql.Regular: in.regular}
	for _, index := range o.Storage.Indexes {
		in.indexed = append(in.indexed, indexedField{index, &byRole[index.Column.Role][index.Column.Index]})
	}
	if w.sorter != nil {
		in.buffer = w.sorter.Buffers[worker]
	}
	return in
}

// Add converts a batch, and does not keep it. It tells reject of each bad row in turn, and stops if that fails.
func (in *Input) Add(batch Batch, reject func(Fault) error) error {
	if in.bind(batch); in.times.hasWriteTimes && in.writer.options.ReplacePartitions {
		return errors.New("the input has its cells' write times, so no moment is right for replacing partitions; give one, such as --timestamp now")
	}
	defer in.dropLargeBuffers()
	in.lastHead = in.lastHead[:0]
	for row := range int(batch.Rows.NumRows()) {
		if len(batch.Faults) > 0 && batch.Faults[0].Row == row {
			if err := reject(batch.Faults[0]); err != nil {
				return err
			}
			batch.Faults = batch.Faults[1:]
			continue
		}
		s, staticOnly, blamed, err := in.convert(row)
		if err != nil {
			if refusal, refused := errors.AsType[*allow.Refusal](err); refused && refusal.Reason == allow.PathlessLists {
				return fmt.Errorf("column %s: %w", cql.Quote(blamed), err) // There is nothing to mend in the row.
			}
			err = reject(Fault{row, blamed, err})
		} else if in.rows++; in.buffer != nil {
			err = in.store(batch.Sequence+uint64(row), s, staticOnly)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Free moves the rows so far to disk, and gives up their memory.
func (in *Input) Free() error { return in.buffer.Free() }

func (in *Input) bind(batch Batch) {
	bind := func(f *field, convert func(arrow.Field, arrow.Array) arrowconv.Converter) {
		f.convert, f.mentions = nil, nil
		if at := batch.Rows.Schema().FieldIndices(f.name); len(at) > 0 && f.name != "" {
			described, values := batch.Rows.Schema().Field(at[0]), batch.Rows.Column(at[0])
			if f.convert = convert(described, values); arrowconv.IsJSON(described) {
				f.mentions = values
			}
		}
	}
	as := func(t *cql.Type) func(arrow.Field, arrow.Array) arrowconv.Converter {
		return func(described arrow.Field, values arrow.Array) arrowconv.Converter {
			return batch.Spelling.NewConverter(described, values, t)
		}
	}
	for _, fields := range [][]field{in.key, in.clustering, in.static, in.regular} {
		for i := range fields {
			bind(&fields[i], as(fields[i].t))
		}
	}
	in.times.bind(&in.writer.options, batch.Dumped, func(f *field) { bind(f, as(f.t)) })
	bind(&in.ttl, as(in.ttl.t))
	in.sawTTL = in.sawTTL || in.ttl.convert != nil
	isTimestamp := slices.ContainsFunc(in.writer.options.Table.Columns, func(c *cql.Column) bool {
		return c.Name == in.timestamp.name && c.Type.Kind == cql.Timestamp
	})
	bind(&in.timestamp, func(described arrow.Field, values arrow.Array) arrowconv.Converter {
		return batch.Spelling.NewWriteTimeConverter(described, values, isTimestamp)
	})
}

func (in *Input) read(f *field, row int) error {
	if f.value = nil; f.convert == nil || f.mentions != nil && f.mentions.IsNull(row) {
		f.tag = f.missingTag
		return nil
	}
	after, err := f.convert(in.values, row)
	if f.tag = f.nullTag; err == nil && after != nil {
		f.value, in.values = after[len(in.values):], after
		f.tag = valueTag + uint64(len(f.value))
	}
	return err
}

var errNullKey = errors.New(`a key cannot be null or missing; in CSV, the empty string is written ""`)

func hasValue(fields []field) bool {
	for i := range fields {
		if fields[i].value != nil {
			return true
		}
	}
	return false
}

// convert reads a row into the fields, and refuses what INSERT would.
func (in *Input) convert(row int) (s stamp, staticOnly bool, blamed string, err error) {
	in.values = in.values[:0]
	for _, fields := range [...][]field{in.key, in.clustering, in.static, in.regular} {
		for i := range fields {
			if err := in.read(&fields[i], row); err != nil {
				return s, false, fields[i].name, err
			}
		}
	}
	if len(in.values) > maxRowSize {
		return s, false, "", fmt.Errorf("the row has %d bytes, and the limit is %d", len(in.values), maxRowSize)
	}
	for i := range in.key {
		if in.components[i] = in.key[i].value; in.components[i] == nil {
			return s, false, in.key[i].name, errNullKey
		}
	}
	if in.keyBytes = cql.AppendKey(in.keyBytes[:0], in.components); len(in.keyBytes) == 0 {
		return s, false, in.key[0].name, errors.New("a partition key cannot be empty")
	} else if len(in.keyBytes) > cql.MaxKeySize {
		return s, false, in.key[0].name, fmt.Errorf("the partition key has %d bytes, and the limit is %d", len(in.keyBytes), cql.MaxKeySize)
	}
	staticOnly = in.writer.options.Table.Schema.Compact == cql.StaticCompact || hasValue(in.static) && !hasValue(in.clustering) && !hasValue(in.regular)
	for i, size := 0, 0; i < len(in.clustering) && !staticOnly; i++ {
		if f := &in.clustering[i]; f.value == nil {
			return s, false, f.name, errNullKey
		} else if size += len(f.value); size > cql.MaxKeySize {
			return s, false, f.name, fmt.Errorf("the clustering values have %d bytes or more, and the limit is %d", size, cql.MaxKeySize)
		}
	}
	for i := range in.indexed {
		if err := in.indexed[i].check(); err != nil {
			return s, false, in.indexed[i].field.name, err
		}
	}
	if s, blamed, err = in.readStamp(row); err == nil && in.times.bound {
		blamed, err = in.readCellTimes(row, s)
	}
	return s, staticOnly, blamed, err
}

// readStamp follows INSERT, where a null TTL means none and a null write time is an error.
func (in *Input) readStamp(row int) (s stamp, blamed string, err error) {
	if s = in.writer.layout.defaults; in.ttl.name != "" {
		if err := in.read(&in.ttl, row); err != nil {
			return s, in.ttl.name, err
		} else if in.ttl.tag == nullTag {
			s.ttl = 0
		} else if in.ttl.value != nil {
			s.ttl = int64(int32(binary.BigEndian.Uint32(in.ttl.value)))
		}
		if err := in.writer.options.checkTTL(s.ttl); err != nil {
			return s, in.ttl.name, err
		}
	}
	if in.timestamp.name == "" {
		return s, "", nil
	} else if err := in.read(&in.timestamp, row); err != nil {
		return s, in.timestamp.name, err
	} else if in.timestamp.value == nil {
		return s, in.timestamp.name, errors.New("a write time cannot be null or missing")
	}
	s.timestamp = int64(binary.BigEndian.Uint64(in.timestamp.value))
	return s, in.timestamp.name, in.writer.options.checkWriteTime(s.timestamp)
}

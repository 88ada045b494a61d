package hdfsout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/columnar"
	"cassbridge/internal/externalsort"
	"cassbridge/internal/fileformat"
	"cassbridge/internal/problem"
)

const (
	// recordBytes is about the most that a record of ordinary rows takes. It is well within one of the sorter's blocks.
	recordBytes = 16 << 10
	// maxKnownFolders bounds what a writer remembers from batch to batch.
	maxKnownFolders = 10_000
	// maxFolderName is what HDFS and local disks allow.
	maxFolderName = 255
)

// folder is one that a writer has met.
type folder struct {
	// head is how its records start, up to their number of rows.
	head []byte
	// rows are those of the current batch.
	rows []int32
	// count is how many those will be.
	count int
}

// partitionWriter groups each batch's rows by folder, and gives the groups to the sorter.
type partitionWriter struct {
	*partitions
	buffer   *externalsort.Buffer
	spellers []*arrowconv.ColumnSpeller
	// known finds a folder by the texts of its columns, each after its length.
	known map[string]*folder

	// inBatch has the current batch's folders, folderOfRow that of each row, and grouped is the memory of their rows.
	inBatch, folderOfRow []*folder
	grouped              []int32

	packer         columnar.Packer
	folder, record []byte
}

func (p *partitions) newWriter() (Writer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writers++; p.writers > len(p.sorter.Buffers) {
		return nil, errors.New("a dump has more writers than cores")
	}
	w := &partitionWriter{partitions: p, buffer: p.sorter.Buffers[p.writers-1], known: map[string]*folder{}}
	for _, place := range p.inFolder {
		column, style := p.files.rows.Columns[place], arrowconv.Field
		if column.Type.Kind == cql.Blob && p.files.options.Dialect == fileformat.Cqlsh {
			style = arrowconv.CqlshField
		}
		w.spellers = append(w.spellers, p.files.rows.Arrow.NewColumnSpeller(style, column))
	}
	return w, nil
}

// OpenBytes is zero, since no file is written before all rows are sorted.
func (w *partitionWriter) OpenBytes() int64 { return 0 }

func (w *partitionWriter) Close() error { return nil }

func (w *partitionWriter) Abort() {}

func (w *partitionWriter) Write(batch arrow.RecordBatch) error {
	for i, place := range w.inFile {
		if field := w.schema.Field(i); !arrow.TypeEqual(batch.Column(place).DataType(), field.Type) {
			return fmt.Errorf("column %s is of the type %s, not %s", cql.Quote(field.Name), batch.Column(place).DataType(), field.Type)
		}
	}
	if err := w.findFolders(batch); err != nil {
		return err
	}
	w.groupRows()
	rowsPerRecord := columnar.RowsIn(batch, recordBytes)
	for _, f := range w.inBatch {
		for rows := range slices.Chunk(f.rows, rowsPerRecord) {
			w.record = binary.LittleEndian.AppendUint32(append(w.record[:0], f.head...), uint32(len(rows)))
			for _, place := range w.inFile {
				w.record = w.packer.Append(w.record, batch.Column(place).Data(), rows)
			}
			if err := w.buffer.Add(w.record); err != nil {
				return err
			}
		}
	}
	return nil
}

// findFolders fills inBatch and folderOfRow, and counts each folder's rows.
func (w *partitionWriter) findFolders(batch arrow.RecordBatch) error {
	for _, f := range w.inBatch {
		f.count, f.rows = 0, nil
	}
	w.inBatch, w.folderOfRow = w.inBatch[:0], w.folderOfRow[:0]
	if len(w.known) > maxKnownFolders {
		clear(w.known)
	}
	columns, err := w.spellFolderColumns(batch)
	if err != nil {
		return err
	}
	var key, lastKey []byte
	var current *folder
	for row := range int(batch.NumRows()) {
		key = key[:0]
		for i := range columns {
			columns[i].moveTo(row)
			key = cql.AppendElement(key, columns[i].text)
		}
		if !bytes.Equal(key, lastKey) {
			if current = w.known[string(key)]; current == nil {
				if current, err = w.newFolder(columns); err != nil {
					return err
				}
				w.known[string(key)] = current
			}
			key, lastKey = lastKey, key
		}
		if current.count == 0 {
			w.inBatch = append(w.inBatch, current)
		}
		current.count++
		w.folderOfRow = append(w.folderOfRow, current)
	}
	return nil
}

// groupRows gives each folder its rows, in their order.
func (w *partitionWriter) groupRows() {
	w.grouped = slices.Grow(w.grouped[:0], len(w.folderOfRow))
	start := 0
	for _, f := range w.inBatch {
		f.rows = w.grouped[start : start : start+f.count]
		start += f.count
	}
	for row, f := range w.folderOfRow {
		f.rows = append(f.rows, int32(row))
	}
}

// folderColumn walks through a batch's values of a column that names folders.
type folderColumn struct {
	columnar.Column
	// next counts the values that have been passed.
	next int
	// text is that of the current row. It is nil for null, and only for that.
	text []byte
}

// moveTo takes each row in turn.
func (c *folderColumn) moveTo(row int) {
	if c.next == len(c.Present) || int(c.Present[c.next]) != row {
		c.text = nil
		return
	}
	c.text = c.Values.At(c.next)
	c.next++
	if c.text == nil {
		c.text = []byte{}
	}
}

func (w *partitionWriter) spellFolderColumns(batch arrow.RecordBatch) (columns []folderColumn, _ error) {
	for i, place := range w.inFolder {
		texts, err := w.spellers[i].Spell(batch, place, 0, int(batch.NumRows()))
		if err != nil {
			return nil, err
		}
		columns = append(columns, folderColumn{Column: texts})
	}
	return columns, nil
}

func (w *partitionWriter) newFolder(columns []folderColumn) (*folder, error) {
	w.folder = w.folder[:0]
	for i, place := range w.inFolder {
		if err := w.addFolder(w.files.rows.Columns[place], columns[i].text); err != nil {
			return nil, err
		}
	}
	hash := maphash.Bytes(w.seed, w.folder)
	head := binary.BigEndian.AppendUint64(make([]byte, 0, folderStart+len(w.folder)), hash)
	head = binary.LittleEndian.AppendUint32(head, uint32(len(w.folder)))
	return &folder{head: append(head, w.folder...)}, w.countFolder(hash)
}

func (w *partitionWriter) addFolder(column *cql.Column, text []byte) error {
	if column.Type.Kind == cql.Boolean && len(text) == 1 { // For 1 and 0, Hive and Spark write true and false.
		text = strconv.AppendBool(nil, text[0] == '1')
	}
	start := len(w.folder)
	w.folder = append(fileformat.AppendFolder(w.folder, column.Name, text), '/')
	if !utf8.Valid(text) { // Neither HDFS nor the manifest's JSON can hold such a name.
		w.folder = append(w.folder[:start], escapeNonASCII(w.folder[start:])...)
	}
	if len(w.folder)-start-1 > maxFolderName {
		return problem.BadPartitionColumns.Errorf("the folder %.100q would have a name of more than %d bytes", w.folder[start:], maxFolderName)
	}
	return nil
}

func escapeNonASCII(name []byte) (escaped []byte) {
	for _, c := range name {
		if c < utf8.RuneSelf {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return escaped
}

package hdfsout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"strconv"
	"sync"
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
	sortMemoryPerWorker = 64 << 20
	// recordBytes is about the most that a record of ordinary rows takes. It is well within one of the sorter's blocks.
	recordBytes = 16 << 10
	// maxKnownFolders bounds what a writer remembers from batch to batch.
	maxKnownFolders = 10_000
	// maxFolderName is what HDFS and local disks allow.
	maxFolderName = 255
	// maxFolders stops a dump by a column such as an id before it floods the NameNode.
	maxFolders = 100_000
)

// partitions sorts rows by their folder. Rows come in token order, which scatters
// each folder's, so that writing them as they come would take either an open
// file for every folder or a great many small ones. The rows of a batch that share
// a folder are sorted together, and stay in columns. A record is
//
//	| hash of the folder (8 bytes) | its length (4) | folder | rows (4) | column | column | ...
//
// with each column packed by a columnar.Packer.
type partitions struct {
	files *Files
	// inFolder and inFile are places among the dumped columns.
	inFolder, inFile []int
	// schema is that of the files.
	schema *arrow.Schema
	seed   maphash.Seed
	sorter *externalsort.Sorter

	mu      sync.Mutex
	writers int
	folders map[uint64]bool
}

func (o Options) folderColumns(rows Rows) (places []int, err error) {
	names := cql.ColumnNames(rows.Columns)
	for _, name := range o.PartitionBy {
		resolved, found := name.Resolve(names)
		if !found {
			return nil, problem.BadPartitionColumns.Errorf("%w column %s among those that are dumped%s", cql.ErrNotFound, name, name.Hint(names))
		}
		place := slices.Index(names, resolved)
		column := rows.Columns[place]
		if slices.Contains(places, place) {
			return nil, problem.BadPartitionColumns.Errorf("the folders' columns have %s twice", name)
		} else if column.Type.Kind >= cql.List {
			return nil, problem.BadPartitionColumns.Errorf("a %s cannot name a folder", column.Type)
		}
		places = append(places, place)
	}
	if len(places) == len(rows.Columns) {
		return nil, problem.BadPartitionColumns.Errorf("partitioning by every column leaves no column for the files")
	}
	return places, nil
}

func newPartitions(f *Files) (p *partitions, err error) {
	p = &partitions{files: f, seed: maphash.MakeSeed(), folders: map[uint64]bool{}}
	if p.inFolder, err = f.options.folderColumns(f.rows); err != nil {
		return nil, err
	}
	f.inFiles.Columns = nil
	for place, column := range f.rows.Columns {
		if !slices.Contains(p.inFolder, place) {
			p.inFile, f.inFiles.Columns = append(p.inFile, place), append(f.inFiles.Columns, column)
		}
	}
	p.schema = f.inFiles.Arrow.Schema(f.inFiles.Columns)
	workers := runtime.GOMAXPROCS(0)
	p.sorter, err = externalsort.New(externalsort.Options{
		Memory: int64(workers) * sortMemoryPerWorker, Workers: workers, Dir: f.options.TempDir,
		Compare: func(a, b []byte) int {
			return bytes.Compare(folderOf(a), folderOf(b))
		},
	})
	return p, err
}

// folderStart is where a record's folder begins.
const folderStart = 12

func folderOf(record []byte) []byte {
	return record[folderStart:][:binary.LittleEndian.Uint32(record[8:])]
}

func rowsOf(record []byte) (rows int, columns []byte) {
	rest := record[folderStart+len(folderOf(record)):]
	return int(binary.LittleEndian.Uint32(rest)), rest[4:]
}

// folder is one that a writer has met.
type folder struct {
	// head is how its records start, up to their number of rows.
	head []byte
	// rows are those of the current batch.
	rows []int32
	// count is how many those will be.
	count int
}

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

func (w *partitionWriter) countFolder(hash uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.folders[hash] = true
	if len(w.folders) > maxFolders {
		return problem.BadPartitionColumns.Errorf("the columns have so many values that they would make more than %d folders", maxFolders)
	}
	return nil
}

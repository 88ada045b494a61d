package hdfsout

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/cql"
	"cassbridge/internal/externalsort"
	"cassbridge/internal/problem"
)

const (
	sortMemoryPerWorker = 64 << 20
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

func (p *partitions) countFolder(hash uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.folders[hash] = true
	if len(p.folders) > maxFolders {
		return problem.BadPartitionColumns.Errorf("the columns have so many values that they would make more than %d folders", maxFolders)
	}
	return nil
}

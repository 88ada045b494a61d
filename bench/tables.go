package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"cassbridge/cql"
	"cassbridge/testenv"
)

// table is one shape of data. generator/Values.java knows the columns by name.
type table struct {
	name, columns, key string
	// userType is a CREATE TYPE statement that the table needs.
	userType         string
	rowsPerPartition int
	// cellByCell tables get an UPDATE with a TTL for each cell, and no INSERT.
	cellByCell bool
	// divisor scales the row count down for a table whose rows have many cells.
	divisor int
	// peerShare is how much of each target speed-up over a peer the table must reach. With none, it is only in the matrix.
	peerShare float64
}

const (
	commonColumns     = "device uuid, ts timestamp, kind text, seq bigint"
	eventColumns      = commonColumns + ", temp double, ok boolean, payload text"
	collectionColumns = commonColumns + ", tags set<text>, readings list<int>, labels map<text,text>"
	typedColumns      = commonColumns + ", price decimal, total varint, origin frozen<place>, destination place, embedding vector<float,16>"

	createKeyspace = "CREATE KEYSPACE IF NOT EXISTS bench WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}"
	createPlace    = "CREATE TYPE IF NOT EXISTS bench.place (city text, zip int, altitude double)"
)

var tables = []table{
	{name: "events", columns: eventColumns, key: "device, ts", rowsPerPartition: 100, divisor: 1, peerShare: 1},
	{name: "singles", columns: eventColumns, key: "device", rowsPerPartition: 1, divisor: 1, peerShare: 0.75},
	{name: "collections", columns: collectionColumns, key: "device, ts", rowsPerPartition: 100, divisor: 2, peerShare: 0.75},
	{name: "sparse", columns: sparseColumns(), key: "device, ts", rowsPerPartition: 100, divisor: 4},
	{name: "updated", columns: eventColumns, key: "device, ts", rowsPerPartition: 100, divisor: 4, cellByCell: true},
	{name: "typed", columns: typedColumns, key: "device, ts", rowsPerPartition: 100, divisor: 4, userType: createPlace},
}

// sparseColumns adds a hundred, each of which is set in one row of ten.
func sparseColumns() string {
	types := []string{"int", "text", "double", "bigint"}
	columns := []string{commonColumns}
	for i := range 100 {
		columns = append(columns, fmt.Sprintf("c%02d %s", i, types[i%len(types)]))
	}
	return strings.Join(columns, ", ")
}

func (t table) qualified() string { return "bench." + t.name }

// twin is a table of the same shape, with a suffix to its name.
func (t table) twin(suffix string) table {
	t.name += "_" + suffix
	return t
}

func (t table) create() string {
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.qualified(), t.columns, t.key)
}

// statements create the table and any type that it needs. The table's is the last.
func (t table) statements() []string {
	if t.userType == "" {
		return []string{t.create()}
	}
	return []string{t.userType, t.create()}
}

func (t table) script() string { return strings.Join(t.statements(), ";\n") + ";\n" }

// columnTypes maps each column's name to its type.
func (t table) columnTypes() (map[string]*cql.Type, error) {
	var script cql.Script
	if err := script.Add(t.script()); err != nil {
		return nil, err
	}
	schema, err := script.Schema("bench", t.name)
	if err != nil {
		return nil, err
	}
	definition, err := cql.NewTable(schema)
	if err != nil {
		return nil, err
	}
	types := map[string]*cql.Type{}
	for _, column := range definition.Columns {
		types[column.Name] = column.Type
	}
	return types, nil
}

// lastShare is a filter for that part of the ring.
func lastShare(share float64) string {
	return "token(device) > " + strconv.FormatInt(int64(math.MaxInt64*(1-2*share)), 10)
}

func execute(ctx context.Context, env *testenv.Env, statements ...string) error {
	session, err := env.Nodes[0].Session()
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range statements {
		if err := session.Query(statement).ExecContext(ctx); err != nil {
			return err
		}
	}
	return nil
}

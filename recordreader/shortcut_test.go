package recordreader

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cassbridge/cql"
	"cassbridge/internal/cqltest"
	"cassbridge/internal/fixtures"
)

type scanResult struct {
	Rows             []string
	Expired, Empties int64
}

// scanWith lets adjust change the scan before it runs.
func scanWith(t *testing.T, query Query, replicas []Replica, adjust func(*scan)) (result scanResult) {
	sources, err := openSources(t.Context(), query.Table, replicas)
	defer closeSources(sources)
	must(t, err)
	query.Expired = new(atomic.Int64)
	s := newScan(query, sources, func(batch Batch) error {
		result.Rows = append(result.Rows, cqltest.Rows(batch.Rows, query.Columns)...)
		result.Empties += batch.EmptyValues
		return nil
	})
	adjust(s)
	must(t, s.run())
	result.Expired = query.Expired.Load()
	return result
}

func checkShortcut(t *testing.T, query Query, replicas []Replica) {
	t.Helper()
	want := scanWith(t, query, replicas, func(s *scan) { s.shortcut, s.hasRuns = nil, false })
	got := scanWith(t, query, replicas, func(*scan) {})
	if !slices.Equal(got.Rows, want.Rows) || got.Expired != want.Expired || got.Empties != want.Empties {
		t.Fatalf("columns %s: the shortcut (+) differs from the reconciler (-):\n%.4000s", cql.ColumnNames(query.Columns), cmp.Diff(want, got))
	}
}

func everyColumn(table *cql.Table) []*cql.Column {
	return slices.Concat(table.Columns, table.TimesOf(table.Columns))
}

func someOf(random *rand.Rand, columns []*cql.Column) []*cql.Column {
	random.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
	return columns[:random.IntN(len(columns))]
}

func TestShortcutEqualsReconciler(t *testing.T) {
	types := []string{"int", "text", "set<int>", "list<text>", "map<int, text>", "pair"}
	for seed := range uint64(70) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			columnTypes := []string{"int"}
			for range []int{0, 1, 2, 3, 5, 2, 70}[seed%7] {
				columnTypes = append(columnTypes, types[random.IntN([]int{2, len(types)}[seed%2])]) // Every other table has no collection.
			}
			g := generator{random, tableOf(t, nil, columnTypes...), []float64{0.02, 0.1, 0.3}[seed%3]}
			replicas := g.replicas(t, 8+60/len(columnTypes), 4)

			// The table may have gained, lost or regained a column since.
			table := g.table
			switch seed % 5 {
			case 1:
				table = tableOf(t, nil, append(columnTypes, "text")...)
			case 2:
				table = tableOf(t, map[string]int64{fmt.Sprint("v", random.IntN(len(columnTypes))): 1002}, columnTypes...)
			case 3:
				if last := len(columnTypes) - 1; last > 0 {
					table = tableOf(t, map[string]int64{fmt.Sprint("v", last): 2000}, columnTypes[:last]...)
				}
			}
			filter, err := cql.ParseFilter("v0 = 1", table, func(*cql.Type, string) ([]byte, error) { return intValue(1), nil })
			must(t, err)
			checkShortcut(t, Query{Table: table, Columns: table.Columns, Now: generatedNow}, replicas)
			checkShortcut(t, Query{Table: table, Columns: everyColumn(table), Now: generatedNow}, replicas)
			checkShortcut(t, Query{Table: table, Columns: someOf(random, everyColumn(table)), Now: generatedNow}, replicas[:1])
			checkShortcut(t, Query{Table: table, Columns: someOf(random, everyColumn(table)), Now: generatedNow, Filter: filter}, replicas)
		})
	}
}

func TestShortcutEqualsReconcilerOnCassandrasFiles(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixtures.Fixture) {
		tables, err := f.Open(t.Context())
		must(t, err)
		query := Query{Table: f.Table, Columns: everyColumn(f.Table), Now: f.Now}
		checkShortcut(t, query, []Replica{{tables, wholeRing}, {tables, wholeRing}})
		for i := range tables {
			checkShortcut(t, query, []Replica{{tables[i : i+1], wholeRing}})
		}
	})
}

func TestInsertsOnReplicasWithOtherTimeBasesTakeTheShortcut(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 1)), table: tableOf(t, nil, "int", "text", "map<int, text>")}
	sources, err := openSources(t.Context(), g.table, g.replicas(t, 1, 1000))
	defer closeSources(sources)
	must(t, err)
	s := newScan(Query{Table: g.table, Columns: everyColumn(g.table), Now: generatedNow}, sources, nil)
	_, err = s.nextPartition()
	must(t, err)
	taken := 0
	for range 1000 {
		_, err := s.nextRow()
		must(t, err)
		if s.shortcut.locate(s.inRow, s.deletedAt, make([][]byte, s.layout.width)) != nil {
			taken++
		}
	}
	// The rest have versions with tied write times, or end with their window.
	if taken < 930 {
		t.Errorf("%d of 1000 rows took the shortcut", taken)
	}
}

func TestScanAllocatesNothingPerRow(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 1)), tableOf(t, nil, "int", "set<int>"), 0.1}
	const rows = 20_000
	replicas := g.replicas(t, rows/2, 2)
	query := Query{Table: g.table, Columns: everyColumn(g.table), Now: generatedNow}
	allocations := testing.AllocsPerRun(1, func() {
		must(t, Read(t.Context(), query, replicas, func(Batch) error { return nil }))
	})
	if allocations > rows/10 {
		t.Errorf("%d rows took %.0f allocations", rows, allocations)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range []struct {
		name     string
		types    []string
		rowsEach int
		oddness  float64
	}{
		{"inserted", []string{"int", "int", "text", "text"}, 100, 0},
		{"singles", []string{"int", "int", "text", "text"}, 1, 0},
		{"collections", []string{"int", "set<int>", "list<text>", "map<int, text>"}, 100, 0},
		{"updated", []string{"int", "int", "int", "int"}, 100, 0.3},
	} {
		const rows = 50_000
		g := generator{rand.New(rand.NewPCG(1, 1)), tableOf(b, nil, shape.types...), shape.oddness}
		replicas := g.replicas(b, rows/shape.rowsEach, shape.rowsEach)
		for count := 1; count <= len(replicas); count++ {
			b.Run(fmt.Sprintf("shape=%s/replicas=%d", shape.name, count), func(b *testing.B) {
				query := Query{Table: g.table, Columns: g.table.Columns, Now: generatedNow}
				for b.Loop() {
					must(b, Read(b.Context(), query, replicas[:count], func(Batch) error { return nil }))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
			})
		}
	}
}

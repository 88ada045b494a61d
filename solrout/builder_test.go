package solrout

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/internal/cqltest"
)

func BenchmarkDocuments(b *testing.B) {
	layout, err := layoutOf("", "device uuid partition_key", "ts timestamp clustering", "kind text", "seq bigint", "temp double", "ok boolean", "payload text")
	if err != nil {
		b.Fatal(err)
	}
	const rows = 4000
	batches := arrowconv.Options{}.NewBuilder(layout.Columns())
	for _, row := range (cqltest.Awkward{Rand: rand.New(rand.NewPCG(1, 0)), Plain: true}).Rows(layout.Columns(), rows) {
		if err := batches.Append(row); err != nil {
			b.Fatal(err)
		}
	}
	documents := layout.NewBuilder(false, func(*Document) error { return nil })
	err = batches.Flush(func(batch arrow.RecordBatch) error {
		for b.Loop() {
			if err := documents.Add(batch); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/document")
}

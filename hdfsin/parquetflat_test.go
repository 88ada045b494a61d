package hdfsin

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// The columns' pages end at different rows, and long values end some batches early.
func TestFlatColumnsStayInStepWithNestedOnes(t *testing.T) {
	type row struct {
		K     int32   `parquet:"k"`
		Flag  *bool   `parquet:"flag"`
		Items []int32 `parquet:"items,list"`
		Kind  *string `parquet:"kind,dict"`
		Large *int64  `parquet:"large"`
		Text  string  `parquet:"text"`
	}
	random := rand.New(rand.NewPCG(1, 1))
	rows, want := make([]row, 6000), make([]string, 6000)
	for i := range rows {
		r := row{K: int32(i), Items: []int32{int32(-i)}, Text: strings.Repeat("x", random.IntN(40))}
		if random.IntN(1000) == 0 {
			r.Text = strings.Repeat("y", 400_000)
		}
		flag, kind, large := "null", "null", "null"
		if random.IntN(3) > 0 {
			r.Flag = new(random.IntN(2) == 0)
			flag = fmt.Sprint(*r.Flag)
		}
		if random.IntN(3) > 0 {
			r.Kind = new("abc"[:random.IntN(4)])
			kind = fmt.Sprintf("%q", *r.Kind)
		}
		if random.IntN(3) > 0 {
			r.Large = new(int64(random.Uint64()))
			large = fmt.Sprint(*r.Large)
		}
		rows[i] = r
		want[i] = fmt.Sprintf("%d %s [%d] %s %s %q", i, flag, -i, kind, large, r.Text)
	}
	path := filepath.Join(t.TempDir(), "f.parquet")
	must(t, parquet.WriteFile(path, rows, parquet.PageBufferSize(3000)))

	got := read(t, tableOf(t, "flag boolean", "items list<int>", "kind text", "large bigint", "text text"), Options{}, path)
	must(t, got.err)
	if len(got.rows) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got.rows), len(want))
	}
	for i := range want {
		if got.rows[i] != want[i] {
			t.Fatalf("got %.200s, want %.200s", got.rows[i], want[i])
		}
	}
}

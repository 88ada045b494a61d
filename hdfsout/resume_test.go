package hdfsout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"cassbridge/internal/manifest"
)

// writeSplits gives each split a row, and leaves one more of a split that is under way.
func writeSplits(t *testing.T, d *Dump, splits ...int) {
	t.Helper()
	batch, _, batchErr := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"n": 1}]`))
	writer, err := d.NewWriter()
	must(t, batchErr, err)
	for _, split := range splits {
		if must(t, writer.Write(batch)); split >= 0 {
			must(t, writer.EndSplit(split))
		}
	}
	must(t, writer.Close())
}

func TestResumeKeepsFinishedSplitsAndStopsTheEarlierRun(t *testing.T) {
	const underWay = -1
	system, path := destination(t)
	options := Options{FileBytes: 1}
	first, err := Begin(system, path, numbers, options)
	must(t, err, first.SavePlan("the plan"))
	writeSplits(t, first, 0, 2, underWay)

	unfinished, err := FindUnfinished(system, path)
	must(t, err)
	second, err := unfinished.Resume(numbers, options)
	if must(t, err); string(unfinished.Plan) != `"the plan"` || len(second.Finished) != 2 || !second.Finished[2] {
		t.Fatalf("%s, with %v finished", unfinished.Plan, second.Finished)
	}
	must(t, os.Mkdir(first.staging, 0o755)) // As writing a partition's folder does.
	if _, err := first.Commit(t.Context(), manifest.Source{}); err == nil || !first.IsTakenOver() || second.IsTakenOver() {
		t.Error("the earlier run published a dump without its files")
	}
	writeSplits(t, second, 1)
	_, err = second.Commit(t.Context(), manifest.Source{})
	if entries, _ := os.ReadDir(path); err != nil || rowsIn(t, system, path) != 3 || len(entries) != 5 {
		t.Errorf("%v: %v", entries, err)
	}
}

func TestResumesCheckpointVersion1(t *testing.T) {
	system, path := destination(t)
	folder := hiddenBeside(path) + "killed"
	must(t, os.CopyFS(folder, os.DirFS("testdata/resume-v1")))
	resume := func() (*Dump, error) {
		unfinished, err := FindUnfinished(system, path)
		must(t, err)
		return unfinished.Resume(numbers, Options{})
	}
	d, err := resume()
	if must(t, err); !d.Finished[3] || !d.Finished[5] || len(d.files) != 1 || d.files[0].Rows != 2 || d.begun != 8 {
		t.Errorf("%+v", d)
	}
	must(t, os.Remove(filepath.Join(d.staging, d.files[0].Name)))
	if _, err := resume(); err == nil || !strings.Contains(err.Error(), "part-00007.csv is missing") {
		t.Error(err)
	}
}

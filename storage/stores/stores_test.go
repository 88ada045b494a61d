package stores

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"cassbridge/storage"
	"cassbridge/storage/mem"
)

func TestLocalLocations(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for location, want := range map[string]string{
		"out/":                         "/out",
		"a:b":                          "/a:b",
		"file://" + dir + "/50%25 #1?": "/50%25 #1?",
		"FILE:" + dir + "/x":           "/x",
	} {
		_, got, err := Open(t.Context(), location)
		if err != nil {
			t.Errorf("%s: %v", location, err)
		}
		if got != dir+want {
			t.Errorf("%s: got %s, want %s", location, got, dir+want)
		}
	}
}

func TestNoURLBecomesALocalFolder(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	for location, want := range map[string]string{
		"gs://bucket/out": "is not supported",
		"file://host/out": "is not supported",
		"hdfs:///out":     "hdfs://namenode:port/path",
		"hdfs:/out":       "hdfs://namenode:port/path",
		"s3:///out":       "names no bucket",
		"s3a:/out":        "names no bucket",
	} {
		_, _, err := Open(t.Context(), location)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", location, err, want)
		}
	}
}

func TestProbeLeavesNothing(t *testing.T) {
	for _, store := range []*mem.Store{mem.New(), mem.NewObjects()} {
		if err := probe(t.Context(), store, "/missing/folder"); err != nil {
			t.Error(err)
		}
		if left := store.Names(); len(left) > 0 {
			t.Errorf("the probe left %q", left)
		}
	}
}

// unconditional is a store whose server ignores If-None-Match.
type unconditional struct{ storage.Store }

func (u unconditional) PutIfAbsent(ctx context.Context, name string, contents []byte) error {
	return storage.WriteFile(ctx, u.Store, name, contents)
}

func TestProbeNeedsConditionalWrites(t *testing.T) {
	err := probe(t.Context(), unconditional{mem.NewObjects()}, "/folder")
	if err == nil || !strings.Contains(err.Error(), "conditional writes") {
		t.Errorf("got %v", err)
	}
}

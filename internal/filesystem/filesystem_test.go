package filesystem

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestLocations(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for location, want := range map[string]string{
		"out/": "/out", "a:b": "/a:b", "file://" + dir + "/50%25 #1?": "/50%25 #1?", "FILE:" + dir + "/x": "/x",
	} {
		if _, got, err := Open(t.Context(), location); err != nil || got != dir+want {
			t.Errorf("%s: got %s, %v", location, got, err)
		}
	}
	// None of these may quietly become a local folder.
	for _, location := range []string{"s3://bucket/out", "hdfs:///out", "hdfs:/out", "file://host/out"} {
		if _, got, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "hdfs://namenode:port/path") {
			t.Errorf("%s: got %s, %v", location, got, err)
		}
	}
}

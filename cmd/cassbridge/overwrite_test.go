package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestOverwriteKeepsTheFoldersMode(t *testing.T) {
	root := t.TempDir()
	table := copyFixture(t, "lz4", root+"/in").Table.String()
	args := []string{"dump", "--format", "jsonl", "--from", root + "/in", table, root + "/out"}
	succeed(t, args...)
	const mode = 0o750 | fs.ModeSetgid
	if err := os.Chmod(root+"/out", mode); err != nil {
		t.Fatal(err)
	}
	expect(t, exitFailed, "already exists; --overwrite replaces an earlier dump", args...)
	succeed(t, append(args, "--overwrite")...)
	info, err := os.Stat(root + "/out")
	if err != nil {
		t.Fatal(err)
	}
	if got := info.Mode() &^ fs.ModeDir; got != mode {
		t.Errorf("the folder's mode is %s, want %s", got, mode)
	}
}

func TestResumeOfAnotherBackupBeginsAnew(t *testing.T) {
	root := t.TempDir()
	monday := copyFixture(t, "lz4", root+"/monday").Table
	// The folder for the sort is missing, so the dump fails after it has planned.
	expect(t, exitFailed, "--resume goes on from there", "dump", "--resume", "--format", "jsonl", "--temp-dir", root+"/missing",
		"--partition-by", `"`+monday.Clustering[0].Name+`"`, "--from", root+"/monday", monday.String(), root+"/out")

	table := copyFixture(t, "bti", root+"/tuesday").Table.String()
	summary := succeed(t, "dump", "--resume", "--format", "jsonl", "--from", root+"/tuesday", table, root+"/out")
	if strings.Contains(summary, "Resumed") {
		t.Errorf("the dump of another backup was resumed: %s", summary)
	}
	if _, err := os.Stat(root + "/.out.cassbridge"); err == nil {
		t.Error("the failed run's working files are left")
	}
}

func TestPartsOfBackupsNeedTheirOwnJob(t *testing.T) {
	root := t.TempDir()
	part := func(backup, job string) []string {
		table := copyFixture(t, backup, root+"/"+backup+job).Table.String()
		return []string{
			"dump", "--format", "jsonl", "--overwrite", "--allow", "other-table", "--as-of", "2026-01-01", "--part", "1/1", "--job", job,
			"--from", root + "/" + backup + job, table, root + "/out",
		}
	}
	succeed(t, part("lz4", "night")...)
	expect(t, exitFailed, "has finished, with another table or other settings", part("bti", "night")...)
	succeed(t, part("bti", "next")...)
	if got := readManifest(t, root+"/out").Backup.Folders[0].URL; !strings.Contains(got, "btinext") {
		t.Errorf("the dump is of %s", got)
	}
}

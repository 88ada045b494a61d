package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cassbridge/testenv"
)

// wantOrdersOnS3 has pyarrow read a dump of the orders by listing its prefix, so any stray data file would add rows.
func wantOrdersOnS3(t *testing.T, server *testenv.S3, folder string) {
	t.Helper()
	const script = `import os, sys, pyarrow.fs, pyarrow.parquet as pq
endpoint, path, count = sys.argv[1:]
store = pyarrow.fs.S3FileSystem(
    endpoint_override=endpoint, region=os.environ["AWS_REGION"],
    access_key=os.environ["AWS_ACCESS_KEY_ID"], secret_key=os.environ["AWS_SECRET_ACCESS_KEY"])
rows = pq.read_table(path, filesystem=store).sort_by("id").to_pylist()
status = ["new", "paid", "paid", "sent"]
assert rows == [dict(customer=i // 20, id=i, note=str(i) * 30, status=status[i % 4]) for i in range(int(count))], len(rows)`
	runProgram(t, python, "-c", script, server.Endpoint, testenv.S3Bucket+folder, fmt.Sprint(orderRows)).succeeds(t)
	equal(t, "snapshots left", snapshots(t), nil)
}

func isUploadOfAPart(r *http.Request) bool { return isPut(r) && r.URL.Query().Has("partNumber") }

func testS3DumpOverARestart(t *testing.T, server *testenv.S3) {
	url := server.URL("/restarted")
	dumpSummary(t, "--columns", "id", "--file-size", "10KB", orders(t), url)
	cassbridge(t, "dump", orders(t), url).fails(t, url, "already exists")

	relay := startS3Relay(t, server)
	relay.beforeNext(isUploadOfAPart, func(*http.Request) { relay.restartServer() })
	equal(t, "rows", dumpSummary(t, "--overwrite", "--file-size", "100KB", orders(t), url).Rows, orderRows)
	equal(t, "restarts", relay.faults.Load(), 1)
	wantOrdersOnS3(t, server, "/restarted")
}

func testS3DumpInRivalParts(t *testing.T, server *testenv.S3) {
	url := server.URL("/in-parts")
	var attempts []*exec.Cmd
	for _, part := range []string{"1/2", "2/2", "1/2", "2/2"} {
		attempt := command(t, binary, "dump", "--job", "night", "--part", part, orders(t), url)
		check(t, attempt.Start())
		attempts = append(attempts, attempt)
	}
	for _, attempt := range attempts {
		outcomeOf(t, attempt, attempt.Wait()).succeeds(t)
	}
	wantOrdersOnS3(t, server, "/in-parts")
}

func testS3DumpKilledAndResumed(t *testing.T, server *testenv.S3) {
	args := []string{"dump", "--resume", "--file-size", "100KB", orders(t), server.URL("/resumed")}
	relay := startS3Relay(t, server)
	started := make(chan *os.Process, 1)
	relay.beforeNext(isUploadOfAPart, func(*http.Request) {
		process := <-started
		if err := process.Kill(); err != nil {
			t.Error(err)
		}
	})
	killed := command(t, binary, args...)
	check(t, killed.Start())
	started <- killed.Process
	if killed.Wait() == nil {
		t.Fatal("the dump ended before it was killed")
	}

	resumed := cassbridge(t, args...)
	contains(t, strings.ToLower(resumed.succeeds(t)), "resumed")
	wantOrdersOnS3(t, server, "/resumed")
}

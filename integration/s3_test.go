package integration

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"cassbridge/storage"
	"cassbridge/storage/storagetest"
	"cassbridge/testenv"
)

// twoParts is the size of a file that needs a multipart upload.
const twoParts = 9 << 20

func TestS3(t *testing.T) {
	server := startS3(t)
	t.Run("Store", func(t *testing.T) {
		store := openS3(t, server)
		storagetest.Run(t, func(*testing.T) (storage.Store, string) { return store, "/" + rand.Text() })
	})
	for name, test := range map[string]func(*testing.T, *testenv.S3){
		"LostReplies":          testS3LostReplies,
		"DamagedOnTheWay":      testS3DamagedOnTheWay,
		"ManyUploadsAtOnce":    testS3ManyUploadsAtOnce,
		"UploadOverARestart":   testS3UploadOverARestart,
		"LoadOverARestart":     testS3LoadOverARestart,
		"DumpOverARestart":     testS3DumpOverARestart,
		"DumpInRivalParts":     testS3DumpInRivalParts,
		"DumpKilledAndResumed": testS3DumpKilledAndResumed,
		"Rejects":              testS3Rejects,
		"Backup":               testS3Backup,
		"DoctorAndClearErrors": testS3DoctorAndClearErrors,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func wantStored(t *testing.T, store storage.Store, name string, want []byte) {
	t.Helper()
	got, err := storage.ReadFile(t.Context(), store, name)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("%s has other bytes than were written: %d, for %d", name, len(got), len(want))
	}
}

// copyToS3 copies the plain files that match a pattern into a folder, and returns their size.
func copyToS3(t *testing.T, store storage.Store, pattern, folder string) (size int64) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	check(t, err)
	for _, path := range paths {
		contents, err := os.ReadFile(path)
		check(t, err)
		check(t, storage.WriteFile(t.Context(), store, folder+"/"+filepath.Base(path), contents))
		size += int64(len(contents))
	}
	return size
}

func isPut(r *http.Request) bool { return r.Method == http.MethodPut }

func isCompletion(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

func testS3LostReplies(t *testing.T, server *testenv.S3) {
	relay := startS3Relay(t, server)
	store := openS3(t, server)

	relay.loseNextReply(isPut)
	check(t, store.PutIfAbsent(t.Context(), "/lost/lock", []byte("same bytes")))

	relay.loseNextReply(isPut)
	if err := store.PutIfAbsent(t.Context(), "/lost/lock", []byte("same bytes")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a rival whose refusal was lost got %v, want ErrExist", err)
	}

	contents := randomBytes(twoParts)
	relay.loseNextReply(isCompletion)
	check(t, storage.WriteFile(t.Context(), store, "/lost/large", contents))
	wantStored(t, store, "/lost/large", contents)
	equal(t, "replies lost", relay.faults.Load(), 3)
}

func testS3DamagedOnTheWay(t *testing.T, server *testenv.S3) {
	relay := startS3Relay(t, server)
	store := openS3(t, server)
	for name, size := range map[string]int{"/damaged/small": 100, "/damaged/large": twoParts} {
		contents := randomBytes(size)
		relay.beforeNext(isPut, func(r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			body[0]++
			r.Body = io.NopCloser(bytes.NewReader(body))
		})
		check(t, storage.WriteFile(t.Context(), store, name, contents))
		wantStored(t, store, name, contents)
	}
	equal(t, "requests damaged", relay.faults.Load(), 2)
}

// There are more uploads than the store has buffers, so some parts wait on disk.
func testS3ManyUploadsAtOnce(t *testing.T, server *testenv.S3) {
	store := openS3(t, server)
	writers := make([]storage.Writer, 16)
	for i := range writers {
		var err error
		writers[i], err = store.Create(t.Context(), fmt.Sprint("/many/", i))
		check(t, err)
		defer writers[i].Abort()
	}
	contents := randomBytes(twoParts)
	last := len(writers) - 1
	check(t, second(writers[last].Write(contents)))
	check(t, writers[last].Commit())
	wantStored(t, store, fmt.Sprint("/many/", last), contents)
}

func testS3UploadOverARestart(t *testing.T, server *testenv.S3) {
	relay := startS3Relay(t, server)
	store := openS3(t, server)
	isSecondPart := func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }
	relay.beforeNext(isSecondPart, func(*http.Request) { relay.restartServer() })
	contents := randomBytes(twoParts)
	check(t, storage.WriteFile(t.Context(), store, "/restart/file", contents))
	wantStored(t, store, "/restart/file", contents)
	equal(t, "restarts", relay.faults.Load(), 1)
}

func testS3LoadOverARestart(t *testing.T, server *testenv.S3) {
	session := connect(t, env.Nodes[0])
	dump := t.TempDir() + "/dump"
	dumpSummary(t, orders(t), dump)
	const table = "shop.orders_from_s3"
	execute(t, session, "CREATE TABLE "+table+" (customer int, id int, status text, note text, PRIMARY KEY (customer, id))")
	stored := copyToS3(t, openS3(t, server), dump+"/*", "/load")

	relay := startS3Relay(t, server)
	relay.restartAfterBytes.Store(stored / 2)
	load(t, server.URL("/load"), table)
	equal(t, "restarts", relay.faults.Load(), 1)
	equal(t, "bytes fetched", relay.fetched.Load(), stored)
	equal(t, "rows", contents(t, session, table), contents(t, session, orders(t)))
}

func testS3Rejects(t *testing.T, server *testenv.S3) {
	session, table, _ := faultTable(t, "s3_rejects")
	store := openS3(t, server)
	check(t, storage.WriteFile(t.Context(), store, "/csv/day=1/rows.csv", []byte("k,v\n1,good\nbad,row\n")))
	args := []string{"load", "--columns", "k,v", "--max-rejects", "1", "--rejects", server.URL("/rejects.jsonl"), "s3a://" + testenv.S3Bucket + "/csv/*/*.csv", table}
	equal(t, "exit code", cassbridge(t, args...).code, 3)
	equal(t, "rows", selectCount(t, session, table, gocql.All), 1)
	rejected, err := storage.ReadFile(t.Context(), store, "/rejects.jsonl")
	check(t, err)
	contains(t, string(rejected), `"bad"`)
	cassbridge(t, args...).fails(t, server.URL("/rejects.jsonl"), "already exists")
}

func testS3Backup(t *testing.T, server *testenv.S3) {
	table := orders(t)
	node := env.Nodes[0]
	check(t, second(node.Nodetool(t.Context(), "snapshot", "-t", "for-s3", "--kt-list", table)))
	defer func() { check(t, second(node.Nodetool(t.Context(), "clearsnapshot", "-t", "for-s3"))) }()
	copyToS3(t, openS3(t, server), node.DataDirs()[0]+"/shop/orders-*/snapshots/for-s3/*", "/backup/node1")

	from := server.URL("/backup")
	equal(t, "rows", dumpSummary(t, "--from", from, table, t.TempDir()+"/out").Rows, orderRows)
	contains(t, cassbridge(t, "sstable", "check", from).succeeds(t), from+"/node1/", ": ok, ")
}

func testS3DoctorAndClearErrors(t *testing.T, server *testenv.S3) {
	_, table, _ := faultTable(t, "s3_errors")
	folder := server.URL("/doctor/new")
	contains(t, cassbridge(t, "doctor", folder).stdout, folder+": a file can be written, read back and removed")
	left, err := storage.Exists(t.Context(), openS3(t, server), "/doctor")
	check(t, err)
	equal(t, "whether doctor left a file", left, false)

	cassbridge(t, "load", server.URL("/missing"), table).fails(t, server.URL("/missing"), "does not exist")
	cassbridge(t, "load", "s3://no-such-bucket/in", table).fails(t, "the bucket s3://no-such-bucket does not exist")
	t.Setenv("AWS_SECRET_ACCESS_KEY", strings.ToUpper(testenv.S3SecretKey))
	cassbridge(t, "load", server.URL("/in"), table).fails(t, server.URL("/in"), "permission denied")
}

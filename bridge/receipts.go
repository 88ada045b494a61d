package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"cassbridge/cluster"
	"cassbridge/sidecar"
)

// receipt is one upload of a job. With no Upload it stands for the job itself.
type receipt struct {
	writeJob
	Upload string `json:"upload,omitempty"`
	// Files counts those sent to each node. The Missed nodes lack some.
	Files   map[string]int `json:"files,omitempty"`
	Missed  failures       `json:"missed,omitempty"`
	Summary LoadSummary    `json:"summary"`
}

// parseReceipts reads them one after another, and drops repeats. Anything else in the text is an error.
func parseReceipts(text []byte) (receipts []receipt, err error) {
	seen := map[string]bool{}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var r receipt
		err := decoder.Decode(&r)
		if errors.Is(err, io.EOF) && len(receipts) > 0 {
			return receipts, nil
		}
		if err == nil {
			err = r.validate()
		}
		if err != nil {
			return nil, invalid(fmt.Errorf("the body is not receipts, one after another with no separator or brackets: %w", err))
		}
		if !seen[r.Job+r.Upload] {
			seen[r.Job+r.Upload] = true
			receipts = append(receipts, r)
		}
	}
}

func (r *receipt) validate() error {
	id := cmp.Or(r.Upload, r.Job)
	if !sidecar.ValidUploadID(id) || !strings.HasPrefix(id, r.Job) {
		return fmt.Errorf("%.120q is no upload", id)
	}
	return checkNodes(slices.Collect(maps.Keys(r.Files)))
}

// hashUploads stands for the receipts' uploads, in any order. It is empty if there are none.
func hashUploads(receipts []receipt) string {
	var uploads []string
	for _, r := range receipts {
		if r.Upload != "" {
			uploads = append(uploads, r.Upload)
		}
	}
	if len(uploads) == 0 {
		return ""
	}
	slices.Sort(uploads)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, uploads)))
}

// commitUploads imports the receipts' uploads and no others, as the job of the first.
// It runs to its end whatever becomes of the caller. Repeating it finishes the import, or returns its outcome.
func (b *Bridge) commitUploads(ctx context.Context, receipts []receipt) (*LoadResult, error) {
	ctx = context.WithoutCancel(ctx)
	job := receipts[0].writeJob
	request, err := job.Options.parse()
	if err != nil {
		return nil, err
	}
	events := LoadEvents{Importing: func(id string) {
		b.log.Info("importing; if this is cut short, `cassbridge load --resume JOB` finishes it", "table", job.Options.Table, "job", id)
	}}
	saved, unreachable, err := b.findCommit(ctx, job.Job)
	if err != nil {
		return nil, err
	}

	var result *LoadResult
	if saved == nil {
		result, err = b.commitFirst(ctx, receipts, unreachable, events)
	} else {
		saved.everyReplica = request.target.everyReplica
		result, err = b.commitAgain(ctx, saved, receipts, events)
	}
	if err != nil {
		return nil, err
	}
	if result.Advice != "" && request.target.everyReplica {
		return nil, errors.New("the rows are imported, but may not be on every replica. " + result.Advice)
	}
	return result, nil
}

// commitFirst is for a job of which no sidecar has a commit, apart from any that are unreachable.
func (b *Bridge) commitFirst(ctx context.Context, receipts []receipt, unreachable failures, events LoadEvents) (*LoadResult, error) {
	l, _, err := b.join(ctx, receipts[0].writeJob)
	if err != nil {
		return nil, err
	}
	// An import begins only once enough replicas for the consistency level have the commit. One of them would have answered.
	answered := func(node *cluster.Node) bool { return unreachable[node.Address] == "" }
	if cluster.CheckQuotas(l.target.placed, l.target.quotas, answered) != nil {
		return nil, fmt.Errorf("cannot commit the job %s, or tell whether it was committed before, without %s; repeat the commit", l.upload.ID, unreachable)
	}
	uploads, err := l.addUp(receipts)
	if err != nil {
		return nil, invalid(err)
	}
	c := l.commit()
	if len(c.Files)+len(c.Missed) == 0 {
		return c.result(l.target), nil
	}
	c.UploadsHash = hashUploads(receipts)
	b.gather(ctx, c, l.upload, uploads)
	result, err := b.beginImport(ctx, c, events)

	if errors.Is(err, errNothingImported) {
		// A client that gave up waiting may have committed twice at once. The commit that finished has removed the uploads.
		if other, _, _ := b.findCommit(ctx, c.Job); other != nil && other.Outcome != nil {
			return b.commitAgain(ctx, other, receipts, events)
		}
		b.discard(ctx, c.Job, c.nodes())
	}
	for _, r := range receipts {
		if r.Upload != "" && r.Job != c.Job { // These are not removed with the job's own upload.
			b.discard(ctx, r.Upload, slices.DeleteFunc(slices.Collect(maps.Keys(r.Files)), func(node string) bool { return c.Apart[node] != nil }))
		}
	}
	if err == nil { // Attempts that did not count may have reached other nodes.
		b.discard(ctx, c.Job, slices.DeleteFunc(l.down.without(l.target.replicas), func(node string) bool { return c.Files[node] > 0 }))
	}
	return result, err
}

func (b *Bridge) commitAgain(ctx context.Context, saved *commit, receipts []receipt, events LoadEvents) (*LoadResult, error) {
	if err := authorize(ctx, cluster.Write, saved.Schema.Keyspace, saved.Schema.Name); err != nil {
		return nil, err
	}
	uploads := hashUploads(receipts)
	if uploads != "" && saved.UploadsHash != "" && uploads != saved.UploadsHash {
		return nil, invalid(fmt.Errorf("the job %s was committed with other receipts, and only those count; begin a new job for more rows", saved.Job))
	}
	saved.UploadsHash = cmp.Or(saved.UploadsHash, uploads)
	return b.resumeImport(ctx, saved, events)
}

// gather makes each node's uploads one, so that it runs a single import.
func (b *Bridge) gather(ctx context.Context, c *commit, into sidecar.Upload, uploads map[string]map[string]int) {
	var mu sync.Mutex
	c.Apart = map[string]map[string]int{}
	maps.Copy(c.Missed, onEach(c.staged(), func(node string) error {
		err := b.sidecars.Gather(ctx, node, into, slices.Sorted(maps.Keys(uploads[node])), c.Files[node])
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		c.Apart[node] = uploads[node]
		return nil
	}))
}

// addUp makes the load that of all receipts, and returns each node's uploads with their numbers of files.
func (l *load) addUp(receipts []receipt) (uploads map[string]map[string]int, err error) {
	uploads = map[string]map[string]int{}
	for _, r := range receipts {
		if first := receipts[0]; r.Target != first.Target || r.Options.Consistency != first.Options.Consistency || r.Options.AllowMissed != first.Options.AllowMissed {
			return nil, fmt.Errorf("the uploads %s and %s differ in their table, its schema, the ring or the consistency", cmp.Or(first.Upload, first.Job), r.Upload)
		} else if r.Clock.Before(l.target.clock) {
			l.target.clock = r.Clock
		}
		for node, files := range r.Files {
			if uploads[node] == nil {
				uploads[node] = map[string]int{}
			}
			l.files[node], uploads[node][r.Upload] = l.files[node]+files, files
		}
		maps.Copy(l.missed, r.Missed)
		l.summary.Rows += r.Summary.Rows
		l.summary.Duplicates += r.Summary.Duplicates
		l.summary.SSTables += r.Summary.SSTables
	}
	return uploads, nil
}

// abortUploads removes the receipts' uploads, or all of a job's. A job whose import has begun stays, to be resumed.
func (b *Bridge) abortUploads(ctx context.Context, receipts []receipt) error {
	ctx = context.WithoutCancel(ctx)
	for _, r := range receipts {
		if r.Upload != "" {
			b.discard(ctx, r.Upload, slices.Collect(maps.Keys(r.Files)))
			continue
		}
		saved, _, err := b.findCommit(ctx, r.Job)
		if err != nil {
			return err
		}
		if saved != nil {
			continue
		}
		nodes, err := b.nodes(ctx)
		if err != nil {
			return err
		}
		b.discard(ctx, r.Job, nodes)
	}
	return nil
}

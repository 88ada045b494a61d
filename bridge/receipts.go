package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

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

// parseReceipts reads them one after another, and drops repeats.
func parseReceipts(text []byte) (receipts []receipt, err error) {
	seen := map[string]bool{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More() || len(receipts) == 0; {
		var r receipt
		if err = decoder.Decode(&r); err == nil {
			err = checkNodes(slices.Collect(maps.Keys(r.Files)))
		}
		if id := cmp.Or(r.Upload, r.Job); err == nil && (!sidecar.ValidUploadID(id) || !strings.HasPrefix(id, r.Job)) {
			err = fmt.Errorf("%.120q is no upload", id)
		}
		if err != nil {
			return nil, invalid(fmt.Errorf("the body is not receipts, one after another: %w", err))
		} else if !seen[r.Job+r.Upload] {
			seen[r.Job+r.Upload], receipts = true, append(receipts, r)
		}
	}
	return receipts, nil
}

// commitUploads imports the receipts' uploads and no others, as the job of the first.
// It runs to its end whatever becomes of the caller, and may be repeated if it was cut short.
func (b *Bridge) commitUploads(caller context.Context, receipts []receipt) (*LoadResult, error) {
	ctx, job := context.WithoutCancel(caller), receipts[0].writeJob
	l, _, err := b.join(ctx, job)
	if err != nil {
		return nil, err
	}
	uploads, err := l.addUp(receipts)
	if err != nil {
		return nil, invalid(err)
	}
	c := l.commit()
	if len(c.Files)+len(c.Missed) == 0 {
		return c.result(l.target), nil
	}
	saved, _ := b.savedCommit(ctx, c.staged(), job.Job) // A node that does not answer fails the next step.
	if saved == nil {
		b.gather(ctx, c, l.upload, uploads)
	} else if c, err = parseCommit(saved); err != nil {
		return nil, err
	}
	c.everyReplica, c.caller = l.request.target.everyReplica, caller
	result, err := b.finish(ctx, c, LoadEvents{Importing: func(job string) {
		b.log.Info("importing; if this is cut short, `cassbridge load --resume JOB` finishes it", "table", l.target.table, "job", job)
	}}, saved != nil)
	for _, r := range receipts {
		if r.Upload != "" && (r.Job != job.Job || caller.Err() != nil) { // These do not go with the job's own upload.
			b.discard(ctx, r.Upload, slices.DeleteFunc(slices.Collect(maps.Keys(r.Files)), func(node string) bool { return c.Apart[node] != nil }))
		}
	}
	if err != nil {
		return nil, err
	}
	// Attempts that did not count may have reached other nodes.
	b.discard(ctx, job.Job, slices.DeleteFunc(l.target.replicas, func(node string) bool { return c.Files[node] > 0 || l.down[node] != "" }))
	if result.Advice != "" && c.everyReplica {
		return nil, errors.New("the rows are imported, but may not be on every replica. " + result.Advice)
	}
	return result, nil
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
		nodes, err := b.nodes(ctx)
		if err != nil {
			return err
		}
		if saved, _ := b.savedCommit(ctx, nodes, r.Job); saved == nil {
			b.discard(ctx, r.Job, nodes)
		}
	}
	return nil
}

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
	"time"

	"cassbridge/cluster"
	"cassbridge/internal/allow"
	"cassbridge/sidecar"
)

// A load whose files are all staged is imported in these steps:
//
//  1. Check that the schema and the replicas are still those that the files were written for.
//     A failure or a crash up to here leaves the table unchanged.
//  2. Save the commit on every sidecar that has files. From here on the job can be resumed, from any machine.
//  3. Import on all nodes at once. Each sidecar notes that it has, and does not import again.
//  4. Check as in step 1, and that the table was not truncated meanwhile. A failure here is advice, since the rows have landed.
//  5. Remove the uploads, unless a node has yet to import. A load through Flight leaves its outcome in their place.
//
// A resumed job skips step 2. Its step 1 also fails if the table has been truncated, or if tombstones may have been purged.

// ErrPartlyImported marks a failure after which some replicas may have the rows.
var ErrPartlyImported = errors.New("the import is not finished")

// Resume finishes the imports of a job that was cut short. It waives the refusals that the job did, and those in allowed.
func (b *Bridge) Resume(ctx context.Context, job string, allowed allow.Set, events LoadEvents) (*LoadResult, error) {
	c, unreachable, err := b.findCommit(ctx, job)
	switch {
	case err != nil:
		return nil, err
	case c == nil && len(unreachable) > 0:
		return nil, fmt.Errorf("no sidecar that answers has the job %s, and there is no answer from %s", job, unreachable)
	case c == nil:
		return nil, fmt.Errorf("no sidecar has the job %s: it has finished, has expired, or never came to its import", job)
	}
	c.Allow = append(c.Allow, allowed...)
	return b.resumeImport(ctx, c, events)
}

// importState is a commit, and the cluster as it is now.
type importState struct {
	// commit names the nodes by their present addresses.
	*commit
	target *target
	// failed are the replicas that will not have the rows.
	failed      failures
	truncatedAt time.Time
}

// beginImport runs all steps. If it fails before the first import, the caller removes the uploads.
func (b *Bridge) beginImport(ctx context.Context, c *commit, events LoadEvents) (*LoadResult, error) {
	state, err := b.checkBeforeImport(ctx, c)
	if err == nil {
		err = b.saveCommit(ctx, state)
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", err, errNothingImported)
	}
	return b.importAll(ctx, state, events)
}

var errNothingImported = errors.New("nothing was imported")

// resumeImport goes on with a commit that was saved.
func (b *Bridge) resumeImport(ctx context.Context, c *commit, events LoadEvents) (*LoadResult, error) {
	if c.Outcome != nil {
		return c.Outcome, nil
	}
	state, err := b.checkBeforeImport(ctx, c)
	if err == nil {
		err = cmp.Or(state.checkNotTruncated(), state.checkAge())
	}
	if err != nil {
		return nil, fmt.Errorf("%w (nothing more was imported)", err)
	}
	return b.importAll(ctx, state, events)
}

// recheck fails if the files no longer fit the table or the ring.
func (b *Bridge) recheck(ctx context.Context, c *commit) (*importState, error) {
	// Hours of work must not depend on the one host that the user named.
	conn, err := b.connectTo(ctx, cluster.WithPeers(b.hosts, b.onlyMembers(c.staged())))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	t, err := surveyTarget(ctx, conn, Request{Table: exactName(c.Schema), Consistency: c.Consistency, Datacenter: c.Datacenter, everyReplica: c.everyReplica})
	if err != nil {
		return nil, err
	}
	b.members.note(t.ring)
	// The commit's schema has been through JSON, which drops empty maps.
	schemaBefore, _ := json.Marshal(c.Schema)
	schemaNow, _ := json.Marshal(t.table.Schema)
	if !bytes.Equal(schemaBefore, schemaNow) {
		return nil, fmt.Errorf("the schema of %s has changed since the job began", t.table)
	}
	if !c.fitsRing(t) {
		return nil, fmt.Errorf("the ring or the replication of %s has changed since the job began", t.table)
	}

	state := &importState{commit: c.withAddressesOf(t), target: t}
	down, err := b.poll(ctx, t, false)
	if err != nil {
		return nil, err
	}
	state.failed = maps.Clone(state.Missed)
	for node, reason := range down {
		if state.Files[node] > 0 {
			state.failed[node] = cmp.Or(state.failed[node], reason)
		}
	}
	state.truncatedAt, err = conn.TruncatedAt(ctx, t.table)
	return state, err
}

func (b *Bridge) checkBeforeImport(ctx context.Context, c *commit) (*importState, error) {
	state, err := b.recheck(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := state.target.refuseBypass(c.Allow); err != nil {
		return nil, err
	}
	if err := b.refuseStaleDump(ctx, state.target, c.Restored, c.Allow); err != nil {
		return nil, err
	}
	return state, state.target.checkLevel(state.failed)
}

// checkNotTruncated fails if a TRUNCATE may have removed the rows from the replicas that had imported them by then.
func (s *importState) checkNotTruncated() error {
	if !s.truncatedAt.After(s.Clock) || !s.truncatedAt.After(s.TruncatedAt) {
		return nil
	}
	return fmt.Errorf("%s was truncated at %s, after the import began, so its replicas would disagree on the job's rows",
		s.target.table, s.truncatedAt.Format(time.RFC3339))
}

func (s *importState) checkAge() error {
	age := s.target.clock.Sub(s.Clock)
	if age <= s.target.storage.GracePeriod() {
		return nil
	}
	return s.Allow.Refuse(allow.Stale, "the job began %s ago, longer than the table's gc_grace_seconds, so its rows could undo deletions; load the files again",
		age.Round(time.Second))
}

func (b *Bridge) saveCommit(ctx context.Context, s *importState) error {
	s.TruncatedAt = s.truncatedAt
	text, err := json.Marshal(s.commit)
	if err != nil {
		return err
	}
	maps.Copy(s.failed, onEach(s.staged(), func(node string) error {
		err := b.sidecars.SaveCommit(ctx, node, s.Job, text)
		if sidecar.IsNotFound(err) { // Apache's sidecar keeps none.
			return nil
		}
		return err
	}))
	return cmp.Or(context.Cause(ctx), s.target.checkLevel(s.failed))
}

func (b *Bridge) importAll(ctx context.Context, s *importState, events LoadEvents) (*LoadResult, error) {
	if events.Importing != nil {
		events.Importing(s.Job)
	}
	maps.Copy(s.failed, onEach(s.failed.without(s.staged()), func(node string) error {
		return b.importOn(ctx, node, s.commit)
	}))
	result := s.result(s.target)
	result.Imported = append(result.Imported, s.failed.without(s.staged())...)
	result.Missed = s.failed
	resumable := len(result.Imported) < len(s.staged())
	if s.target.checkLevel(s.failed) != nil || resumable && ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %s has all its new rows on %s, and they are not confirmed on %s; `cassbridge load --resume %s` finishes it",
			ErrPartlyImported, s.target.table, cmp.Or(strings.Join(result.Imported, ", "), "no node"), s.failed, s.Job)
	}

	// The rows have landed, so an interrupt no longer changes the outcome.
	ctx = context.WithoutCancel(ctx)
	result.Advice = strings.Join(append(s.adviseOnReplicas(), b.checkAfterImport(ctx, s.commit)...), " ")

	done := s.nodes()
	if resumable || s.UploadsHash != "" { // The staged nodes keep the commit, and their note that they have imported.
		done = slices.DeleteFunc(done, func(node string) bool { return s.Missed[node] == "" })
	}
	b.discard(ctx, s.Job, done)
	if !resumable && s.UploadsHash != "" {
		b.saveOutcome(ctx, s.commit, result)
	}
	return result, nil
}

func (b *Bridge) importOn(ctx context.Context, node string, c *commit) error {
	uploads := c.Apart[node]
	if uploads == nil {
		uploads = map[string]int{c.Job: c.Files[node]}
	}
	for id, files := range uploads {
		if err := b.sidecars.Import(ctx, node, sidecar.Upload{ID: id, Keyspace: c.Schema.Keyspace, Table: c.Schema.Name}, files); err != nil {
			return err
		}
	}
	return nil
}

func (s *importState) adviseOnReplicas() (advice []string) {
	repair := fmt.Sprintf("`nodetool repair --full %s %s`", s.Schema.Keyspace, s.Schema.Name)
	if len(s.Missed) > 0 {
		advice = append(advice, fmt.Sprintf("The rows did not reach %s. Once that is mended, run %s there, or load the files again.", s.Missed, repair))
	}
	pending := maps.Clone(s.failed)
	maps.DeleteFunc(pending, func(node, _ string) bool { return s.Missed[node] != "" })
	if len(pending) > 0 {
		advice = append(advice, fmt.Sprintf("The import is not confirmed on %s. Once that is mended, run `cassbridge load --resume %s`, or else %s there.",
			pending, s.Job, repair))
	}
	return advice
}

func (b *Bridge) checkAfterImport(ctx context.Context, c *commit) (advice []string) {
	const failed = "The check after the import failed: "
	after, err := b.recheck(ctx, c)
	if err != nil {
		return []string{failed + err.Error() + ". A node that gained ranges may lack rows; load the files again once the cluster is stable."}
	}
	if err := after.checkNotTruncated(); err != nil {
		return []string{failed + err.Error() + ". Truncate the table again, or load the files again."}
	}
	return nil
}

// saveOutcome frees a finished job's files, and keeps its result until the lease runs out.
func (b *Bridge) saveOutcome(ctx context.Context, c *commit, result *LoadResult) {
	c.Outcome = result
	text, _ := json.Marshal(c) // It is plain data.
	b.cleanUp(c.Job, c.staged(), func(node string) error {
		err := b.sidecars.SaveOutcome(ctx, node, c.Job, text)
		if sidecar.IsNotFound(err) { // Apache's sidecar keeps none.
			return b.sidecars.RemoveUpload(ctx, node, c.Job)
		}
		return err
	})
}

// discard removes a job's uploads, even if ctx has ended.
func (b *Bridge) discard(ctx context.Context, job string, nodes []string) {
	b.cleanUp(job, nodes, func(node string) error { return b.sidecars.RemoveUpload(context.WithoutCancel(ctx), node, job) })
}

func (b *Bridge) cleanUp(job string, nodes []string, remove func(node string) error) {
	if left := onEach(nodes, remove); len(left) > 0 {
		b.log.Warn("staged files stay until their lease runs out", "job", job, "nodes", left.String())
	}
}

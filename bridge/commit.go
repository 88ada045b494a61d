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
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/sidecar"
)

const commitVersion = 1

// commit is a load whose uploads are whole. It is saved on the sidecars before
// the first import, and is all that it takes to finish the job from anywhere.
type commit struct {
	FormatVersion int        `json:"format_version"`
	Job           string     `json:"job"`
	Schema        cql.Schema `json:"schema"`
	// Layout is that of the target which the files were divided for.
	Layout      string              `json:"layout"`
	Clock       time.Time           `json:"clock"`
	Consistency cluster.Consistency `json:"consistency"`
	Datacenter  string              `json:"datacenter"`
	// Files counts those sent to each node. The Missed nodes lack some, and never import.
	Files   map[string]int `json:"files"`
	Missed  failures       `json:"missed"`
	Summary LoadSummary    `json:"summary"`
	// Apart has, for each node whose sidecar cannot gather them, the uploads to import one by one, with their numbers of files.
	Apart map[string]map[string]int `json:"apart,omitempty"`

	// everyReplica is not saved: whoever resumes a job by hand learns of a missed replica from the exit code.
	everyReplica bool
	// caller, if set, ends when whoever asked for the commit has gone.
	caller context.Context
}

// LoadResult describes a load that met its consistency level.
type LoadResult struct {
	LoadSummary
	Job   string `json:"job"`
	Table string `json:"table"`
	// Clock is the default write time, and when TTLs began.
	Clock time.Time `json:"clock"`
	// Imported are the nodes that serve all their rows, and Missed has why the other replicas do not.
	Imported []string          `json:"imported"`
	Missed   map[string]string `json:"missed"`
	// Advice says what is left to mend. It is empty if nothing is.
	Advice string `json:"advice,omitempty"`
}

func (c *commit) result(t *target) *LoadResult {
	return &LoadResult{LoadSummary: c.Summary, Job: c.Job, Table: t.table.String(), Clock: c.Clock, Imported: []string{}, Missed: maps.Clone(c.Missed)}
}

// staged lists the nodes that have all their files.
func (c *commit) staged() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Files)), func(node string) bool { return c.Missed[node] != "" })
}

// Resume finishes the imports of a job that was cut short. A node that has imported does not again.
func (b *Bridge) Resume(ctx context.Context, job string, events LoadEvents) (*LoadResult, error) {
	nodes, err := b.nodes(ctx)
	if err != nil {
		return nil, err
	}
	saved, unreachable := b.savedCommit(ctx, nodes, job)
	if saved == nil && len(unreachable) > 0 {
		return nil, fmt.Errorf("no sidecar that answers has the job %s, and there is no answer from %s", job, unreachable)
	} else if saved == nil {
		return nil, fmt.Errorf("no sidecar has the job %s: it has finished, has expired, or never came to its import", job)
	}
	c, err := parseCommit(saved)
	if err != nil {
		return nil, fmt.Errorf("job %s: %w", job, err)
	}
	return b.finish(ctx, c, events, true)
}

// savedCommit is nil if none of the nodes that answer has one.
func (b *Bridge) savedCommit(ctx context.Context, nodes []string, job string) (saved []byte, unreachable failures) {
	var found sync.Once
	unreachable = onEach(nodes, func(node string) error {
		text, err := b.sidecars.Commit(ctx, node, job)
		if err == nil {
			found.Do(func() { saved = text })
		} else if sidecar.IsNotFound(err) {
			return nil
		}
		return err
	})
	return saved, unreachable
}

func parseCommit(text []byte) (*commit, error) {
	c := &commit{}
	if err := json.Unmarshal(text, c); err != nil {
		return nil, err
	} else if c.FormatVersion != commitVersion {
		return nil, fmt.Errorf("its commit has format version %d, which needs a later cassbridge", c.FormatVersion)
	}
	return c, nil
}

// recheck fails if the files no longer fit the table or the ring, and returns the replicas that are down.
func (b *Bridge) recheck(ctx context.Context, c *commit) (*target, failures, error) {
	// Hours of work must not depend on the one host that the user named.
	conn, err := b.connectTo(ctx, cluster.WithPeers(b.hosts, b.onlyMembers(c.staged())))
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close()
	name := cql.TableName{Keyspace: cql.Name{Text: c.Schema.Keyspace, Quoted: true}, Table: cql.Name{Text: c.Schema.Name, Quoted: true}}
	t, err := surveyTarget(ctx, conn, Request{Table: name, Consistency: c.Consistency, Datacenter: c.Datacenter, everyReplica: c.everyReplica})
	if err != nil {
		return nil, nil, err
	}
	before, _ := json.Marshal(c.Schema) // It has been through JSON, which drops empty maps.
	if now, _ := json.Marshal(t.table.Schema); !bytes.Equal(before, now) {
		return nil, nil, fmt.Errorf("the schema of %s has changed since the job began", t.table)
	} else if t.layout() != c.Layout {
		return nil, nil, fmt.Errorf("the ring or the replication of %s has changed since the job began", t.table)
	}
	down, err := b.poll(ctx, t, false)
	return t, down, err
}

// clear decides whether imports may begin, and returns the nodes that will not have the rows.
func (b *Bridge) clear(ctx context.Context, c *commit, resumed bool) (*target, failures, error) {
	t, down, err := b.recheck(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if age := t.clock.Sub(c.Clock); resumed && age > time.Duration(t.storage.GCGrace)*time.Second {
		return nil, nil, fmt.Errorf("the job began %s ago, longer than the table's gc_grace_seconds, so its rows could undo deletions; load the files again",
			age.Round(time.Second))
	}
	failed := maps.Clone(c.Missed)
	for node, reason := range down {
		if c.Files[node] > 0 {
			failed[node] = cmp.Or(failed[node], reason)
		}
	}
	if err := t.checkLevel(failed); err != nil || resumed {
		return t, failed, err
	}
	saved, err := json.Marshal(c)
	maps.Copy(failed, onEach(c.staged(), func(node string) error {
		if err := b.sidecars.SaveCommit(ctx, node, c.Job, saved); !sidecar.IsNotFound(err) {
			return err
		}
		return nil
	}))
	return t, failed, cmp.Or(err, context.Cause(ctx), t.checkLevel(failed))
}

// ErrPartlyImported marks a failure after which some replicas may have the rows.
var ErrPartlyImported = errors.New("the import is not finished")

func (b *Bridge) finish(ctx context.Context, c *commit, events LoadEvents, resumed bool) (*LoadResult, error) {
	t, failed, err := b.clear(ctx, c, resumed)
	if err != nil && resumed {
		return nil, fmt.Errorf("%w (nothing more was imported)", err)
	} else if err != nil {
		b.discard(ctx, c.Job, slices.Collect(maps.Keys(c.Files)))
		return nil, fmt.Errorf("%w (nothing was imported)", err)
	}
	if events.Importing != nil {
		events.Importing(c.Job)
	}
	isFailed := func(node string) bool { return failed[node] != "" }
	maps.Copy(failed, onEach(slices.DeleteFunc(c.staged(), isFailed), func(node string) error {
		return b.importOn(ctx, node, c)
	}))
	result := c.result(t)
	result.Imported, result.Missed = append(result.Imported, slices.DeleteFunc(c.staged(), isFailed)...), failed
	resumable := len(result.Imported) < len(c.staged())
	if t.checkLevel(failed) != nil || resumable && ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %s has all its new rows on %s, and they are not confirmed on %s; `cassbridge load --resume %s` finishes it",
			ErrPartlyImported, t.table, cmp.Or(strings.Join(result.Imported, ", "), "no node"), failed, c.Job)
	}
	// The rows have landed, so an interrupt no longer changes the outcome.
	_, _, changed := b.recheck(context.WithoutCancel(ctx), c)
	result.Advice = c.advise(failed, changed)
	// A caller that has died cannot know the outcome, and will ask with --resume.
	if resumable || c.caller != nil && c.caller.Err() != nil { // The others keep the commit, and their note that they have imported.
		b.discard(ctx, c.Job, slices.DeleteFunc(slices.Collect(maps.Keys(c.Files)), func(node string) bool { return c.Missed[node] == "" }))
	} else {
		b.discard(ctx, c.Job, slices.Collect(maps.Keys(c.Files)))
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

func (c *commit) advise(failed failures, changed error) string {
	repair := fmt.Sprintf("`nodetool repair --full %s %s`", c.Schema.Keyspace, c.Schema.Name)
	var advice []string
	if len(c.Missed) > 0 {
		advice = append(advice, fmt.Sprintf("The rows did not reach %s. Once that is mended, run %s there, or load the files again.", c.Missed, repair))
	}
	pending := maps.Clone(failed)
	if maps.DeleteFunc(pending, func(node, _ string) bool { return c.Missed[node] != "" }); len(pending) > 0 {
		advice = append(advice, fmt.Sprintf("The import is not confirmed on %s. Once that is mended, run `cassbridge load --resume %s`, or else %s there.",
			pending, c.Job, repair))
	}
	if changed != nil {
		advice = append(advice, fmt.Sprintf("The check after the import failed: %v. A node that gained ranges may lack rows; load the files again once the cluster is stable.", changed))
	}
	return strings.Join(advice, " ")
}

// discard removes a job's uploads, even if ctx has ended.
func (b *Bridge) discard(ctx context.Context, job string, nodes []string) {
	if left := onEach(nodes, func(node string) error { return b.sidecars.RemoveUpload(context.WithoutCancel(ctx), node, job) }); len(left) > 0 {
		b.log.Warn("staged files stay until their lease runs out", "job", job, "nodes", left.String())
	}
}

package bridge

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/rendezvous"
	"cassbridge/solrout"
)

const tallyName, lettersName = "tally.json", "dead-letters.jsonl"

// feedPlan is what a feed leaves for its other parts, or for the run that resumes it.
type feedPlan struct {
	storedPlan
	Baseline solrout.Baseline `json:"baseline"`
}

// feedState is a feed's folder. RUN is that of its rendezvous, and each split's folder appears there by a rename:
//
//	unfinished-ID/RUN/SPLIT/tally.json, dead-letters.jsonl
//	ended-ID.json                         the result of a job with a name, for its parts that run again
//	dead-letters-SNAPSHOT.jsonl, extra-SNAPSHOT.jsonl
//
// ID goes by the table, the targets and the job's name, so that other feeds can share the folder.
type feedState struct {
	rendezvous.Place
	system        filesystem.FS
	folder, ended string
}

func (f *feed) openState(ctx context.Context, table *cql.Table) (*feedState, error) {
	if f.DeadLetters != "" {
		if err := checkNewFile(ctx, f.DeadLetters); err != nil && f.Part.Count == 1 { // Among parts, the last one tells.
			return nil, err
		}
	}
	system, folder, err := filesystem.Open(ctx, cmp.Or(f.State, "feed-"+table.Schema.Keyspace+"."+table.Schema.Name))
	if err != nil {
		return nil, err
	} else if err := system.CheckWritable(folder); err != nil {
		return nil, errors.Join(err, system.Close())
	}
	id := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", table, f.Solr.Targets, f.Part.Job, f.Retry)))
	return &feedState{rendezvous.At(system, path.Join(folder, "unfinished-"+id)), system, folder, path.Join(folder, "ended-"+id+".json")}, nil
}

func checkNewFile(ctx context.Context, location string) error {
	system, name, err := filesystem.Open(ctx, location)
	if err != nil {
		return err
	}
	defer system.Close()
	if _, err = system.Stat(name); err == nil {
		return fmt.Errorf("%s already exists; give --dead-letters a new name", system.URL(name))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return system.CheckWritable(path.Dir(name))
}

func (f *feed) settings() string {
	mapping, _ := json.Marshal(f.Solr.Mapping) // It is plain data.
	return fmt.Sprintf("%d parts, columns %v, where %q, at %s, routed by %q, versions in %q, pruning %t, mapping %s",
		f.Part.Count, f.request.Columns, f.request.Where, f.request.Consistency, f.Solr.RouteBy, f.Solr.VersionField, f.Prune, mapping)
}

var errFeedEnded = errors.New("the feed has ended")

// agree takes up the plan that counts. For a named job that has ended, it returns the result instead.
func (f *feed) agree(ctx context.Context, s *survey, isPart bool) (ended *FeedResult, err error) {
	if text, err := f.state.ReadPlan(); err == nil && !isPart {
		if err := f.dropUnlessResumed(ctx, text); err != nil {
			return nil, err
		}
	} else if !isPart {
		f.state.Patience = 0 // Nobody else is planning, whatever a run that was killed has left.
	}
	var own *Job
	defer func() {
		if own != nil && own.Handle.Snapshot != f.plan.Handle.Snapshot {
			f.ReleaseOrWarn(ctx, own.Handle)
		}
	}()
	text, err := f.state.Agree(ctx, func() ([]byte, error) {
		baseline, err := f.solr.TakeBaseline(ctx)
		if err == nil {
			own, err = f.Bridge.plan(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(feedPlan{own.storedPlan(f.settings()), baseline})
	}, func() error {
		if text, err := filesystem.ReadFile(f.state.system, f.state.ended); err == nil && json.Unmarshal(text, &ended) == nil {
			return errFeedEnded
		}
		return nil
	})
	if errors.Is(err, errFeedEnded) {
		return ended, nil
	} else if err != nil {
		return nil, err
	}
	if f.plan, err = parseFeedPlan(text, f.settings()); err != nil {
		return nil, fmt.Errorf("the unfinished feed %s: %w", f.state.URL(), err)
	}
	return nil, f.adoptSchema()
}

func parseFeedPlan(text []byte, settings string) (plan feedPlan, err error) {
	if _, err = parseStoredPlan(text, settings); err == nil {
		err = json.Unmarshal(text, &plan)
	}
	return plan, err
}

// adoptSchema goes by the snapshot's, since the table may have been altered since.
func (f *feed) adoptSchema() error {
	query, err := f.plan.Ticket.narrow(f.plan.Splits[0]).query()
	if err != nil {
		return err
	}
	chosen, err := query.Table.Select(f.request.Columns)
	if err == nil {
		f.layout, err = f.solr.NewLayout(query.Table, chosen)
	}
	if err == nil {
		f.plan.Ticket.Columns = cql.ColumnNames(f.layout.Columns())
	}
	return err
}

func (f *feed) dropUnlessResumed(ctx context.Context, text []byte) error {
	var old feedPlan
	if err := json.Unmarshal(text, &old); err != nil || old.Handle.validate() != nil {
		return fmt.Errorf("the unfinished feed %s has no plan that can be read; delete it", f.state.URL())
	} else if f.FeedOptions.Resume && !f.isGone(ctx, old.storedPlan) {
		return nil
	} else if f.FeedOptions.Resume {
		f.log.Warn("the snapshot of the unfinished feed is gone, so the feed begins anew", "job", old.Handle.Snapshot.Name)
	}
	f.ReleaseOrWarn(ctx, old.Handle)
	return f.state.Remove()
}

func (s *feedState) finished() (map[int]bool, error) {
	entries, err := s.system.ReadDir(s.Run)
	finished := map[int]bool{}
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			finished[number] = true
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return finished, err
}

// readCheckpoint passes on a split's dead letters.
func (s *feedState) readCheckpoint(number int, use func(solrout.DeadLetter) error) (tally solrout.Tally, err error) {
	folder := path.Join(s.Run, strconv.Itoa(number))
	text, err := filesystem.ReadFile(s.system, path.Join(folder, tallyName))
	if err == nil {
		err = json.Unmarshal(text, &tally)
	}
	if err != nil || tally.Rejected == 0 {
		return tally, err
	}
	file, err := s.system.Open(path.Join(folder, lettersName))
	if err != nil {
		return tally, err
	}
	defer file.Close()
	return tally, solrout.ReadDeadLetters(file, use)
}

type checkpoint struct {
	state   *feedState
	draft   string
	letters *jsonLines
}

func (s *feedState) newCheckpoint() checkpoint {
	draft := path.Join(s.Run, "draft-"+rand.Text())
	return checkpoint{s, draft, &jsonLines{system: s.system, name: path.Join(draft, lettersName)}}
}

// publish leaves the checkpoint of an attempt that was faster.
func (c checkpoint) publish(number int, tally []byte) error {
	system, folder := c.state.system, path.Join(c.state.Run, strconv.Itoa(number))
	defer system.RemoveAll(c.draft)
	if _, err := c.letters.close(); err != nil {
		return err
	} else if err := cmp.Or(system.MkdirAll(c.draft), filesystem.WriteFile(system, path.Join(c.draft, tallyName), string(tally))); err != nil {
		return err
	}
	renameErr := system.Rename(c.draft, folder)
	if _, err := system.Stat(folder); err != nil {
		return cmp.Or(renameErr, err)
	}
	return nil
}

// jsonLines is a file that is made for its first line, and appears when it is closed.
type jsonLines struct {
	system      filesystem.FS
	name, draft string
	file        io.WriteCloser
	buffer      *bufio.Writer
}

func (l *jsonLines) add(value any) (err error) {
	if l.file == nil {
		l.draft = path.Join(path.Dir(l.name), ".draft-"+rand.Text())
		if err := l.system.MkdirAll(path.Dir(l.name)); err != nil {
			return err
		} else if l.file, err = l.system.Create(l.draft); err != nil {
			return err
		}
		l.buffer = bufio.NewWriter(l.file)
	}
	encoder := json.NewEncoder(l.buffer)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// close returns the file's URL, if there is one.
func (l *jsonLines) close() (string, error) {
	if l.file == nil {
		return "", nil
	}
	err := cmp.Or(l.buffer.Flush(), l.file.Close())
	if l.file = nil; err == nil {
		err = l.system.Rename(l.draft, l.name)
	}
	return l.system.URL(l.name), err
}

func (l *jsonLines) discard() {
	if l.file != nil {
		_, _ = l.file.Close(), l.system.RemoveAll(l.draft) // The failure that led here is the one to tell.
	}
}

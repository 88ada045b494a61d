package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/rendezvous"
	"cassbridge/solrout"
)

const tallyName, lettersName = "tally.json", "dead-letters.jsonl"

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

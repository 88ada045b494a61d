package hdfsout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"time"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

const (
	// takeOverAfter is how long a process waits for another that may have died, before it does that one's work.
	takeOverAfter = time.Minute
	pollInterval  = 200 * time.Millisecond
	wholeName     = "whole"
)

// ErrPublished means that a job with this name has put its dump in place already.
var ErrPublished = errors.New("the dump is in place")

// Parts is a dump that several processes write. They meet in a hidden folder
// beside the destination, and settle each question by a rename that only one can win:
//
//	planning          made by the process that plans, so that the others wait
//	plan/plan.json    the plan that counts
//	plan/whole        whoever renames this to whole-ID commits, and gathers the files in it
//	RUN/K             part K, which is a dump of its own
//
// RUN goes by the plan, so that a straggler cannot leave a part for a later run to find.
type Parts struct {
	// whole is the dump that is published, with no staging folder yet.
	whole            *Dump
	job, folder, run string
	patience         time.Duration
}

// JoinParts touches nothing yet. Runs with different job names do not meet.
func JoinParts(system filesystem.FS, destination, job string, options Options) *Parts {
	whole := newDump(system, destination, options)
	folder := hiddenBeside(destination) + "parts"
	if job != "" {
		folder += fmt.Sprintf("-%.8x", sha256.Sum256([]byte(job)))
	}
	return &Parts{whole: whole, job: job, folder: folder, patience: takeOverAfter + rand.N(takeOverAfter)}
}

// Folder is the URL of the hidden folder.
func (p *Parts) Folder() string { return p.whole.system.URL(p.folder) }

// Published returns the manifest at the destination, or nil if none can be read.
func (p *Parts) Published() *manifest.Manifest {
	m, _ := manifest.Read(p.whole.system, p.whole.destination)
	return m
}

// Plan returns the plan that counts. It calls propose if there is none, and no other process seems to be at it.
func (p *Parts) Plan(ctx context.Context, propose func() ([]byte, error)) (plan []byte, err error) {
	system, claim := p.whole.system, path.Join(p.folder, "planning")
	for start := time.Now(); ; {
		if plan, err = p.readPlan(); !errors.Is(err, fs.ErrNotExist) {
			return plan, err
		} else if m := p.Published(); m != nil && m.Job != "" && m.Job == p.job {
			return nil, ErrPublished
		} else if err := p.whole.check(); err != nil {
			return nil, err
		} else if err := system.MkdirAll(p.folder); err != nil {
			return nil, err
		}
		claimErr := writeFile(system, claim, "")
		if claimErr == nil || time.Since(start) > p.patience {
			break
		} else if found, _ := p.whole.exists(claim); !found && !errors.Is(claimErr, fs.ErrExist) {
			return nil, claimErr
		} else if err := pause(ctx); err != nil {
			return nil, err
		}
	}
	draft := path.Join(p.folder, "plan-"+newID())
	defer system.RemoveAll(draft)
	if plan, err = propose(); err == nil {
		err = errors.Join(system.MkdirAll(path.Join(draft, wholeName)), writeFile(system, path.Join(draft, planName), string(plan)))
	}
	if err != nil {
		return nil, errors.Join(err, system.RemoveAll(claim))
	}
	renameErr := system.Rename(draft, path.Join(p.folder, "plan"))
	if plan, err = p.readPlan(); err != nil {
		return nil, errors.Join(renameErr, err)
	}
	return plan, nil
}

func (p *Parts) readPlan() ([]byte, error) {
	plan, err := readFile(p.whole.system, path.Join(p.folder, "plan", planName))
	p.run = path.Join(p.folder, fmt.Sprintf("%.8x", sha256.Sum256(plan)))
	return plan, err
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Parts) folderOf(part int) string { return path.Join(p.run, strconv.Itoa(part)) }

// Written returns a part's manifest, or an error that matches fs.ErrNotExist. Parts count from one.
func (p *Parts) Written(part int) (*manifest.Manifest, error) {
	return manifest.Read(p.whole.system, p.folderOf(part))
}

// Begin starts an attempt at a part. Its Commit fails if another has been first.
func (p *Parts) Begin(part int, rows Rows) (*Dump, error) {
	options := p.whole.options
	options.Overwrite = false
	return Begin(p.whole.system, p.folderOf(part), rows, options)
}

// Commit publishes the dump if all parts are written, and says whether it is published. It may be repeated.
func (p *Parts) Commit(ctx context.Context, count int, snapshotTime time.Time) (published bool, err error) {
	system, holder, since := p.whole.system, "", time.Now()
	for {
		// It is read first, because a folder that is gone by then means that the dump is in place.
		entries, _ := system.ReadDir(path.Join(p.folder, "plan"))
		written, err := p.countWritten()
		if m := p.Published(); m != nil && m.SnapshotTime.Equal(snapshotTime) {
			return true, p.remove()
		} else if err != nil || written < count {
			return false, err
		}
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, wholeName) && name != holder {
				holder, since = name, time.Now()
			}
		}
		if overdue := time.Since(since) > p.patience; overdue || holder == wholeName {
			p.whole.staging = path.Join(p.folder, "plan", wholeName+"-"+newID())
			if err := system.Rename(path.Join(p.folder, "plan", holder), p.whole.staging); err == nil && holder != "" {
				return true, p.gather(count)
			} else if overdue {
				return false, fmt.Errorf("cannot take over the commit: %w", err)
			}
		}
		if err := pause(ctx); err != nil {
			return false, err
		}
	}
}

func (p *Parts) countWritten() (written int, err error) {
	entries, err := p.whole.system.ReadDir(p.run)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			written++
		}
	}
	return written, err
}

// remove renames first, so that no plan is ever found without its parts. Another process may be faster.
func (p *Parts) remove() error {
	if discarded := p.folder + "-" + newID(); p.whole.system.Rename(p.folder, discarded) == nil {
		return p.whole.system.RemoveAll(discarded)
	}
	return nil
}

// gather moves the parts' files together, and publishes them. Their new names
// depend on the parts alone, so it carries on where another process stopped.
func (p *Parts) gather(count int) (err error) {
	d := p.whole
	defer func() {
		if err != nil { // The next try need not wait.
			_ = d.system.Rename(d.staging, path.Join(p.folder, "plan", wholeName))
		}
	}()
	if err := d.check(); err != nil {
		return err
	}
	var whole *manifest.Manifest
	var files []manifest.File
	for part := 1; part <= count; part++ {
		if whole, err = p.Written(part); err != nil {
			return err
		}
		for _, file := range whole.Files {
			if file.Rows == 0 && (len(files) > 0 || part < count) {
				continue
			}
			from := path.Join(p.folderOf(part), file.Name)
			file.Name = d.fileName(path.Dir(file.Name), len(files))
			if files = append(files, file); err == nil {
				err = d.takeFile(from, file.Name)
			}
		}
		if err != nil {
			return err
		}
	}
	whole.Files = files
	if err := errors.Join(d.system.RemoveAll(path.Join(d.staging, manifest.Name)), d.system.RemoveAll(path.Join(d.staging, manifest.SuccessName))); err != nil {
		return err
	}
	if err := d.seal(whole); err != nil {
		return err
	}
	return p.remove()
}

func (d *Dump) takeFile(from, name string) error {
	// Were the staging folder made again after a take-over, it would be published with files missing.
	to := path.Join(d.staging, name)
	if _, err := d.system.Stat(d.staging); err != nil {
		return err
	} else if found, err := d.exists(to); found || err != nil {
		return err
	}
	if path.Dir(name) != "." {
		if err := d.system.MkdirAll(path.Dir(to)); err != nil {
			return err
		}
	}
	return d.system.Rename(from, to)
}

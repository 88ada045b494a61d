package hdfsout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
	"cassbridge/internal/rendezvous"
	"cassbridge/internal/throttle"
)

// ErrPublished means that a job with this name has put its dump in place already.
var ErrPublished = errors.New("the dump is in place")

// Parts is a dump that several processes write. They meet in a hidden folder beside the destination.
// Whoever takes the end commits, and gathers the files in the folder that it has so won. Part K is a dump of its own, in RUN/K.
type Parts struct {
	rendezvous.Place
	// whole is the dump that is published, with no staging folder yet.
	whole *Dump
	job   string
}

// JoinParts touches nothing yet. Runs with different job names do not meet.
func JoinParts(system filesystem.FS, destination, job string, options Options) *Parts {
	whole := newDump(system, destination, options)
	folder := hiddenBeside(destination) + "parts"
	if job != "" {
		folder += fmt.Sprintf("-%.8x", sha256.Sum256([]byte(job)))
	}
	return &Parts{rendezvous.At(system, folder), whole, job}
}

// Published returns the manifest at the destination, or nil if none can be read.
func (p *Parts) Published() *manifest.Manifest {
	m, _ := manifest.ReadFS(p.whole.system, p.whole.destination)
	return m
}

// Plan returns the plan that counts. It calls propose if there is none, and no other process seems to be at it.
func (p *Parts) Plan(ctx context.Context, propose func() ([]byte, error)) ([]byte, error) {
	return p.Agree(ctx, propose, func() error {
		if m := p.Published(); m != nil && m.Job != "" && m.Job == p.job {
			return ErrPublished
		}
		return p.whole.check()
	})
}

func (p *Parts) folderOf(part int) string { return path.Join(p.Run, strconv.Itoa(part)) }

// Written returns a part's manifest, or an error that matches fs.ErrNotExist. Parts count from one.
func (p *Parts) Written(part int) (*manifest.Manifest, error) {
	return manifest.ReadFS(p.whole.system, p.folderOf(part))
}

// Begin starts an attempt at a part. Its Commit fails if another has been first.
func (p *Parts) Begin(part int, rows Rows) (*Dump, error) {
	options := p.whole.options
	options.Overwrite = false
	return Begin(p.whole.system, p.folderOf(part), rows, options)
}

// Commit publishes the dump if all parts are written, and says whether it is published. It may be repeated.
func (p *Parts) Commit(ctx context.Context, count int, clock time.Time) (published bool, err error) {
	for holder, since := "", time.Now(); ; {
		// It is read first, because a folder that is gone by then means that the dump is in place.
		if now := p.EndHolder(); now != "" && now != holder {
			holder, since = now, time.Now()
		}
		written, err := p.countWritten()
		if m := p.Published(); m != nil && m.TTLClock().Equal(clock) {
			return true, p.Remove()
		} else if err != nil || written < count {
			return false, err
		}
		if overdue := time.Since(since) > p.Patience; overdue || holder == rendezvous.Nobody {
			if p.whole.staging, err = p.TakeEnd(holder); err == nil {
				return true, p.gather(count)
			} else if overdue {
				return false, fmt.Errorf("cannot take over the commit: %w", err)
			}
		}
		if err := throttle.Sleep(ctx, rendezvous.PollInterval); err != nil {
			return false, err
		}
	}
}

func (p *Parts) countWritten() (written int, err error) {
	entries, err := p.whole.system.ReadDir(p.Run)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			written++
		}
	}
	return written, err
}

// gather moves the parts' files together, and publishes them. Their new names
// depend on the parts alone, so it carries on where another process stopped.
func (p *Parts) gather(count int) (err error) {
	d := p.whole
	defer func() {
		if err != nil { // The next try need not wait.
			p.GiveBackEnd(d.staging)
		}
	}()
	if err := d.check(); err != nil {
		return err
	}
	var whole *manifest.Manifest
	var files []manifest.File
	for part := 1; part <= count; part++ {
		earlier := whole
		if whole, err = p.Written(part); err != nil {
			return err
		}
		if earlier != nil {
			whole.AddPart(earlier.Source)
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
	return p.Remove()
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

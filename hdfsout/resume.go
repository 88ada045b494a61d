package hdfsout

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

// A staging folder keeps these until its commit, so that another run can go on with it:
//
//	_resume/plan.json    the snapshot and its splits
//	_resume/N.json       a checkpoint, named for the last split in it
const (
	resumeFolder, planName = "_resume", "plan.json"
	checkpointVersion      = 1
)

// checkpoint is some whole splits, and the files that hold their rows and no others.
type checkpoint struct {
	FormatVersion int             `json:"format_version"`
	Splits        []int           `json:"splits"`
	Files         []manifest.File `json:"files"`
}

// SavePlan keeps a plan as JSON, and makes the writers keep checkpoints.
func (d *Dump) SavePlan(plan any) error {
	d.resumable = true
	if err := d.system.MkdirAll(path.Join(d.staging, resumeFolder)); err != nil {
		return err
	}
	return d.save(planName, plan)
}

// save goes by a rename, so that no half of a file is ever found.
func (d *Dump) save(name string, value any) error {
	text, err := json.Marshal(value)
	draft := path.Join(d.staging, resumeFolder, "."+newID())
	if err == nil {
		err = filesystem.WriteFile(d.system, draft, string(text))
	}
	if err != nil {
		return err
	}
	return d.system.Rename(draft, path.Join(d.staging, resumeFolder, name))
}

// EndSplit ends a file early for a checkpoint, once that does not make for small files.
func (w *fileWriter) EndSplit(number int) error {
	w.unsaved.Splits = append(w.unsaved.Splits, number)
	if isSmall := w.sink == nil || w.encoder.Size() < w.dump.options.FileBytes/4; !w.dump.resumable || isSmall && len(w.unsaved.Files) == 0 {
		return nil
	} else if err := w.Close(); err != nil {
		return err
	}
	saved := w.unsaved
	saved.FormatVersion, w.unsaved = checkpointVersion, checkpoint{}
	return w.dump.save(strconv.Itoa(number)+".json", saved)
}

// dropCheckpoints fails if another run has taken the dump over, and the staging folder is only one that was made again.
func (d *Dump) dropCheckpoints() error {
	if !d.resumable {
		return nil
	}
	plan := path.Join(d.staging, resumeFolder, planName)
	if err := d.system.Rename(plan, plan+".done"); err != nil {
		return err
	}
	d.resumable = false
	return d.system.RemoveAll(path.Dir(plan))
}

// Suspend leaves the dump for another run, once every Writer is closed or discarded. It reports whether it is not too late for that.
func (d *Dump) Suspend() bool {
	if d.resumable {
		d.partitions.close()
	}
	return d.resumable
}

// IsTakenOver reports whether another run has resumed the dump.
func (d *Dump) IsTakenOver() bool {
	found, err := d.exists(path.Join(d.staging, resumeFolder, planName))
	return d.resumable && !found && err == nil
}

// Unfinished is the staging folder of a dump that was cut short.
type Unfinished struct {
	// Plan is what SavePlan was given.
	Plan []byte

	system              filesystem.FS
	destination, folder string
}

// FindUnfinished returns the one that was begun last for a destination, or nil.
func FindUnfinished(system filesystem.FS, destination string) (*Unfinished, error) {
	entries, err := system.ReadDir(path.Dir(destination))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var newest fs.FileInfo
	var found *Unfinished
	for _, entry := range entries {
		folder := path.Join(path.Dir(destination), entry.Name())
		if id, ok := strings.CutPrefix(folder, hiddenBeside(destination)); !ok || strings.Contains(id, ".") {
			continue
		}
		if info, err := system.Stat(path.Join(folder, resumeFolder, planName)); err == nil && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest, found = info, &Unfinished{system: system, destination: destination, folder: folder}
		}
	}
	if found != nil {
		found.Plan, err = filesystem.ReadFile(system, path.Join(found.folder, resumeFolder, planName))
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// URL spells its folder for a user.
func (u *Unfinished) URL() string { return u.system.URL(u.folder) }

// Remove deletes it.
func (u *Unfinished) Remove() error { return u.system.RemoveAll(u.folder) }

// Resume takes the folder over by a rename, which stops a run that is still at it, and keeps the files of its checkpoints.
func (u *Unfinished) Resume(rows Rows, options Options) (*Dump, error) {
	d := newDump(u.system, u.destination, options)
	d.resumable, d.Finished = true, map[int]bool{}
	return d, d.prepare(rows, func() error {
		if err := u.system.Rename(u.folder, d.staging); err != nil {
			return err
		} else if err := d.readCheckpoints(); err != nil {
			return fmt.Errorf("the unfinished dump %s: %w", d.system.URL(d.staging), err)
		}
		return nil
	})
}

func (d *Dump) readCheckpoints() error {
	saved, err := d.system.ReadDir(path.Join(d.staging, resumeFolder))
	if err != nil {
		return err
	}
	for _, entry := range saved {
		if name := entry.Name(); name == planName || strings.HasPrefix(name, ".") {
			continue
		}
		var c checkpoint
		if text, err := filesystem.ReadFile(d.system, path.Join(d.staging, resumeFolder, entry.Name())); err != nil {
			return err
		} else if err := json.Unmarshal(text, &c); err != nil || c.FormatVersion != checkpointVersion {
			return fmt.Errorf("its checkpoint %s is damaged, or needs a later cassbridge", entry.Name())
		}
		for _, split := range c.Splits {
			d.Finished[split] = true
		}
		d.files = append(d.files, c.Files...)
	}
	return d.keepListed()
}

// keepListed deletes the files of splits that were under way.
func (d *Dump) keepListed() error {
	missing := map[string]int64{}
	for _, file := range d.files {
		var number int
		_, _ = fmt.Sscanf(file.Name, "part-%d", &number) // Another name cannot clash.
		missing[file.Name], d.begun = file.Bytes, max(d.begun, number+1)
	}
	entries, err := d.system.ReadDir(d.staging)
	for _, entry := range slices.DeleteFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == resumeFolder }) {
		if size, listed := missing[entry.Name()]; !listed {
			err = errors.Join(err, d.system.RemoveAll(path.Join(d.staging, entry.Name())))
		} else if size == entry.Size() {
			delete(missing, entry.Name())
		}
	}
	for name := range missing {
		return errors.Join(err, fmt.Errorf("its %s is missing or has changed; delete the folder", name))
	}
	return err
}

package hdfsout

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"cassbridge/internal/manifest"
)

func (d *Dump) exists(name string) (bool, error) {
	_, err := d.system.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// check refuses a destination before any work is done for it.
func (d *Dump) check() error {
	if err := d.finishEarlierSwap(); err != nil {
		return err
	}
	if _, err := d.checkDestination(); err != nil {
		return err
	}
	return d.system.CheckWritable(path.Dir(d.destination))
}

// finishEarlierSwap mends what a crash in Commit left. An earlier dump that was
// moved aside goes back, unless the one that replaces it is in place.
func (d *Dump) finishEarlierSwap() error {
	if found, err := d.exists(d.replaced); !found {
		return err
	}
	if found, err := d.exists(d.destination); err != nil {
		return err
	} else if !found {
		return d.system.Rename(d.replaced, d.destination)
	}
	if _, err := manifest.ReadFS(d.system, d.destination); err != nil {
		return fmt.Errorf("%s holds an earlier dump whose replacement was cut short; move or delete it", d.system.URL(d.replaced))
	}
	return d.discardReplaced()
}

// discardReplaced renames before it deletes, so that half a dump is never moved back.
func (d *Dump) discardReplaced() error {
	discarded := hiddenBeside(d.destination) + newID()
	if err := d.system.Rename(d.replaced, discarded); err != nil {
		return err
	}
	return d.system.RemoveAll(discarded)
}

// checkDestination reports whether there is something to replace, and fails if that is not allowed.
func (d *Dump) checkDestination() (replace bool, err error) {
	if found, err := d.exists(d.destination); !found {
		return false, err
	}
	url := d.system.URL(d.destination)
	if !d.options.Overwrite {
		return false, fmt.Errorf("%s already exists; --overwrite replaces an earlier dump", url)
	}
	if err := d.checkOnlyADump(); err != nil {
		return false, fmt.Errorf("%s is not an earlier dump, and --overwrite replaces nothing else: %w", url, err)
	}
	return true, nil
}

// checkOnlyADump makes sure that deleting the destination loses nothing of the user's.
func (d *Dump) checkOnlyADump() error {
	if info, err := d.system.Stat(d.destination); err != nil {
		return err
	} else if !info.IsDir() {
		return errors.New("it is not a folder")
	}
	entries, err := d.system.ReadDir(d.destination)
	if err != nil || len(entries) == 0 {
		return err
	}
	earlier, err := manifest.ReadFS(d.system, d.destination)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it has no " + manifest.Name)
	} else if err != nil {
		return err
	}
	// The names of folders end in a slash.
	ours := map[string]bool{manifest.Name: true, manifest.SuccessName: true}
	for _, file := range earlier.Files {
		ours[file.Name] = true
		for folder := path.Dir(file.Name); folder != "." && folder != "/"; folder = path.Dir(folder) {
			ours[folder+"/"] = true
		}
	}
	return d.checkListed("", ours)
}

func (d *Dump) checkListed(folder string, ours map[string]bool) error {
	entries, err := d.system.ReadDir(path.Join(d.destination, folder))
	for i := 0; i < len(entries) && err == nil; i++ {
		// Hadoop's copy to a local disk adds .NAME.crc beside each file.
		name := entries[i].Name()
		if summed, ok := strings.CutSuffix(name, ".crc"); ok && strings.HasPrefix(summed, ".") {
			name = summed[1:]
		}
		if entries[i].IsDir() && ours[folder+entries[i].Name()+"/"] {
			err = d.checkListed(folder+name+"/", ours)
		} else if entries[i].IsDir() || !ours[folder+name] {
			err = fmt.Errorf("its manifest does not list %q", folder+entries[i].Name())
		}
	}
	return err
}

func (d *Dump) publish() error {
	// Hours may have passed since Begin looked.
	replace, err := d.checkDestination()
	if err != nil {
		return err
	} else if !replace {
		return d.system.Rename(d.staging, d.destination)
	}
	if err := d.system.Rename(d.destination, d.replaced); err != nil {
		return err
	}
	if err := d.system.Rename(d.staging, d.destination); err != nil {
		return errors.Join(err, d.finishEarlierSwap())
	}
	_ = d.discardReplaced() // The dump is in place, whatever becomes of the hidden folder.
	return nil
}

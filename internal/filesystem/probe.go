package filesystem

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// Probe writes a hidden file into a folder, or into its nearest parent that exists, reads it back and removes it.
func Probe(ctx context.Context, location string) (err error) {
	system, folder, err := Open(ctx, location)
	if err != nil {
		return err
	}
	defer system.Close()
	for ; folder != "/"; folder = path.Dir(folder) {
		if info, err := system.Follow(folder); err == nil && info.IsDir() {
			break
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := system.CheckWritable(folder); err != nil {
		return err
	}
	name := path.Join(folder, ".cassbridge-probe-"+rand.Text())
	defer func() { err = cmp.Or(err, system.RemoveAll(name)) }()
	if err := WriteFile(system, name, name); err != nil {
		return err
	}
	text, err := ReadFile(system, name)
	if err == nil && string(text) != name {
		err = fmt.Errorf("%s does not read back as it was written", system.URL(name))
	}
	return err
}

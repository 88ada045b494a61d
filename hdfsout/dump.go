// Package hdfsout writes Arrow batches as a folder of Parquet files, on HDFS or
// the local disk, that appears whole or not at all.
package hdfsout

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/internal/filesystem"
)

// Options shape a dump.
type Options struct {
	// Overwrite allows the destination to be an earlier dump.
	Overwrite bool
	// FileBytes is the size at which a new file is begun. Zero means 256 MiB.
	FileBytes int64
}

// Dump is a dump being written. Its files go to a hidden folder beside the
// destination, and Commit renames that:
//
//	.NAME.cassbridge-ID  ──▶  NAME  ──▶  .NAME.cassbridge-replaced
//
// No file system swaps folders in one step, so an earlier dump moves aside
// first. If a crash falls between the renames, the next Begin moves it back.
type Dump struct {
	system  filesystem.FS
	schema  *arrow.Schema
	options Options

	destination, staging, replaced string

	mu    sync.Mutex
	begun int
	files []File
}

// Begin checks the destination, and makes the staging folder.
func Begin(system filesystem.FS, destination string, schema *arrow.Schema, options Options) (*Dump, error) {
	if options.FileBytes == 0 {
		options.FileBytes = 256 << 20
	}
	parent := path.Dir(destination)
	hidden := path.Join(parent, "."+path.Base(destination)+".cassbridge-")
	d := &Dump{
		system: system, schema: schema, options: options,
		destination: destination, staging: hidden + strings.ToLower(rand.Text()[:10]), replaced: hidden + "replaced",
	}
	if err := d.finishEarlierSwap(); err != nil {
		return nil, err
	}
	if _, err := d.checkDestination(); err != nil {
		return nil, err
	}
	if err := system.CheckWritable(parent); err != nil {
		return nil, err
	}
	return d, system.MkdirAll(d.staging)
}

func (d *Dump) exists(name string) (bool, error) {
	_, err := d.system.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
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
	if _, err := readManifest(d.system, d.destination); err != nil {
		return fmt.Errorf("%s holds an earlier dump whose replacement was cut short; move or delete it", d.system.URL(d.replaced))
	}
	return d.discardReplaced()
}

// discardReplaced renames before it deletes, so that half a dump is never moved back.
func (d *Dump) discardReplaced() error {
	if err := d.system.Rename(d.replaced, d.staging); err != nil {
		return err
	}
	return d.system.RemoveAll(d.staging)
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
	manifest, err := readManifest(d.system, d.destination)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it has no " + ManifestName)
	} else if err != nil {
		return err
	}
	ours := map[string]bool{ManifestName: true, SuccessName: true}
	for _, file := range manifest.Files {
		ours[file.Name] = true
	}
	for _, entry := range entries {
		// Hadoop's copy to a local disk adds .NAME.crc beside each file.
		name := entry.Name()
		if summed, ok := strings.CutSuffix(name, ".crc"); ok && strings.HasPrefix(summed, ".") {
			name = summed[1:]
		}
		if !ours[name] || entry.IsDir() {
			return fmt.Errorf("its manifest does not list %q", entry.Name())
		}
	}
	return nil
}

// Commit publishes the dump, once every Writer is closed. If it fails, call Abort.
func (d *Dump) Commit(source Source) (*Manifest, error) {
	if len(d.files) == 0 { // Readers take the schema from a file.
		if err := d.writeEmptyFile(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(d.files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	manifest := &Manifest{Kind: manifestKind, FormatVersion: FormatVersion, Format: "parquet", Source: source, Files: d.files}
	for _, file := range d.files {
		manifest.Rows, manifest.Bytes = manifest.Rows+file.Rows, manifest.Bytes+file.Bytes
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // Types have angle brackets.
	if err := encoder.Encode(manifest); err != nil {
		return nil, err
	}
	if err := d.writeFile(ManifestName, text.String()); err != nil {
		return nil, err
	}
	if err := d.writeFile(SuccessName, ""); err != nil {
		return nil, err
	}
	return manifest, d.publish()
}

func (d *Dump) writeEmptyFile() error {
	writer, err := d.NewWriter()
	if err != nil {
		return err
	}
	if err := writer.beginFile(); err != nil {
		return err
	}
	return writer.Close()
}

func (d *Dump) writeFile(name, text string) error {
	file, err := d.system.Create(path.Join(d.staging, name))
	if err != nil {
		return err
	}
	_, err = file.Write([]byte(text))
	return cmp.Or(err, file.Close())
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

// Abort removes what was written, once every Writer is closed or discarded.
func (d *Dump) Abort() error { return d.system.RemoveAll(d.staging) }

package bridge

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"path"

	"cassbridge/internal/filesystem"
)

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

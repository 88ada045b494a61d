package filesystem

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

type hadoopReader struct {
	*hdfs.FileReader
	// position is held by ReadAt, which in the client moves it.
	position sync.Mutex
	done     func()
}

func (r *hadoopReader) Close() error {
	defer r.done()
	return r.FileReader.Close()
}

func (r *hadoopReader) Stat() (fs.FileInfo, error) { return r.FileReader.Stat(), nil }

func (r *hadoopReader) ReadAt(p []byte, offset int64) (int, error) {
	r.position.Lock()
	defer r.position.Unlock()
	if err := r.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
		return 0, err
	}
	return r.FileReader.ReadAt(p, offset)
}

func (r *hadoopReader) Read(p []byte) (int, error) {
	if err := r.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
		return 0, err
	}
	return r.FileReader.Read(p)
}

type hadoopWriter struct {
	system *hadoop
	name   string
	file   *hdfs.FileWriter
	done   func()
}

func (w *hadoopWriter) Write(p []byte) (written int, err error) {
	// The client copies all that it is given before it sends any.
	for piece := range slices.Chunk(p, 256<<10) {
		if err = w.file.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
			break
		}
		var n int
		n, err = w.file.Write(piece)
		if written += n; err != nil {
			break
		}
	}
	// The deadline would also end the client's wait for acknowledgements, between writes.
	return written, w.system.explain("write", w.name, cmp.Or(err, w.file.SetDeadline(time.Time{})))
}

// Close asks again until the NameNode has heard of the last block from a DataNode.
func (w *hadoopWriter) Close() error {
	defer w.done()
	deadline := time.Now().Add(dataNodeTimeout)
	err := cmp.Or(w.file.SetDeadline(deadline), w.file.Close())
	for pause := 2 * time.Millisecond; errors.Is(err, hdfs.ErrReplicating) && time.Now().Before(deadline); pause = min(2*pause, time.Second) {
		time.Sleep(pause)
		err = w.file.Close()
	}
	return w.system.explain("close", w.name, err)
}

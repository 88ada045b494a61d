package hdfsout

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// rowGroupBytes bounds a writer's memory: a row group is held, compressed, until it is whole.
const rowGroupBytes = 32 << 20

type parquetEncoder struct{ file *pqarrow.FileWriter }

func newParquetEncoder(out io.Writer, schema *arrow.Schema) (*parquetEncoder, error) {
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy),
	)
	file, err := pqarrow.NewFileWriter(schema, out, properties, pqarrow.DefaultWriterProps())
	return &parquetEncoder{file}, err
}

func (e *parquetEncoder) write(batch arrow.RecordBatch) error {
	if e.file.RowGroupTotalBytesWritten() >= rowGroupBytes {
		if err := e.file.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	return e.file.WriteBuffered(batch)
}

func (e *parquetEncoder) size() int64 { return e.file.TotalBytesWritten() }

func (e *parquetEncoder) close() error { return e.file.Close() }

package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"cassbridge/storage"
	"cassbridge/storage/stores"
)

// digest stands for a set of rows, in any order of rows and of columns. Values
// are spelled as DSBulk spells them, but for times and doubles.
type digest struct {
	rows int64
	sum  uint64
}

func (d *digest) add(names, values []string) {
	var row uint64
	for i, value := range values {
		row += uint64(crc32.ChecksumIEEE([]byte(names[i] + "=" + value)))
	}
	d.rows, d.sum = d.rows+1, d.sum+row*row // Squaring ties the values to their row.
}

func digestParquet(ctx context.Context, location string) (d digest, err error) {
	store, folder, err := stores.Open(ctx, location)
	if err != nil {
		return d, err
	}
	defer store.Close()
	entries, err := storage.ReadFolder(ctx, store, folder)
	if err != nil {
		return d, err
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name, ".parquet") {
			if err := d.addParquet(ctx, store, folder, entry); err != nil {
				return d, fmt.Errorf("%s: %w", entry.Name, err)
			}
		}
	}
	return d, store.DeleteAll(ctx, folder)
}

func (d *digest) addParquet(ctx context.Context, store storage.Store, folder string, entry storage.Info) error {
	in, err := store.Open(ctx, path.Join(folder, entry.Name))
	if err != nil {
		return err
	}
	defer in.Close()
	contents := make([]byte, entry.Size)
	if _, err := io.ReadFull(in, contents); err != nil {
		return err
	}
	parquetFile, err := file.NewParquetReader(bytes.NewReader(contents))
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(parquetFile, pqarrow.ArrowReadProperties{BatchSize: 8192}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	var names []string
	for _, field := range batches.Schema().Fields() {
		names = append(names, field.Name)
	}
	values := make([]string, len(names))
	for batches.Next() {
		batch := batches.RecordBatch()
		for row := range int(batch.NumRows()) {
			for i, column := range batch.Columns() {
				values[i] = spell(column, row)
			}
			d.add(names, values)
		}
	}
	return batches.Err()
}

func spell(column arrow.Array, row int) string {
	var parts []string
	switch column := column.(type) {
	case *array.Timestamp:
		return strconv.FormatInt(int64(column.Value(row)), 10)
	case *array.Boolean:
		return map[bool]string{false: "0", true: "1"}[column.Value(row)]
	case *array.Map:
		for i, end := column.ValueOffsets(row); i < end; i++ {
			parts = append(parts, spell(column.Keys(), int(i))+":"+spell(column.Items(), int(i)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case *array.List:
		for i, end := column.ValueOffsets(row); i < end; i++ {
			parts = append(parts, spell(column.ListValues(), int(i)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return column.ValueStr(row)
}

func digestCSV(folder string, t table) (d digest, err error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	if err != nil {
		return d, err
	}
	_, types := t.columnTypes()
	for _, path := range paths {
		if err := d.addCSV(path, types); err != nil {
			return d, fmt.Errorf("%s: %w", path, err)
		}
	}
	return d, os.RemoveAll(folder)
}

func (d *digest) addCSV(path string, types map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The only escaped quotes are those around the words in a collection.
	records := csv.NewReader(bytes.NewReader(bytes.ReplaceAll(text, []byte(`\"`), nil)))
	names, err := records.Read()
	for err == nil {
		var values []string
		if values, err = records.Read(); err != nil {
			break
		}
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = respell(values[i], types[names[i]])
		}
		d.add(names, values)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func respell(value, cqlType string) (string, error) {
	switch cqlType {
	case "timestamp":
		instant, err := time.Parse(time.RFC3339, value)
		return strconv.FormatInt(instant.UnixMilli(), 10), err
	case "double":
		number, err := strconv.ParseFloat(value, 64)
		return strconv.FormatFloat(number, 'g', -1, 64), err
	}
	return value, nil
}

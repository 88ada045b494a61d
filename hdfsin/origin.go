package hdfsin

import (
	"context"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/fileformat"
)

// An input is the arrowconv.Origin of its values.

func (in *input) Blobs() arrowconv.BlobSpelling { return in.blobs() }

func (in *input) IsCqlsh() bool { return in.writer != nil && in.writer() == fileformat.Cqlsh }

// findBlobSpelling reads the file again, up to a value that has only one reading.
func (in *input) findBlobSpelling(ctx context.Context) (found arrowconv.BlobSpelling) {
	if in.IsCqlsh() {
		return arrowconv.Hex
	} else if in.writer != nil && in.writer() == fileformat.DSBulk {
		return arrowconv.Base64
	}
	budget := in.source.budget
	w := &worker{claim: claim{budget: budget, turn: &budget.blobsTurn}, use: func(batch *Batch) error {
		for i, column := range batch.columns {
			if found == "" && column.t.Holds(cql.Blob) {
				found = batch.blobSpelling(i)
			}
		}
		return nil
	}}
	defer w.endPiece()
	again, err := in.openStream(ctx, w, false)
	if err != nil {
		return "" // The main stream reports a fault of the file.
	}
	defer again.close()
	for found == "" {
		if decode, _ := again.next(w); decode == nil || decode() != nil {
			break
		}
		w.endPiece()
	}
	return found
}

func (b *Batch) blobSpelling(column int) arrowconv.BlobSpelling {
	reads := func(blobs arrowconv.BlobSpelling) func(row int) bool {
		spelling := *b.Spelling
		spelling.Blobs = blobs
		convert := spelling.NewConverter(b.Rows.Schema().Field(column), b.Rows.Column(column), b.columns[column].t)
		return func(row int) bool {
			_, err := convert([]byte{}, row)
			return err == nil
		}
	}
	isHex, isBase64 := reads(arrowconv.Hex), reads(arrowconv.Base64)
	for row := range int(b.Rows.NumRows()) {
		if hex := isHex(row); hex && !isBase64(row) {
			return arrowconv.Hex
		} else if !hex && isBase64(row) {
			return arrowconv.Base64
		}
	}
	return ""
}

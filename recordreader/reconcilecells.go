package recordreader

import (
	"fmt"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// tombstone is the write time and the local time of a deletion.
type tombstone struct {
	at      int64
	localAt uint32
}

var noTombstone = tombstone{at: sstable.NoTimestamp}

// orNewer follows Cassandra's DeletionTime.supersedes.
func (t tombstone) orNewer(other tombstone) tombstone {
	if other.at > t.at || other.at == t.at && other.localAt > t.localAt {
		return other
	}
	return t
}

func (t tombstone) unlessCovered(deletedAt int64) tombstone {
	if t.at <= deletedAt {
		return noTombstone
	}
	return t
}

var absent = sstable.Lifetime{Timestamp: sstable.NoTimestamp, Expiry: sstable.Never}

func emptyRow(columns int) sstable.Row {
	row := sstable.Row{Cells: make([]sstable.Cell, columns), Collections: make([]sstable.Collection, columns)}
	clearRow(&row)
	return row
}

func clearRow(row *sstable.Row) {
	row.Liveness = absent
	row.DeletedAt, row.LocalDeletedAt = sstable.NoTimestamp, 0
	row.Shadowable = false
	for i := range row.Cells {
		row.Cells[i] = sstable.Cell{Lifetime: absent}
		row.Collections[i] = sstable.Collection{DeletedAt: sstable.NoTimestamp, Elements: row.Collections[i].Elements[:0]}
	}
}

// reconcileCells is reconcile for a CellReader: it fills row with the winners, dead or alive, and reports
// whether there are any. What was written at or before coveredAt is left out.
func (r *reconciler) reconcileCells(columns []*cql.Column, coveredAt int64, row *sstable.Row) (hasContent bool, err error) {
	r.reset()
	clearRow(row)
	key, deletedAt := r.keyAndDeletion(coveredAt)
	if deletedAt > coveredAt {
		deleter := r.deleter()
		row.DeletedAt, row.LocalDeletedAt = deleter.DeletedAt, deleter.LocalDeletedAt
		row.Shadowable = deleter.Shadowable
		hasContent = true
	}
	if key.Timestamp > deletedAt {
		row.Liveness = key
		hasContent = true
	}
	for i, column := range columns {
		switch {
		case column.Type.MultiCell:
			collection := &row.Collections[i]
			r.collectionCells(column, deletedAt, collection)
			hasContent = hasContent || collection.DeletedAt != sstable.NoTimestamp || len(collection.Elements) > 0
		case column.Type.Kind == cql.Counter:
			row.Cells[i], err = r.counterCell(r.gatherCounter(column, deletedAt))
			if err != nil {
				return false, fmt.Errorf("column %s: %w", cql.Quote(column.Name), err)
			}
		default:
			if winner := r.winningCell(r.gather(column, deletedAt)); winner != nil {
				row.Cells[i] = *winner
			}
		}
		hasContent = hasContent || row.Cells[i].Timestamp != sstable.NoTimestamp
	}
	return hasContent, nil
}

func (r *reconciler) collectionCells(column *cql.Column, coveredAt int64, collection *sstable.Collection) {
	deletion := noTombstone
	for _, v := range r.versions {
		stored := &v.Collections[column.Index]
		deletion = deletion.orNewer(tombstone{stored.DeletedAt, stored.LocalDeletedAt})
	}
	deletion = deletion.unlessCovered(coveredAt)
	collection.DeletedAt, collection.LocalDeletedAt = deletion.at, deletion.localAt

	pathType, deletedAt := r.beginElements(column, coveredAt)
	for path := r.nextElement(pathType, deletedAt); path != nil; path = r.nextElement(pathType, deletedAt) {
		if winner := r.winningCell(r.candidates); winner != nil {
			collection.Elements = append(collection.Elements, sstable.Element{Cell: *winner, Path: path})
		}
	}
}

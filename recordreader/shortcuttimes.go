package recordreader

import (
	"encoding/binary"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// timesShortcut fills in the write times and TTLs of a row that the shortcut has located.
// Most cells live as their key does, so those share one copy of each number.
type timesShortcut struct {
	now int64
	// key is where the key's own times go. columns are the columns whose times are asked for, and byPlace finds those by their values' place.
	key     timePlaces
	columns []timedColumn
	byPlace []timePlaces
	// built holds the values until reset.
	built []byte
}

// timePlaces may each be sstable.Nowhere.
type timePlaces struct{ writeTime, ttl int }

var noTimePlaces = timePlaces{sstable.Nowhere, sstable.Nowhere}

type timedColumn struct {
	timePlaces
	// value is the place of the column's value.
	value int
	// multiCell is the column's type if it has a time for each element, and otherwise nil.
	multiCell *cql.Type
}

// newTimesShortcut takes the places of the table's regular columns. It returns nil if no times are asked for.
func newTimesShortcut(layout *layout, places []sstable.Place, now int64) *timesShortcut {
	t := &timesShortcut{now: now, key: noTimePlaces, byPlace: make([]timePlaces, layout.width)}
	for i := range t.byPlace {
		t.byPlace[i] = noTimePlaces
	}
	for _, column := range layout.regular {
		if column.Role != cql.WriteTime && column.Role != cql.TTL {
			continue
		}
		target := &t.key
		if !column.IsKeyTime() {
			target = &t.byPlace[places[column.Of.Index].Value]
		}
		if column.Role == cql.WriteTime {
			target.writeTime = column.place
		} else {
			target.ttl = column.place
		}
	}
	for _, column := range layout.regular {
		if t.byPlace[column.place] == noTimePlaces {
			continue
		}
		timed := timedColumn{timePlaces: t.byPlace[column.place], value: column.place}
		if column.Type.MultiCell {
			timed.multiCell = column.Type
		}
		t.columns = append(t.columns, timed)
	}
	if len(t.columns) == 0 && t.key == noTimePlaces {
		return nil
	}
	return t
}

func (t *timesShortcut) reset() { t.built = t.built[:0] }

// fill takes a key that is either live or absent. It gives up on collections whose cells have their own times.
func (t *timesShortcut) fill(located *sstable.Locator, key sstable.Lifetime, values [][]byte) bool {
	if located.ElementsHaveOwnLifetimes {
		return false
	}
	if key.Timestamp != sstable.NoTimestamp {
		t.fillFromKey(key, values)
	}
	for _, own := range located.OwnLifetimes {
		writeTime, ttl := t.serialize(own.Lifetime)
		t.byPlace[own.Place].set(values, writeTime, ttl)
	}
	return true
}

// fillFromKey gives every value the times of a live key.
func (t *timesShortcut) fillFromKey(key sstable.Lifetime, values [][]byte) {
	writeTime, ttl := t.serialize(key)
	t.key.set(values, writeTime, ttl)
	for i := range t.columns {
		column := &t.columns[i]
		switch value := values[column.value]; {
		case value == nil:
		case column.multiCell == nil:
			column.set(values, writeTime, ttl)
		default:
			column.set(values, t.repeat(column.multiCell, value, writeTime), t.repeat(column.multiCell, value, ttl))
		}
	}
}

func (p timePlaces) set(values [][]byte, writeTime, ttl []byte) {
	if p.writeTime != sstable.Nowhere {
		values[p.writeTime] = writeTime
	}
	if p.ttl != sstable.Nowhere {
		values[p.ttl] = ttl
	}
}

func (t *timesShortcut) serialize(lifetime sstable.Lifetime) (writeTime, ttl []byte) {
	t.built, writeTime = appendTime(t.built, cql.WriteTime, lifetime, t.now)
	t.built, ttl = appendTime(t.built, cql.TTL, lifetime, t.now)
	return writeTime, ttl
}

// repeat returns a list with a time for each element of a collection, or for each field of a user type that is set.
func (t *timesShortcut) repeat(multiCell *cql.Type, value, time []byte) []byte {
	start := len(t.built)
	if multiCell.Kind != cql.UserType {
		t.built = append(t.built, value[:4]...)
		for range binary.BigEndian.Uint32(value) {
			t.built = cql.AppendElement(t.built, time)
		}
		return t.built[start:]
	}
	fields := multiCell.Elements(value)
	t.built = binary.BigEndian.AppendUint32(t.built, uint32(fields.Len))
	for range fields.Len {
		if fields.Next() == nil {
			t.built = cql.AppendElement(t.built, nil)
		} else {
			t.built = cql.AppendElement(t.built, time)
		}
	}
	return t.built[start:]
}

package sstable

import (
	"encoding/binary"
	"slices"

	"cassbridge/cql"
)

// Freezer serializes the live cells of multi-cell columns as if the columns were frozen.
// Its values are valid until Reset.
type Freezer struct {
	built []byte
	// The value being built is of valueType, begins at start and has count elements.
	valueType    *cql.Type
	start, count int
}

// Reset lets go of all values.
func (f *Freezer) Reset() { f.built = f.built[:0] }

// Size is that of all values.
func (f *Freezer) Size() int { return len(f.built) }

// Begin starts a value.
func (f *Freezer) Begin(t *cql.Type) {
	f.valueType = t
	f.start = len(f.built)
	f.count = 0
	if t.Kind != cql.UserType {
		f.built = append(f.built, 0, 0, 0, 0)
	}
}

// Add takes cells in the order of their paths. It returns false for a field that the user type does not have.
func (f *Freezer) Add(path, value []byte) bool {
	switch f.valueType.Kind {
	case cql.Set:
		value = path
	case cql.Map:
		f.addPart(path)
	case cql.UserType:
		if len(path) != 2 || int(binary.BigEndian.Uint16(path)) >= len(f.valueType.Elems) {
			return false
		}
		for ; f.count < int(binary.BigEndian.Uint16(path)); f.count++ {
			f.built = cql.AppendElement(f.built, nil)
		}
	}
	f.addPart(value)
	f.count++
	return true
}

// addPart is cql.AppendElement, made quick for short parts: moving a fixed number of bytes takes no call and no branch on the length.
func (f *Freezer) addPart(part []byte) {
	const short = 16
	start := len(f.built)
	if len(part) > short || cap(part) < short || cap(f.built)-start < 4+short {
		f.built = cql.AppendElement(slices.Grow(f.built, 4+len(part)), part)
		return
	}
	room := f.built[start : start+4+short]
	binary.BigEndian.PutUint32(room, uint32(len(part)))
	*(*[short]byte)(room[4:]) = [short]byte(part[:short])
	f.built = f.built[:start+4+len(part)]
}

// End returns the value, which with no cell is null.
func (f *Freezer) End() []byte {
	if f.count == 0 {
		f.built = f.built[:f.start]
		return nil
	}
	if f.valueType.Kind != cql.UserType {
		binary.BigEndian.PutUint32(f.built[f.start:], uint32(f.count))
	}
	return f.built[f.start:]
}

package cql

import (
	"encoding/binary"
)

// MaxKeySize bounds a partition key, and a row's clustering values taken together.
const MaxKeySize = 1<<16 - 1

// IsKey reports whether the column is part of the primary key.
func (c *Column) IsKey() bool { return c.Role == PartitionKey || c.Role == Clustering }

// AppendKey is the reverse of SplitKey. The key is valid if it has 1 to MaxKeySize bytes.
func AppendKey(key []byte, components [][]byte) []byte {
	if len(components) == 1 {
		return append(key, components[0]...)
	}
	for _, component := range components {
		key = append(append(binary.BigEndian.AppendUint16(key, uint16(len(component))), component...), 0)
	}
	return key
}

// SplitKey fills components, one per key column, from a partition key. A key
// of several columns is a series of
//
//	| length (2 bytes) | value | 0x00 |
func SplitKey(key []byte, components [][]byte) error {
	if len(components) == 1 {
		components[0] = key
		return nil
	}
	for i := range components {
		if len(key) < 3 {
			return ErrMalformed
		}
		end := 2 + int(binary.BigEndian.Uint16(key))
		if len(key) <= end {
			return ErrMalformed
		}
		components[i], key = key[2:end], key[end+1:]
	}
	if len(key) > 0 {
		return ErrMalformed
	}
	return nil
}

package externalsort

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func fill(t *testing.T, options Options, count int) (*Sorter, [][]byte) {
	options.Dir, options.Compare = t.TempDir(), bytes.Compare
	s, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	random := rand.New(rand.NewPCG(1, uint64(count)))
	records := make([][]byte, count)
	for i := range records {
		// Keys are often equal, or equal in their first half, and some records are larger than a slab.
		key := []uint64{0, 1<<64 - 1, 1<<40 + random.Uint64N(3), random.Uint64(), random.Uint64()}[random.IntN(5)]
		records[i] = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, key), random.Uint64())
		if records[i] = append(records[i], make([]byte, random.IntN(400))...); i%10_000 == 5 {
			records[i] = append(records[i], make([]byte, 2*slabSize)...)
		}
		if err := s.Buffers[i%options.Workers].Add(records[i]); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(options.Dir); len(left) > 0 {
		t.Errorf("a crash would leave %v", left)
	}
	return s, records
}

func TestAnyMemoryGivesOneOrder(t *testing.T) {
	for _, c := range []struct {
		memory         int64
		workers, count int
	}{{1 << 30, 1, 0}, {1 << 30, 3, 30_000}, {12 << 20, 2, 60_000}, {1 << 20, 2, 100_000}, {1, 1, 30_000}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s, want := fill(t, Options{Memory: c.memory, Workers: c.workers}, c.count)
			if err := s.Finish(t.Context()); err != nil {
				t.Fatal(err)
			}
			var got [][]byte
			parts := s.Slices(c.workers)
			for _, slice := range parts {
				records := s.Merge(t.Context(), slice)
				for records.Next() {
					got = append(got, bytes.Clone(records.Record()))
				}
				if records.Err() != nil {
					t.Fatal(records.Err())
				}
			}
			if slices.SortFunc(want, bytes.Compare); !slices.EqualFunc(got, want, bytes.Equal) || len(parts) > c.workers {
				t.Errorf("%d records in %d slices are not the %d in order", len(got), len(parts), len(want))
			}
		})
	}
}

func TestDamagedSpillIsAnError(t *testing.T) {
	for _, offset := range []int64{0, 5, 9, 30} {
		s, _ := fill(t, Options{Memory: 16 << 20, Workers: 1}, 80_000)
		if _, err := s.files[0].WriteAt([]byte{0x55}, offset); err != nil {
			t.Fatal(err)
		}
		err := s.Finish(t.Context())
		for records := s.Merge(t.Context(), Slice{0, buckets}); err == nil && (records.Next() || records.Err() != nil); {
			err = records.Err()
		}
		if !strings.Contains(fmt.Sprint(err), "checksum") {
			t.Errorf("offset %d: %v", offset, err)
		}
	}
}

package recordreader

import (
	"errors"
	"slices"
	"testing"

	"cassbridge/cql"
	"cassbridge/sstable"
)

func TestWinningCell(t *testing.T) {
	const now = 100
	cell := func(replica int, value string, timestamp int64, expiry, ttl uint32) candidate {
		return candidate{&sstable.Cell{Lifetime: sstable.Lifetime{Timestamp: timestamp, Expiry: expiry, TTL: ttl}, Value: []byte(value)}, replica}
	}
	const never = sstable.Never
	for name, c := range map[string]struct {
		cells []candidate
		want  string
	}{
		"later write":                        {[]candidate{cell(0, "b", 1, never, 0), cell(0, "a", 2, never, 0)}, "a"},
		"greater value, unsigned":            {[]candidate{cell(0, "\x7f", 1, never, 0), cell(0, "\x80", 1, never, 0)}, "\x80"},
		"tombstone over value":               {[]candidate{cell(0, "a", 1, never, 0), cell(0, "", 1, 50, 0)}, ""},
		"tombstone over later expiry":        {[]candidate{cell(0, "a", 1, 200, 9), cell(0, "", 1, 50, 0)}, ""},
		"tombstone from a fast clock":        {[]candidate{cell(0, "", 1, 200, 0)}, ""},
		"TTL over none":                      {[]candidate{cell(0, "b", 1, never, 0), cell(0, "a", 1, 200, 9)}, "a"},
		"later expiry":                       {[]candidate{cell(0, "b", 1, 200, 9), cell(0, "a", 1, 201, 9)}, "a"},
		"shorter TTL at one expiry":          {[]candidate{cell(0, "b", 1, 200, 9), cell(0, "a", 1, 200, 8)}, "a"},
		"expired cell shadows an older one":  {[]candidate{cell(0, "a", 1, never, 0), cell(0, "b", 2, now, 9)}, ""},
		"last second of life":                {[]candidate{cell(0, "a", 1, now+1, 9)}, "a"},
		"expired tie within a replica":       {[]candidate{cell(0, "b", 1, 50, 9), cell(0, "a", 1, 200, 9)}, "a"},
		"expired tie across replicas":        {[]candidate{cell(1, "b", 1, 50, 9), cell(0, "a", 1, 200, 9)}, ""},
		"older expired cell on a lagger":     {[]candidate{cell(1, "b", 1, 50, 9), cell(0, "a", 2, 200, 9)}, "a"},
		"expired tie that its replica loses": {[]candidate{cell(1, "b", 1, 50, 9), cell(1, "c", 1, 150, 9), cell(0, "a", 1, 200, 9)}, "a"},
	} {
		for range 2 {
			if got := (&reconciler{now: now}).liveValue(c.cells); string(got) != c.want || (got == nil) != (c.want == "") {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
			slices.Reverse(c.cells)
		}
	}
}

func TestOldCounterShardIsRefused(t *testing.T) {
	unmarked := &sstable.Cell{Lifetime: sstable.Lifetime{Expiry: sstable.Never}, Value: make([]byte, 2+shardSize)}
	if _, err := new(reconciler).counter([]candidate{{Cell: unmarked}}); !errors.Is(err, cql.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

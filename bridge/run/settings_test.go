package run

import (
	"slices"
	"testing"
)

func TestBadParts(t *testing.T) {
	for _, text := range []string{"0/2", "3/2", "1", "a/b", "1/2/3", "1/100001"} {
		if part, err := ParsePart(text); err == nil {
			t.Errorf("%s gave %+v", text, part)
		}
	}
}

func TestSplitsAreDealtOutInTurn(t *testing.T) {
	for part, want := range map[Part][]int{{}: {0, 1, 2, 3, 4}, {Number: 2, Count: 3}: {1, 4}, {Number: 6, Count: 6}: nil} {
		if got := part.Splits(5); !slices.Equal(got, want) {
			t.Errorf("%+v has %v, want %v", part, got, want)
		}
	}
}

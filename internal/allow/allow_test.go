package allow

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyTheNamedReasonsAreWaived(t *testing.T) {
	allowed, err := Parse(" Stale,cdc,")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range []Reason{Stale, CDC} {
		if err := allowed.Refuse(reason, "unsafe"); err != nil {
			t.Errorf("%s is allowed, and was refused: %v", reason, err)
		}
	}
	refusal, refused := errors.AsType[*Refusal](allowed.Refuse(Triggers, "the table has %d triggers", 2))
	if !refused {
		t.Fatal("triggers are not allowed, and were not refused")
	}
	if want := (Refusal{Triggers, "the table has 2 triggers"}); *refusal != want {
		t.Errorf("got %+v, want %+v", *refusal, want)
	}
}

func TestAnUnknownReasonListsTheKnownOnes(t *testing.T) {
	_, err := Parse("stale,everything")
	if err == nil || !strings.Contains(err.Error(), `"everything"`) || !strings.Contains(err.Error(), "old-times") {
		t.Errorf("got %v", err)
	}
}

package problem

import (
	"errors"
	"fmt"
	"testing"
)

func TestAdviceFollowsTheMessageOnceForEachKind(t *testing.T) {
	advice := Advice{TLSRequired: "use TLS", ImportUnfinished: "resume {}"}
	nodes := errors.Join(TLSRequired.Errorf("a"), TLSRequired.Errorf("b"), DiskFull.Errorf("c"))
	err := fmt.Errorf("load: %w", ImportUnfinished.About("job-1", nodes))

	const want = "load: a\nb\nc; use TLS; resume job-1"
	if got := advice.Explain(err); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAKindIsFoundBelowAnother(t *testing.T) {
	err := BadRow.Errorf("line 2: %w", AmbiguousBlob.Errorf("it reads both ways"))
	if !AmbiguousBlob.Is(err) {
		t.Error("the inner kind is not found")
	}
	if LoadMemory.Is(err) {
		t.Error("another kind is found")
	}
}

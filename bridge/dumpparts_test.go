package bridge

import (
	"os"
	"testing"

	"cassbridge/hdfsout"
	"cassbridge/internal/fileformat"
)

// A dump whose first parts one release wrote is finished by the next.
func TestReadsPartsPlanVersion1(t *testing.T) {
	stored, err := os.ReadFile("testdata/parts-plan-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	part := Part{Number: 2, Count: 2}
	request, _ := Options{Table: "shop.orders", Where: "k > 1"}.Parse()
	plan, err := parseStoredPlan(stored, settingsOf(request, DumpOptions{Part: part, Output: hdfsout.Options{Format: fileformat.Parquet}}))
	if err != nil {
		t.Fatal(err)
	}
	tickets := plan.tickets(part)
	query, err := tickets[0].query()
	if err != nil || len(tickets) != 1 || tickets[0].Pieces[0].Start != 0 || tickets[0].Fingerprints["10.0.0.2"] != "b2" || query.Filter == nil || plan.Handle.validate() != nil {
		t.Errorf("%+v: %v", tickets[0], err)
	}
}

func TestBadParts(t *testing.T) {
	for _, text := range []string{"0/2", "3/2", "1", "a/b", "1/2/3", "1/100001"} {
		if part, err := ParsePart(text); err == nil {
			t.Errorf("%s gave %+v", text, part)
		}
	}
}

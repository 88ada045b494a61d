package bridge

import (
	"errors"
	"testing"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/rendezvous"
	"cassbridge/solrout"
)

// A feed that one release began is resumed by the next.
func TestReadsFeedStateVersion1(t *testing.T) {
	system, folder, err := filesystem.Open(t.Context(), "testdata/feed-v1")
	if err != nil {
		t.Fatal(err)
	}
	f := &feed{FeedOptions: FeedOptions{Part: Part{Count: 1}, Prune: true}}
	f.request, _ = Options{Table: "shop.orders"}.Parse()
	f.Solr.Mapping, _ = solrout.ParseMapping([]byte("drop: v"))
	state := &feedState{Place: rendezvous.At(system, folder), system: system}
	text, readErr := state.ReadPlan()
	plan, parseErr := parseFeedPlan(text, f.settings())
	finished, listErr := state.finished()
	var rejected string
	tally, err := state.readCheckpoint(1, func(letter solrout.DeadLetter) error {
		rejected += letter.ID
		return nil
	})
	if err := errors.Join(readErr, parseErr, listErr, err); err != nil || plan.Baseline["http://127.0.0.1:8983/solr/orders shard1"] != 1886000000000000001 ||
		len(plan.Splits) != 2 || len(finished) != 1 || !finished[1] || rejected != "1" || tally != (solrout.Tally{Documents: 5, Bytes: 128, Rejected: 1, Newer: 2}) {
		t.Errorf("%v: plan %+v, finished %v, tally %+v", err, plan, finished, tally)
	}
}

package bridge

import (
	"strings"
	"testing"
	"time"

	"cassbridge/splits"
)

func TestSparesKeepEachDatacentersQuota(t *testing.T) {
	piece := splits.Piece{Replicas: []string{"e1", "e2", "w1"}, Spares: []string{"w2", "e3"}}
	ticket := Ticket{Datacenters: map[string]string{"e1": "east", "e2": "east", "e3": "east", "w1": "west", "w2": "west"}}
	for failed, want := range map[string]string{"": "e1 e2 w1", "e1": "e2 w1 e3", "w1 e2": "e1 w2 e3", "e2 e1": "w1 e3 e2"} {
		failedAt := map[string]time.Time{}
		for i, node := range strings.Fields(failed) {
			failedAt[node] = time.Unix(int64(i), 0)
		}
		if got := strings.Join(ticket.replicasOf(piece, failedAt), " "); got != want {
			t.Errorf("after %q failed: %s, want %s", failed, got, want)
		}
	}
}

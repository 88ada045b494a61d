package bridge

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"cassbridge/cluster"
)

// FuzzRequests gives the same bytes to all that reads what a client, a stored job or nodetool says.
func FuzzRequests(f *testing.F) {
	text, err := os.ReadFile("testdata/parts-plan-v1.json")
	var plan savedSnapshot
	if err != nil || json.Unmarshal(text, &plan) != nil {
		f.Fatal(err)
	}
	ticket, _ := json.Marshal(plan.Ticket.narrow(plan.Splits[0]))
	for _, seed := range []string{
		string(text), string(ticket) + `{"rows": 1, "after": {"key": "AA=="}}`, `{"table": "a.b", "columns": ["c"], "limit": 3, "token-range": "1,2", "split_size": "1MB"}`,
		`{"job": "x", "upload": "y", "files": {"10.0.0.1": 3}}`, "/10.0.0.1:7000\n  STATUS_WITH_PORT:1:NORMAL,5\n  DC:8:east\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = parseDescriptor(&flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: text})
		_, _ = parseReceipts(text)
		_, _ = new(tableSource).Open(text)
		_, _ = cluster.ParseGossipInfo(string(text))
		if ticket, _, err := parseTicket(text); err == nil {
			if _, err := ticket.query(); err == nil && len(ticket.chooseReplicas(nil)) == 0 {
				t.Error("a valid ticket reads no replica")
			}
		}
	})
}

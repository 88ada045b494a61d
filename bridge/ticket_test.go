package bridge

import (
	"fmt"
	"strings"
	"testing"

	"cassbridge/cql"
	"cassbridge/sidecar/wire"
	"cassbridge/splits"
)

func TestBadTickets(t *testing.T) {
	for want, spoil := range map[string]func(*Ticket){
		"version 1":         func(t *Ticket) { t.Version = 1 },
		"is no int":         func(t *Ticket) { t.Where = "k = 'x'" },
		"no ranges":         func(t *Ticket) { t.Pieces = nil },
		"out of order":      func(t *Ticket) { t.Pieces = append(t.Pieces, t.Pieces[0]) },
		"no replicas":       func(t *Ticket) { t.Pieces[0].Replicas = nil },
		"no node address":   func(t *Ticket) { t.Pieces[0].Replicas[0] = "127.0.0.1/x?" },
		"no job's snapshot": func(t *Ticket) { t.Snapshot = "backup" },
		"invalid keyspace":  func(t *Ticket) { t.Schema.Keyspace = ".." },
		"unknown column":    func(t *Ticket) { t.Columns = []string{"K"} },
		"no partition key":  func(t *Ticket) { t.Schema.Columns = nil },
		"more than 10000 nodes": func(t *Ticket) {
			for i := range maxNodes {
				t.Pieces[0].Replicas = append(t.Pieces[0].Replicas, fmt.Sprintf("127.1.%d.%d", i/256, i%256))
			}
		},
		"no decimal": func(t *Ticket) { t.Arrow.Precision = 99 },
	} {
		ticket := &Ticket{
			Version: ticketVersion, Snapshot: wire.JobPrefix + "1",
			Schema: cql.Schema{Keyspace: "a", Name: "b", Columns: []cql.ColumnSchema{{Name: "k", Type: "int", Role: cql.PartitionKey}}},
			Pieces: []splits.Piece{{Range: cql.Range{Start: 1, End: 2}, Replicas: []string{"127.0.0.1"}}},
		}
		if _, err := ticket.Query(); err != nil {
			t.Fatal(err)
		}
		spoil(ticket)
		if _, err := ticket.Query(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

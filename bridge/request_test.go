package bridge

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/google/go-cmp/cmp"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/sidecar"
	"cassbridge/splits"
)

func command(text string) *flight.FlightDescriptor {
	return &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(text)}
}

func TestDescriptorSpellings(t *testing.T) {
	want := Request{
		Table:   cql.TableName{Keyspace: cql.Name{Text: "shop"}, Table: cql.Name{Text: "orders"}},
		Columns: []cql.Name{{Text: "id"}, {Text: "a, B", Quoted: true}}, Consistency: cluster.One, Datacenter: "1",
		SplitBytes: 1 << 20, Arrow: arrowconv.Options{Target: arrowconv.Stream, Precision: 9, Scale: 2},
	}
	for _, text := range []string{
		`{"table": "shop.orders", "columns": ["id", "a, B"], "consistency": "ONE", "dc": "1", "split_size": 1048576, "decimal": "9,2"}`,
		`{"Table": " shop.orders", "columns": "id, \"a, B\"", "consistency": "one", "dc": 1, "split.size": "1 mib", "decimal": "9, 2"}`,
	} {
		got, err := parseDescriptor(command(text))
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Request{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestBadDescriptors(t *testing.T) {
	for want, descriptor := range map[string]*flight.FlightDescriptor{
		"[keyspace, table]":       {Type: flight.DescriptorPATH, Path: []string{"shop"}},
		"JSON object":             command("shop.orders"),
		"keyspace.table":          command(`{}`),
		`unknown option "filter"`: command(`{"table": "a.b", "filter": "id = 1"}`),
		"is no limit":             command(`{"table": "a.b", "limit": 0}`),
		"is no token range":       command(`{"table": "a.b", "token-range": "5"}`),
		"give one or the other":   command(`{"select": "SELECT * FROM a.b", "where": "k = 1"}`),
		"the job's table is a.b":  command(`{"table": "a.b", "select": "SELECT * FROM c"}`),
		"takes a string":          command(`{"table": ["a", "b"]}`),
		`"1,5GB" is no size`:      command(`{"table": "a.b", "split-size": "1,5GB"}`),
		`"-1" is no size`:         command(`{"table": "a.b", "split-size": -1}`),
		"given twice":             command(`{"table": "a.b", "TABLE": "c.d"}`),
	} {
		if _, err := parseDescriptor(descriptor); !errors.Is(err, errInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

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
			Version: ticketVersion, Snapshot: sidecar.JobPrefix + "1",
			Schema: cql.Schema{Keyspace: "a", Name: "b", Columns: []cql.ColumnSchema{{Name: "k", Type: "int", Role: cql.PartitionKey}}},
			Pieces: []splits.Piece{{Range: cql.Range{Start: 1, End: 2}, Replicas: []string{"127.0.0.1"}}},
		}
		if _, err := ticket.query(); err != nil {
			t.Fatal(err)
		}
		spoil(ticket)
		if _, err := ticket.query(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

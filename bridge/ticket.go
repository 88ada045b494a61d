package bridge

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/recordreader"
	"cassbridge/sidecar"
	"cassbridge/splits"
)

const (
	ticketVersion = 2
	// maxNodes bounds the connections that one ticket or handle can ask for.
	maxNodes = 10_000
)

// Ticket is all that it takes to read one split.
type Ticket struct {
	Version  int               `json:"version"`
	Schema   cql.Schema        `json:"schema"`
	Columns  []string          `json:"columns"`
	Arrow    arrowconv.Options `json:"arrow"`
	Where    string            `json:"where,omitempty"`
	Limit    int64             `json:"limit,omitempty"`
	Clock    time.Time         `json:"clock"`
	Snapshot string            `json:"snapshot"`
	// Layout stands for who owned which tokens.
	Layout string `json:"layout,omitempty"`
	Rates  Rates  `json:"rates,omitempty"`
	// Fingerprints pin the snapshot's files on each node that the pieces name.
	Fingerprints map[string]string `json:"fingerprints"`
	// Datacenters has the nodes' if the level has a quota for each, so that a spare must be of the same.
	Datacenters map[string]string `json:"datacenters,omitempty"`
	// Cuts place keys beside the nodes' tokens under RandomPartitioner.
	Cuts   map[int64]uint64 `json:"cuts,omitempty"`
	Pieces []splits.Piece   `json:"pieces"`
}

// Ticket returns the ticket of one of the job's splits.
func (j *Job) Ticket(split splits.Split) *Ticket { return j.wholeTicket().narrow(split.Pieces) }

// wholeTicket has no pieces, and the fingerprints of all nodes.
func (j *Job) wholeTicket() Ticket {
	request, datacenters := j.survey.request, map[string]string{}
	for i := 0; len(j.survey.quotas) > 1 && i < len(j.survey.ring.Nodes); i++ {
		datacenters[j.survey.ring.Nodes[i].Address] = j.survey.ring.Nodes[i].Datacenter
	}
	return Ticket{
		Datacenters: datacenters, Cuts: j.Table().Partitioner.Cuts(), Layout: j.survey.layout(), Rates: request.Rates,
		Version: ticketVersion, Schema: j.Table().Schema, Columns: cql.ColumnNames(j.survey.columns), Arrow: request.Arrow,
		Where: request.Where, Limit: request.Limit, Clock: j.survey.clock, Snapshot: j.Handle.Snapshot.Name, Fingerprints: j.fingerprints,
	}
}

func (t Ticket) narrow(pieces []splits.Piece) *Ticket {
	whole := t
	t.Pieces, t.Fingerprints, t.Datacenters, t.Cuts = pieces, map[string]string{}, map[string]string{}, map[int64]uint64{}
	for _, piece := range pieces {
		for _, node := range slices.Concat(piece.Replicas, piece.Spares) {
			if t.Fingerprints[node] = whole.Fingerprints[node]; len(whole.Datacenters) > 0 {
				t.Datacenters[node] = whole.Datacenters[node]
			}
		}
		for _, token := range []int64{piece.Start, piece.End} {
			if low, isCut := whole.Cuts[token]; isCut {
				t.Cuts[token] = low
			}
		}
	}
	return &t
}

// ticketMaker makes the tickets of one job. Where the filter lists partition keys, a ticket gets only those
// of its own ranges, so that the memory and the time that the list takes do not grow with the number of splits.
// It is safe for concurrent use.
type ticketMaker struct {
	whole Ticket
	// keys is nil unless the filter lists any.
	keys *cql.KeyIndex
}

func newTicketMaker(whole Ticket) (*ticketMaker, error) {
	table, err := whole.table()
	if err != nil {
		return nil, err
	}
	keys, err := cql.IndexKeys(whole.Where, table, arrowconv.ParseLiteral)
	return &ticketMaker{whole, keys}, err
}

func (m *ticketMaker) ticket(pieces []splits.Piece) *Ticket {
	ticket := m.whole.narrow(pieces)
	ticket.Where = m.where(pieces)
	return ticket
}

func (m *ticketMaker) where(pieces []splits.Piece) string {
	if m.keys == nil {
		return m.whole.Where
	}
	return m.keys.Within(splits.Split{Pieces: pieces}.Ranges())
}

func (t *Ticket) table() (*cql.Table, error) {
	table, err := cql.NewTable(t.Schema)
	if err != nil {
		return nil, err
	}
	table.Partitioner = table.Partitioner.OnRing(t.Cuts)
	return table, nil
}

// handle names the nodes that the ticket may read.
func (t *Ticket) handle() Handle {
	nodes := map[string]bool{}
	for _, piece := range t.Pieces {
		for _, node := range slices.Concat(piece.Replicas, piece.Spares) {
			nodes[node] = true
		}
	}
	delete(nodes, backupNode)
	return Handle{Snapshot: t.snapshot(), Nodes: slices.Collect(maps.Keys(nodes)), Clock: t.Clock, Source: sourceDigest(t.Schema, t.Layout)}
}

func (t *Ticket) snapshot() sidecar.Snapshot {
	return sidecar.Snapshot{Keyspace: t.Schema.Keyspace, Table: t.Schema.Name, Name: t.Snapshot}
}

// query checks a ticket, which may have come from anyone.
func (t *Ticket) query() (recordreader.Query, error) {
	query, err := t.unfilteredQuery()
	if err != nil {
		return query, err
	}
	query.Filter, err = cql.ParseFilter(t.Where, query.Table, arrowconv.ParseLiteral)
	return query, err
}

// unfilteredQuery leaves out the filter, which may take much memory.
func (t *Ticket) unfilteredQuery() (query recordreader.Query, err error) {
	if t.Version != ticketVersion {
		return query, fmt.Errorf("the ticket has version %d, and this bridge reads version %d", t.Version, ticketVersion)
	}
	if len(t.Pieces) == 0 {
		return query, errors.New("the ticket has no ranges")
	}
	previous := cql.MinToken
	for _, piece := range t.Pieces {
		if piece.Start < previous || piece.End <= piece.Start || len(piece.Replicas) == 0 {
			return query, fmt.Errorf("the ticket's range %s is out of order or has no replicas", piece.Range)
		}
		previous = piece.End
	}
	if err := t.handle().validate(); err != nil {
		return query, err
	} else if slices.ContainsFunc(slices.Collect(maps.Values(t.Rates)), func(rate int64) bool { return rate < sidecar.MinRate }) {
		return query, errors.New("the ticket has a rate below the least")
	}
	query = recordreader.Query{Now: t.Clock.Unix(), Arrow: t.Arrow, Limit: max(t.Limit, 0)}
	if query.Table, err = t.table(); err != nil {
		return query, err
	}
	names := make([]cql.Name, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = cql.Name{Text: column, Quoted: true}
	}
	if query.Columns, err = query.Table.Select(names); err != nil {
		return query, err
	}
	return query, t.Arrow.Validate()
}

func checkNodes(nodes []string) error {
	if len(nodes) > maxNodes {
		return fmt.Errorf("it names more than %d nodes", maxNodes)
	}
	for _, node := range nodes {
		if address, err := netip.ParseAddr(node); err != nil || address.Zone() != "" {
			return fmt.Errorf("%.100q is no node address", node)
		}
	}
	return nil
}

func (h Handle) validate() error {
	if err := checkNodes(h.Nodes); err != nil {
		return err
	} else if !strings.HasPrefix(h.Snapshot.Name, sidecar.JobPrefix) {
		return fmt.Errorf("%.100q is no job's snapshot", h.Snapshot.Name)
	}
	return h.Snapshot.Validate()
}

// shareUpTo is the part of the ring that lies in the split and not past a row. Nil is the split's end.
func (t *Ticket) shareUpTo(row *recordreader.Position) (share float64) {
	token := cql.MaxToken
	if row != nil {
		partitioner, _ := cql.ParsePartitioner(t.Schema.Partitioner) // The ticket was checked.
		token = partitioner.Token(row.Key)
	}
	for _, piece := range t.Pieces {
		if piece.Start < token {
			share += cql.Range{Start: piece.Start, End: min(piece.End, token)}.Share()
		}
	}
	return share
}

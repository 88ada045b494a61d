package bridge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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
	// Fingerprints pin the snapshot's files on each node that the pieces name.
	Fingerprints map[string]string `json:"fingerprints"`
	Pieces       []splits.Piece    `json:"pieces"`
}

// Ticket returns the ticket of one of the job's splits.
func (j *Job) Ticket(split splits.Split) *Ticket { return j.wholeTicket().narrow(split.Pieces) }

// wholeTicket has no pieces, and the fingerprints of all nodes.
func (j *Job) wholeTicket() Ticket {
	request := j.survey.request
	return Ticket{
		Version: ticketVersion, Schema: j.Table().Schema, Columns: cql.ColumnNames(j.survey.columns), Arrow: request.Arrow,
		Where: request.Where, Limit: request.Limit, Clock: j.survey.clock, Snapshot: j.Handle.Snapshot.Name, Fingerprints: j.fingerprints,
	}
}

func (t Ticket) narrow(pieces []splits.Piece) *Ticket {
	all := t.Fingerprints
	t.Pieces, t.Fingerprints = pieces, map[string]string{}
	for _, piece := range pieces {
		for _, node := range piece.Replicas {
			t.Fingerprints[node] = all[node]
		}
	}
	return &t
}

// handle names the nodes that the ticket reads.
func (t *Ticket) handle() Handle {
	return Handle{Snapshot: t.snapshot(), Nodes: slices.Collect(maps.Keys(t.rangesByNode()))}
}

func (t *Ticket) snapshot() sidecar.Snapshot {
	return sidecar.Snapshot{Keyspace: t.Schema.Keyspace, Table: t.Schema.Name, Name: t.Snapshot}
}

// query checks a ticket, which may have come from anyone.
func (t *Ticket) query() (query recordreader.Query, err error) {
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
	}
	query = recordreader.Query{Now: t.Clock.Unix(), Arrow: t.Arrow, Limit: max(t.Limit, 0)}
	if query.Table, err = cql.NewTable(t.Schema); err != nil {
		return query, err
	}
	names := make([]cql.Name, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = cql.Name{Text: column, Quoted: true}
	}
	if query.Columns, err = query.Table.Select(names); err != nil {
		return query, err
	}
	if query.Filter, err = cql.ParseFilter(t.Where, query.Table, arrowconv.ParseLiteral); err != nil {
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

func (t *Ticket) rangesByNode() map[string][]cql.Range {
	ranges := map[string][]cql.Range{}
	for _, piece := range t.Pieces {
		for _, node := range slices.Compact(slices.Sorted(slices.Values(piece.Replicas))) {
			ranges[node] = cql.AppendRange(ranges[node], piece.Range)
		}
	}
	return ranges
}

// shareUpTo is the part of the ring that lies in the split and not past a row. Nil is the split's end.
func (t *Ticket) shareUpTo(row *recordreader.Position) (share float64) {
	token := cql.MaxToken
	if row != nil {
		token = cql.Token(row.Key)
	}
	for _, piece := range t.Pieces {
		if piece.Start < token {
			share += cql.Range{Start: piece.Start, End: min(piece.End, token)}.Share()
		}
	}
	return share
}

// Read calls emit with each batch of a split's rows.
func (b *Bridge) Read(ctx context.Context, ticket *Ticket, emit func(recordreader.Batch) error) error {
	query, err := ticket.query()
	if err != nil {
		return invalid(err)
	}
	return b.read(ctx, ticket, query, emit)
}

// read takes the query that checking the ticket gave.
func (b *Bridge) read(ctx context.Context, ticket *Ticket, query recordreader.Query, emit func(recordreader.Batch) error) error {
	ranges := ticket.rangesByNode()
	replicas := make([]recordreader.Replica, len(ranges))
	group, opening := errgroup.WithContext(ctx)
	for i, node := range slices.Sorted(maps.Keys(ranges)) {
		replicas[i].Ranges = ranges[node]
		group.Go(func() (err error) {
			replicas[i].SSTables, err = b.sstables(opening, ticket, node)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return recordreader.Read(ctx, query, replicas, emit)
}

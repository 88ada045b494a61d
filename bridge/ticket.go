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
	ticketVersion = 1
	// maxNodes bounds the connections that one ticket or handle can ask for.
	maxNodes = 10_000
)

// Ticket is all that it takes to read one split.
type Ticket struct {
	Version  int               `json:"version"`
	Schema   cql.Schema        `json:"schema"`
	Columns  []string          `json:"columns"`
	Arrow    arrowconv.Options `json:"arrow"`
	Clock    time.Time         `json:"clock"`
	Snapshot string            `json:"snapshot"`
	// Fingerprints pin the snapshot's files on each node that the pieces name.
	Fingerprints map[string]string `json:"fingerprints"`
	Pieces       []splits.Piece    `json:"pieces"`
}

// Ticket returns the ticket of one of the job's splits.
func (j *Job) Ticket(split splits.Split) *Ticket {
	ticket := &Ticket{
		Version: ticketVersion, Schema: j.Table().Schema, Columns: cql.ColumnNames(j.survey.columns),
		Arrow: j.survey.request.Arrow, Clock: j.survey.clock,
		Snapshot: j.Handle.Snapshot.Name, Fingerprints: map[string]string{}, Pieces: split.Pieces,
	}
	for _, piece := range split.Pieces {
		for _, node := range piece.Replicas {
			ticket.Fingerprints[node] = j.fingerprints[node]
		}
	}
	return ticket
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
	if err := (Handle{t.snapshot(), slices.Collect(maps.Keys(t.rangesByNode()))}).validate(); err != nil {
		return query, err
	}
	query = recordreader.Query{Now: t.Clock.Unix(), Arrow: t.Arrow}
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
	return query, t.Arrow.Validate()
}

func (h Handle) validate() error {
	if len(h.Nodes) > maxNodes {
		return fmt.Errorf("it names more than %d nodes", maxNodes)
	}
	for _, node := range h.Nodes {
		if address, err := netip.ParseAddr(node); err != nil || address.Zone() != "" {
			return fmt.Errorf("%.100q is no node address", node)
		}
	}
	if !strings.HasPrefix(h.Snapshot.Name, sidecar.JobPrefix) {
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

// shareUpTo is the part of the ring that lies in the split and not past token.
func (t *Ticket) shareUpTo(token int64) (share float64) {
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

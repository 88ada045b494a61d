package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"cassbridge/bridge/run"
	"cassbridge/internal/manifest"
	"cassbridge/recordreader"
	"cassbridge/sidecar/wire"
	"cassbridge/splits"
)

// tableSource gives the runner a table of the cluster or of the backup.
type tableSource struct {
	bridge  *Bridge
	request Request
	// described is nil before Describe.
	described *Survey
}

// Source returns the rows that a request asks for, for a job on the runner.
func (b *Bridge) Source(request Request) run.Source { return &tableSource{bridge: b, request: request} }

func (s *tableSource) Describe(ctx context.Context) (run.Rows, run.Settings, error) {
	if s.described == nil {
		described, err := s.bridge.Survey(ctx, s.request)
		if err != nil {
			return run.Rows{}, nil, err
		}
		s.described = described
	}
	described := s.described

	settings := run.Settings{}
	settings.Set("table", described.Table.String())
	settings.Set("table id", described.Table.Schema.ID)
	// The options are stored as they were given, so that a run outlasts a column that is added.
	for name, value := range s.request.stored {
		settings.Set(name, value)
	}
	s.bridge.source.identify(described, settings)
	return run.Rows{Table: described.Table, Columns: described.Columns, Arrow: described.Request.Arrow}, settings, nil
}

// savedSnapshot is a planned job as the runner keeps it.
type savedSnapshot struct {
	Handle Handle `json:"handle"`
	// Ticket is every split's, but for its pieces.
	Ticket Ticket           `json:"ticket"`
	Splits [][]splits.Piece `json:"splits"`
	Bytes  int64            `json:"bytes"`
	Taken  time.Time        `json:"taken"`
}

func (s *tableSource) TakeSnapshot(ctx context.Context, demand run.Demand) (json.RawMessage, error) {
	// A part may have waited for minutes since it described the table, and the snapshot's clock must be a fresh one.
	if time.Since(s.described.readAt) > surveyLife {
		if err := s.describeAgain(ctx); err != nil {
			return nil, err
		}
	}
	planned := *s.described
	planned.Request.cores = demand.Cores
	if demand.Columns != nil {
		planned.Columns = demand.Columns
	}
	if planned.Ranges == nil {
		planned.Ranges = demand.Ranges
	}
	job, err := s.bridge.PlanSurveyed(s.bridge.Paced(ctx, "", s.request.Rates), &planned)
	if err != nil {
		return nil, err
	}
	saved := savedSnapshot{Handle: job.Handle, Ticket: job.wholeTicket(), Bytes: job.Bytes(), Taken: job.Handle.Clock}
	if planned.backup != nil { // Its clock may be any time that the user chose.
		saved.Taken = time.Now().UTC()
	}
	for _, split := range job.Splits {
		saved.Splits = append(saved.Splits, split.Pieces)
	}
	return json.Marshal(saved)
}

// surveyLife is how old a survey may be when its snapshot is taken.
const surveyLife = 5 * time.Second

// describeAgain renews the clock. If the schema has changed meanwhile, planning says so.
func (s *tableSource) describeAgain(ctx context.Context) error {
	again, err := s.bridge.Survey(ctx, s.request)
	if err == nil {
		s.described.Clock = again.Clock
	}
	return err
}

func (s *tableSource) Open(text json.RawMessage) (run.Snapshot, error) {
	opened := &tableSnapshot{tableSource: s}
	if err := json.Unmarshal(text, &opened.saved); err != nil {
		return nil, err
	}
	saved := &opened.saved
	if len(saved.Splits) == 0 {
		return nil, errors.New("the plan has no splits")
	}
	query, err := saved.Ticket.narrow(saved.Splits[0]).UnfilteredQuery()
	if err != nil {
		return nil, err
	}
	opened.info = run.SnapshotInfo{
		Rows: run.Rows{Table: query.Table, Columns: query.Columns, Arrow: query.Arrow},
		Name: saved.Handle.Snapshot.Name, Taken: saved.Taken, Bytes: saved.Bytes,
	}
	for _, pieces := range saved.Splits {
		opened.info.Splits = append(opened.info.Splits, (&Ticket{Pieces: pieces}).ShareUpTo(nil))
	}
	opened.tickets, err = newTicketMaker(saved.Ticket)
	return opened, err
}

func (s *tableSource) Release(ctx context.Context, text json.RawMessage) {
	var saved struct{ Handle Handle }
	if json.Unmarshal(text, &saved) == nil && saved.Handle.validate() == nil {
		s.bridge.ReleaseOrWarn(ctx, saved.Handle)
	}
}

type tableSnapshot struct {
	*tableSource
	saved   savedSnapshot
	info    run.SnapshotInfo
	tickets *TicketMaker
}

func (s *tableSnapshot) Info() run.SnapshotInfo { return s.info }

func (s *tableSnapshot) Origin(ctx context.Context) (origin manifest.Source, err error) {
	ticket := &s.saved.Ticket
	origin = manifest.Source{Schema: ticket.Schema, Columns: ticket.Columns, Where: ticket.Where}
	err = s.bridge.source.origin(ctx, ticket, s.request, &origin)
	return origin, err
}

func (s *tableSnapshot) Read(ctx context.Context, split int, columns []string, emit func(run.Batch) error) (int64, error) {
	ticket := s.tickets.Ticket(s.saved.Splits[split])
	if columns != nil {
		ticket.Columns = columns
	}
	query, err := ticket.Query()
	if err != nil {
		return 0, err
	}
	var expired atomic.Int64
	if s.bridge.Cluster == nil { // On a cluster, rows that have expired are no news.
		query.Expired = &expired
	}
	err = s.bridge.ReadQuery(s.bridge.Paced(ctx, "", s.request.Rates), ticket, query, func(batch recordreader.Batch) error {
		return emit(run.Batch{Rows: batch.Rows, Done: ticket.ShareUpTo(batch.Last), EmptyValues: batch.EmptyValues})
	})
	return expired.Load(), err
}

// IsGone reports whether a node has let go of the snapshot. One that does not answer may still have it.
func (s *tableSnapshot) IsGone(ctx context.Context) bool {
	for node, err := range s.bridge.source.find(ctx, s.saved.Handle) {
		if wire.IsNotFound(err) && s.saved.Ticket.Fingerprints[node] != "" {
			return true
		}
	}
	return false
}

func (s *tableSnapshot) KeepAlive(ctx context.Context) (stop func()) {
	return s.bridge.KeepAlive(ctx, s.saved.Handle)
}

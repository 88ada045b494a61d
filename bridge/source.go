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
	"cassbridge/sidecar"
	"cassbridge/splits"
)

// tableSource gives the runner a table of the cluster or of the backup.
type tableSource struct {
	bridge  *Bridge
	request Request
	// described is nil before Describe.
	described *survey
}

// Source returns the rows that a request asks for, for a job on the runner.
func (b *Bridge) Source(request Request) run.Source { return &tableSource{bridge: b, request: request} }

func (s *tableSource) Describe(ctx context.Context) (run.Rows, run.Settings, error) {
	described, err := s.bridge.survey(ctx, s.request)
	if err != nil {
		return run.Rows{}, nil, err
	}
	s.described = described

	settings := run.Settings{}
	settings.Set("table", described.table.String())
	settings.Set("table id", described.table.Schema.ID)
	// These are the names as they were asked for, so that a run outlasts a column that is added.
	settings.Set("columns", s.request.Columns)
	settings.Set("where", s.request.Where)
	settings.Set("writetime", s.request.AllTimes)
	settings.Set("types", s.request.Arrow)
	if described.backup == nil {
		settings.Set("consistency", s.request.Consistency)
	} else {
		settings.Set("backup", described.backup.Fingerprint)
		settings.Set("as-of", s.bridge.backup.clock.UTC())
	}
	return run.Rows{Table: described.table, Columns: described.columns, Arrow: described.request.Arrow}, settings, nil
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
	planned.request.cores = demand.Cores
	if demand.Columns != nil {
		planned.columns = demand.Columns
	}
	if planned.ranges == nil {
		planned.ranges = demand.Ranges
	}
	job, err := s.bridge.plan(s.bridge.paced(ctx, "", s.request.Rates), &planned)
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
	again, err := s.bridge.survey(ctx, s.request)
	if err == nil {
		s.described.clock = again.clock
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
	query, err := saved.Ticket.narrow(saved.Splits[0]).unfilteredQuery()
	if err != nil {
		return nil, err
	}
	opened.info = run.SnapshotInfo{
		Rows: run.Rows{Table: query.Table, Columns: query.Columns, Arrow: query.Arrow},
		Name: saved.Handle.Snapshot.Name, Taken: saved.Taken, Bytes: saved.Bytes,
	}
	for _, pieces := range saved.Splits {
		opened.info.Splits = append(opened.info.Splits, (&Ticket{Pieces: pieces}).shareUpTo(nil))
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
	tickets *ticketMaker
}

func (s *tableSnapshot) Info() run.SnapshotInfo { return s.info }

func (s *tableSnapshot) Origin(ctx context.Context) (origin manifest.Source, err error) {
	ticket := &s.saved.Ticket
	origin = manifest.Source{Schema: ticket.Schema, Columns: ticket.Columns, Where: ticket.Where}
	if s.bridge.backup != nil {
		origin.Backup, origin.SnapshotTime, err = s.bridge.backup.describe(ctx, ticket)
		return origin, err
	}
	origin.Consistency = string(s.request.Consistency)
	origin.SnapshotTime = ticket.Clock
	return origin, nil
}

func (s *tableSnapshot) Read(ctx context.Context, split int, columns []string, emit func(run.Batch) error) (int64, error) {
	ticket := s.tickets.ticket(s.saved.Splits[split])
	if columns != nil {
		ticket.Columns = columns
	}
	query, err := ticket.query()
	if err != nil {
		return 0, err
	}
	var expired atomic.Int64
	if s.bridge.backup != nil { // On a cluster, rows that have expired are no news.
		query.Expired = &expired
	}
	err = s.bridge.read(s.bridge.paced(ctx, "", s.request.Rates), ticket, query, func(batch recordreader.Batch) error {
		return emit(run.Batch{Rows: batch.Rows, Done: ticket.shareUpTo(batch.Last), EmptyValues: batch.EmptyValues})
	})
	return expired.Load(), err
}

// IsGone reports whether a node has let go of the snapshot. One that does not answer may still have it.
func (s *tableSnapshot) IsGone(ctx context.Context) bool {
	handle := s.saved.Handle
	lost := onEach(handle.Nodes, func(node string) error {
		_, err := s.bridge.sidecars.List(ctx, node, handle.Snapshot)
		if sidecar.IsNotFound(err) && s.saved.Ticket.Fingerprints[node] != "" {
			return err
		}
		return nil
	})
	return len(lost) > 0
}

func (s *tableSnapshot) KeepAlive(ctx context.Context) (stop func()) {
	return s.bridge.keep(ctx, s.saved.Handle)
}

package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
	"cassbridge/solrout"
)

// feedPlan is what a feed leaves for its other parts, or for the run that resumes it.
type feedPlan struct {
	storedPlan
	Baseline solrout.Baseline `json:"baseline"`
}

func (f *feed) settings() string {
	mapping, _ := json.Marshal(f.Solr.Mapping) // It is plain data.
	return fmt.Sprintf("%d parts, columns %v, where %q, at %s, routed by %q, versions in %q, pruning %t, mapping %s",
		f.Part.Count, f.request.Columns, f.request.Where, f.request.Consistency, f.Solr.RouteBy, f.Solr.VersionField, f.Prune, mapping)
}

var errFeedEnded = errors.New("the feed has ended")

// agree takes up the plan that counts. For a named job that has ended, it returns the result instead.
func (f *feed) agree(ctx context.Context, s *survey, isPart bool) (ended *FeedResult, err error) {
	if text, err := f.state.ReadPlan(); err == nil && !isPart {
		if err := f.dropUnlessResumed(ctx, text); err != nil {
			return nil, err
		}
	} else if !isPart {
		f.state.Patience = 0 // Nobody else is planning, whatever a run that was killed has left.
	}
	var own *Job
	defer func() {
		if own != nil && own.Handle.Snapshot != f.plan.Handle.Snapshot {
			f.ReleaseOrWarn(ctx, own.Handle)
		}
	}()
	text, err := f.state.Agree(ctx, func() ([]byte, error) {
		baseline, err := f.solr.TakeBaseline(ctx)
		if err == nil {
			own, err = f.Bridge.plan(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(feedPlan{own.storedPlan(f.settings()), baseline})
	}, func() error {
		if text, err := filesystem.ReadFile(f.state.system, f.state.ended); err == nil && json.Unmarshal(text, &ended) == nil {
			return errFeedEnded
		}
		return nil
	})
	if errors.Is(err, errFeedEnded) {
		return ended, nil
	} else if err != nil {
		return nil, err
	}
	if f.plan, err = parseFeedPlan(text, f.settings()); err != nil {
		return nil, fmt.Errorf("the unfinished feed %s: %w", f.state.URL(), err)
	}
	return nil, f.adoptSchema()
}

func parseFeedPlan(text []byte, settings string) (plan feedPlan, err error) {
	if _, err = parseStoredPlan(text, settings); err == nil {
		err = json.Unmarshal(text, &plan)
	}
	return plan, err
}

// adoptSchema goes by the snapshot's, since the table may have been altered since.
func (f *feed) adoptSchema() error {
	query, err := f.plan.Ticket.narrow(f.plan.Splits[0]).query()
	if err != nil {
		return err
	}
	chosen, err := query.Table.Select(f.request.Columns)
	if err == nil {
		f.layout, err = f.solr.NewLayout(query.Table, chosen)
	}
	if err == nil {
		f.plan.Ticket.Columns = cql.ColumnNames(f.layout.Columns())
	}
	return err
}

func (f *feed) dropUnlessResumed(ctx context.Context, text []byte) error {
	var old feedPlan
	if err := json.Unmarshal(text, &old); err != nil || old.Handle.validate() != nil {
		return fmt.Errorf("the unfinished feed %s has no plan that can be read; delete it", f.state.URL())
	} else if f.FeedOptions.Resume && !f.isGone(ctx, old.storedPlan) {
		return nil
	} else if f.FeedOptions.Resume {
		f.log.Warn("the snapshot of the unfinished feed is gone, so the feed begins anew", "job", old.Handle.Snapshot.Name)
	}
	f.ReleaseOrWarn(ctx, old.Handle)
	return f.state.Remove()
}

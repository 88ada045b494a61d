package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cassbridge/cql"
	"cassbridge/internal/panics"
	"cassbridge/recordreader"
	"cassbridge/sidecar"
	"cassbridge/splits"
)

const (
	// shunTime is how long after a failure a node is read only for want of another.
	shunTime = 5 * time.Minute
	// stallAttempts is how often replicas that do not answer are tried at one place.
	stallAttempts = 3
)

// Read calls emit with each batch of a split's rows.
func (b *Bridge) Read(ctx context.Context, ticket *Ticket, emit func(recordreader.Batch) error) error {
	query, err := ticket.query()
	if err != nil {
		return invalid(err)
	}
	return b.read(ctx, ticket, query, emit)
}

// read takes the query that checking the ticket gave. When a replica fails, it
// goes on after the last batch with as many others. It gives up once it has
// nothing new to try at that place, so damage at different places on every
// replica is still no error.
func (b *Bridge) read(ctx context.Context, ticket *Ticket, query recordreader.Query, emit func(recordreader.Batch) error) error {
	if b.backup != nil {
		return b.backup.read(ctx, ticket, query, emit)
	} else if ticket.Fingerprints[backupNode] != "" {
		return errors.New("the job was planned on a backup, and this bridge reads a cluster")
	}
	failedAt := b.recentFailures()
	tried, failed := map[string]int{}, failures{}
	recovered := func() {
		for node, cause := range failed {
			b.log.Warn("a replica failed, and the read went on", "job", ticket.Snapshot, "node", node, "error", cause)
		}
		clear(tried)
		clear(failed)
	}
	for ranges := ticket.chooseReplicas(failedAt); ; {
		nodes := slices.Sorted(maps.Keys(ranges))
		err := b.readFrom(ctx, ticket, query, nodes, ranges, func(batch recordreader.Batch) error {
			if batch.Last != nil {
				query.After, query.Limit = batch.Last.Clone(), max(query.Limit-batch.Rows.NumRows(), 0)
			}
			recovered()
			return emit(batch)
		})
		if err == nil {
			recovered()
		}
		fault, ok := errors.AsType[*recordreader.ReplicaError](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		node, attempts := nodes[fault.Replica], stallAttempts
		if errors.Is(err, sidecar.ErrNoAnswer) {
			attempts = 1
		}
		tried[fmt.Sprint(ranges)] += attempts
		failedAt[node] = b.noteFailure(node)
		if ranges = ticket.chooseReplicas(failedAt); tried[fmt.Sprint(ranges)] < stallAttempts {
			failed[node] = err.Error()
		} else if delete(failed, node); len(failed) > 0 {
			return fmt.Errorf("%w; and before that, %s", err, failed)
		} else {
			return err
		}
	}
}

func (b *Bridge) recentFailures() map[string]time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > shunTime })
	return maps.Clone(b.failedAt)
}

func (b *Bridge) noteFailure(node string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replicaFailures.Add(1)
	b.failedAt[node] = time.Now()
	return b.failedAt[node]
}

// chooseReplicas gives each node its ranges.
func (t *Ticket) chooseReplicas(failedAt map[string]time.Time) map[string][]cql.Range {
	ranges := map[string][]cql.Range{}
	for _, piece := range t.Pieces {
		for _, node := range t.replicasOf(piece, failedAt) {
			ranges[node] = cql.AppendRange(ranges[node], piece.Range)
		}
	}
	return ranges
}

// replicasOf takes as many of each datacenter as were planned: those that have not failed, or else did so longest ago.
func (t *Ticket) replicasOf(piece splits.Piece, failedAt map[string]time.Time) (chosen []string) {
	wanted := map[string]int{}
	for _, node := range piece.Replicas {
		wanted[t.Datacenters[node]]++
	}
	candidates := slices.Concat(piece.Replicas, piece.Spares)
	slices.SortStableFunc(candidates, func(a, b string) int { return failedAt[a].Compare(failedAt[b]) })
	for _, node := range candidates {
		if datacenter := t.Datacenters[node]; wanted[datacenter] > 0 && !slices.Contains(chosen, node) {
			chosen = append(chosen, node)
			wanted[datacenter]--
		}
	}
	return chosen
}

func (b *Bridge) readFrom(ctx context.Context, ticket *Ticket, query recordreader.Query, nodes []string, ranges map[string][]cql.Range,
	emit func(recordreader.Batch) error,
) error {
	replicas := make([]recordreader.Replica, len(nodes))
	group, opening := errgroup.WithContext(ctx)
	for i, node := range nodes {
		if replicas[i].Ranges = query.Remaining(ranges[node]); len(replicas[i].Ranges) == 0 {
			continue
		}
		group.Go(func() (err error) {
			defer panics.Recover(&err)
			if replicas[i].SSTables, err = b.sstables(opening, ticket, node); err != nil {
				return &recordreader.ReplicaError{Replica: i, Err: err}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return recordreader.Read(ctx, query, replicas, emit)
}

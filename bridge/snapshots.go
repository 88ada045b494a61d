package bridge

import (
	"context"
	"errors"
	"slices"
	"sync"

	"cassbridge/internal/panics"
	"cassbridge/sidecar"
	"cassbridge/snapshot"
)

type snapshotResult struct {
	node    string
	asked   bool
	replica *snapshot.Replica
	err     error
}

// takeSnapshots asks all nodes at once, and notes in the job's handle those that may have one.
// The inherited nodes have it already, and must not take a newer one if it is gone.
func (b *Bridge) takeSnapshots(ctx context.Context, job *Job, nodes, inherited []string) []snapshotResult {
	results := make([]snapshotResult, len(nodes))
	var group sync.WaitGroup
	for i, node := range nodes {
		group.Go(func() {
			result := &results[i]
			defer panics.Recover(&result.err)
			// A snapshot may take minutes, so a sidecar that hangs is found out first.
			result.node = node
			greeting, err := b.sidecars.Health(ctx, node)
			if err != nil {
				result.err = err
				return
			}
			if !slices.Contains(inherited, node) {
				result.err = b.createSnapshot(ctx, node, greeting, job.Handle.Snapshot)
				result.asked = !sidecar.IsRefused(result.err)
			}
			if result.err == nil {
				result.replica, result.err = b.replica(ctx, replicaKey{job.Handle.Snapshot, node}, job.Table().Schema.ID)
			}
			if result.err == nil {
				result.err = result.replica.Check()
			}
		})
	}
	group.Wait()
	for _, result := range results {
		if result.asked {
			job.Handle.Nodes = append(job.Handle.Nodes, result.node)
		}
	}
	return results
}

// createSnapshot takes a snapshot that holds every write which the node has acknowledged.
func (b *Bridge) createSnapshot(ctx context.Context, node string, greeting sidecar.Greeting, name sidecar.Snapshot) error {
	if greeting.Ours {
		return b.sidecars.Create(ctx, node, name)
	}
	return b.createThroughApache(ctx, node, name)
}

// Release clears a job's snapshot on every node, even if ctx has ended. It may be repeated.
func (b *Bridge) Release(ctx context.Context, handle Handle) error {
	failures := make([]error, len(handle.Nodes))
	var group sync.WaitGroup
	for i, node := range handle.Nodes {
		b.replicas.forget(replicaKey{handle.Snapshot, node})
		group.Go(func() {
			defer panics.Recover(&failures[i])
			failures[i] = b.sidecars.Clear(context.WithoutCancel(ctx), node, handle.Snapshot)
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// ReleaseOrWarn is for a job whose outcome a failed release does not change.
func (b *Bridge) ReleaseOrWarn(ctx context.Context, handle Handle) {
	if err := b.Release(ctx, handle); err != nil {
		b.log.Warn("a snapshot stays until its lease runs out", "job", handle.Snapshot.Name, "error", err)
	}
}

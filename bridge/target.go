package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/sidecar"
)

// maxClockSkew is well past the second to which an HTTP date is rounded.
const maxClockSkew = 5 * time.Second

// target is the table of a load, as the cluster has it at one moment.
type target struct {
	*survey
	storage cql.Storage
	placed  []cluster.Ownership
	// replicas are the addresses of the nodes that hold any of it.
	replicas []string
	// clockAhead is how far the job's clock is ahead of ours.
	clockAhead time.Duration
}

func surveyTarget(ctx context.Context, conn *cluster.Conn, request Request) (t *target, err error) {
	t = &target{}
	if t.survey, err = surveyOn(ctx, conn, request); err != nil {
		return nil, err
	}
	t.clockAhead, t.placed = time.Until(t.clock), t.ring.Place(t.replication)
	t.replicas = wantedNodes(t.placed, []cluster.Quota{{}})
	t.storage, err = conn.Storage(ctx, t.table)
	return t, err
}

// failures has, by address, why a node does not count.
type failures map[string]string

func (f failures) String() string {
	const most = 10
	var parts []string
	for _, node := range slices.Sorted(maps.Keys(f)) {
		if len(parts) < most {
			node += " (" + f[node] + ")"
		}
		parts = append(parts, node)
	}
	return strings.Join(parts, ", ")
}

// onEach runs work for all nodes at once.
func onEach(nodes []string, work func(node string) error) failures {
	failed := failures{}
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, node := range nodes {
		group.Go(func() {
			if err := work(node); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed[node] = err.Error()
			}
		})
	}
	group.Wait()
	return failed
}

// checkLevel fails if the nodes that are left cannot meet the consistency level.
func (t *target) checkLevel(failed failures) error {
	if t.request.everyReplica && len(failed) > 0 {
		return fmt.Errorf("cannot load every replica of %s, without %s; allow-missed=true settles for %s", t.table, failed, t.request.Consistency)
	}
	err := cluster.CheckQuotas(t.placed, t.quotas, func(node *cluster.Node) bool { return failed[node.Address] == "" })
	if err != nil && len(failed) > 0 {
		err = fmt.Errorf("%w, without %s", err, failed)
	}
	if err != nil {
		return fmt.Errorf("cannot load %s at %s: %w", t.table, t.request.Consistency, err)
	}
	return nil
}

// poll asks every replica's sidecar, and returns those that are down. It fails
// if ranges are changing hands: the node that gains one would miss the rows.
func (b *Bridge) poll(ctx context.Context, t *target, compareClocks bool) (down failures, refusal error) {
	var mu sync.Mutex
	down = onEach(t.replicas, func(node string) error {
		view, err := b.sidecars.View(ctx, node, t.table.Schema.Keyspace)
		mu.Lock()
		defer mu.Unlock()
		if compareClocks && view.ClockAhead != nil && (t.clockAhead-*view.ClockAhead).Abs() > maxClockSkew && refusal == nil {
			refusal = fmt.Errorf("the clock of %s differs by %s from that of the node which gives the write time; set the nodes' clocks right",
				node, (t.clockAhead - *view.ClockAhead).Abs().Round(time.Second))
		}
		for _, replica := range view.Replicas {
			if !strings.EqualFold(replica.State, sidecar.Normal) {
				refusal = fmt.Errorf("the node %s is %s, and an import would not follow the ranges that change hands; wait until the ring is stable",
					replica.Address, strings.ToLower(replica.State))
			}
		}
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return down, refusal
}

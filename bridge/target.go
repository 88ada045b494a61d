package bridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/internal/panics"
	"cassbridge/internal/throttle"
)

// schemaPatience is how long a load waits for the replicas to agree on its table, and schemaPollInterval how often it looks.
// A node that has missed a change may not ask for it until its next round, a minute later.
const schemaPatience, schemaPollInterval = 2 * time.Minute, 250 * time.Millisecond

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

// surveyTarget waits until the replicas that are up define the table alike. A node that lags would refuse the files, or misread them.
func surveyTarget(ctx context.Context, conn *cluster.Conn, request Request) (*target, error) {
	deadline := time.Now().Add(schemaPatience)
	for {
		t, err := surveyTargetOnce(ctx, conn, request)
		if err != nil {
			return nil, err
		}
		dissenters, err := conn.SchemaDissenters(ctx, t.table, t.replication, t.replicaNodes())
		if err != nil {
			return nil, err
		}
		if len(dissenters) == 0 {
			return t, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("there is no schema agreement on %s after %s: it is defined differently on %s; see `nodetool describecluster`",
				t.table, schemaPatience, strings.Join(dissenters, ", "))
		}
		if err := throttle.Sleep(ctx, schemaPollInterval); err != nil {
			return nil, err
		}
	}
}

func (t *target) replicaNodes() []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(t.ring.Nodes), func(node *cluster.Node) bool { return !slices.Contains(t.replicas, node.Address) })
}

func surveyTargetOnce(ctx context.Context, conn *cluster.Conn, request Request) (t *target, err error) {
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
			if err := panics.Catch(func() error { return work(node) }); err != nil {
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

// poll asks every replica's sidecar, and returns those that are down. It fails if a replica's view rules the load out.
func (b *Bridge) poll(ctx context.Context, t *target, compareClocks bool) (down failures, refusal error) {
	var mu sync.Mutex
	down = onEach(t.replicas, func(node string) error {
		view, err := b.sidecars.View(ctx, node, t.table.Schema.Keyspace)
		if err != nil {
			return err
		}
		if compareClocks && view.ClockAhead == nil {
			view.ClockAhead = b.clockAheadOverCQL(ctx, node)
		}
		objection := cmp.Or(t.checkStable(view), t.checkSameRing(node, view))
		if objection == nil && compareClocks {
			objection = t.checkClock(node, view)
		}
		mu.Lock()
		defer mu.Unlock()
		refusal = cmp.Or(refusal, objection)
		return nil
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return down, refusal
}

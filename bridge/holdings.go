package bridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cassbridge/sidecar"
)

// Holding is what one job keeps on one node.
type Holding struct {
	Node string `json:"node"`
	sidecar.Holding
}

// Holdings lists what the bridge's role keeps on each node, which for a superuser is everything. Missed has why a node could not be asked.
func (b *Bridge) Holdings(ctx context.Context) (holdings []Holding, missed map[string]string, err error) {
	nodes, err := b.nodes(ctx)
	var mu sync.Mutex
	holdings = []Holding{}
	missed = onEach(nodes, func(node string) error {
		inventory, err := b.sidecars.Inventory(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		for _, held := range inventory.Jobs {
			holdings = append(holdings, Holding{node, held})
		}
		return err
	})
	if len(nodes) > 0 && len(missed) == len(nodes) {
		err = fmt.Errorf("no sidecar lists its jobs: %s", failures(missed))
	}
	slices.SortFunc(holdings, func(a, b Holding) int { return cmp.Or(strings.Compare(a.Job, b.Job), strings.Compare(a.Node, b.Node)) })
	return holdings, missed, err
}

// ReleaseJobs frees what the named jobs keep, and returns that. A job that still runs then fails.
func (b *Bridge) ReleaseJobs(ctx context.Context, jobs []string) (freed []Holding, missed map[string]string, err error) {
	holdings, missed, err := b.Holdings(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, job := range jobs {
		if !slices.ContainsFunc(holdings, func(h Holding) bool { return h.Job == job }) {
			return nil, nil, fmt.Errorf("no sidecar that answers holds %.200q for this role; `cassbridge jobs` lists what they do", job)
		}
	}
	for _, h := range slices.DeleteFunc(holdings, func(h Holding) bool { return !slices.Contains(jobs, h.Job) }) {
		failed := onEach([]string{h.Node}, func(node string) error {
			if h.Kind == sidecar.HeldUpload {
				return b.sidecars.RemoveUpload(ctx, node, h.Job)
			}
			return b.sidecars.Clear(ctx, node, sidecar.Snapshot{Keyspace: h.Keyspace, Table: h.Table, Name: h.Job})
		})
		if maps.Copy(missed, failed); len(failed) == 0 {
			freed = append(freed, h)
		}
	}
	return freed, missed, nil
}

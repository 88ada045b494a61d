package bridge

import (
	"context"
	"maps"
	"slices"

	"cassbridge/recordwriter"
	"cassbridge/sidecar"
)

// deliver sends an SSTable to each of its nodes. One that fails is missed, and the load goes on while the level allows.
func (l *load) deliver(ctx context.Context, table recordwriter.SSTable) error {
	var components []sidecar.Component
	for _, name := range slices.Sorted(maps.Keys(table.Files)) {
		component, err := sidecar.NewComponent(name, table.Files[name])
		if err != nil {
			return err
		}
		components = append(components, component)
	}
	failed := onEach(l.route(table.Nodes, len(components)), func(node string) (err error) {
		for i := 0; i < len(components) && err == nil; i++ {
			err = l.sidecars.Upload(ctx, node, l.upload, components[i])
		}
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if len(failed) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(l.down, failed)
	maps.Copy(l.missed, failed)
	return l.target.checkLevel(l.down)
}

// route counts an SSTable, and returns those of its nodes that are up.
func (l *load) route(nodes []string, files int) (up []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.summary.SSTables++
	for _, node := range nodes {
		if reason := l.down[node]; reason != "" {
			l.missed[node] = reason
		} else {
			up, l.files[node] = append(up, node), l.files[node]+files
		}
	}
	return up
}

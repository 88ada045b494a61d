package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cassbridge/cluster"
	"cassbridge/internal/panics"
	"cassbridge/sidecar"
)

// membersLife is how long a node that has left the ring may still be contacted.
const membersLife = time.Minute

// members are the nodes of the bridge's own ring, and the only ones that it contacts: tickets and receipts may name anything.
type members struct {
	// known is nil at first.
	known atomic.Pointer[roster]

	refreshing sync.Mutex
	triedAt    time.Time
	triedErr   error
}

type roster struct {
	datacenters map[string]string
	at          time.Time
}

func (m *members) note(ring *cluster.Ring) {
	r := &roster{map[string]string{}, time.Now()}
	for _, node := range ring.Nodes {
		r.datacenters[node.Address] = node.Datacenter
	}
	m.known.Store(r)
}

func (m *members) datacenterOf(node string) (datacenter string, isMember bool) {
	if r := m.known.Load(); r != nil {
		datacenter, isMember = r.datacenters[node]
	}
	return datacenter, isMember
}

// nodes lists the addresses of the whole ring.
func (b *Bridge) nodes(ctx context.Context) (addresses []string, err error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ring, err := conn.Ring(ctx)
	if err != nil {
		return nil, err
	}
	b.members.note(ring)
	for _, node := range ring.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses, nil
}

func (b *Bridge) trust(ctx context.Context, node string) error {
	m, asked := &b.members, time.Now()
	if _, isMember := m.datacenterOf(node); isMember {
		if r := m.known.Load(); time.Since(r.at) > membersLife && m.known.CompareAndSwap(r, &roster{r.datacenters, asked}) {
			go func() {
				defer panics.Log(b.log)
				_, _ = b.nodes(context.WithoutCancel(ctx)) // Reads go on by the old list while the hosts are down.
			}()
		}
		return nil
	}
	m.refreshing.Lock()
	defer m.refreshing.Unlock()
	if m.triedAt.Before(asked) {
		m.triedAt = time.Now()
		_, m.triedErr = b.nodes(context.WithoutCancel(ctx))
	}
	if _, isMember := m.datacenterOf(node); isMember {
		return nil
	} else if m.triedErr != nil {
		return m.triedErr
	}
	return fmt.Errorf("%w: it is no node of this cluster", sidecar.ErrUntrusted)
}

// onlyMembers goes by what the bridge knows already.
func (b *Bridge) onlyMembers(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		_, isMember := b.members.datacenterOf(node)
		return !isMember
	})
}

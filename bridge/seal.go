package bridge

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/google/uuid"

	"cassbridge/cluster"
	"cassbridge/sidecar"
)

// Bridges share no secret and keep no jobs, yet a caller must not use another's job, nor edit a ticket to see dropped
// columns or expired values. So on a cluster with logins, a job's name ends in a hash of its owner and of those facts:
//
//	cassbridge-DATE-TIME-RANDOM-hash(role, table, schema and ring, clock, what comes before)
//
// Anyone can hash, but other facts give another name, and a snapshot has a name only if a bridge chose it.
// A load's id is a UUID, whose second half is such a hash of its role, its table and the first half.

func errNotYours(job string) error {
	return fmt.Errorf("%w: %s is another role's job, or what was sent of it has been changed", cluster.ErrDenied, job)
}

func snapshotSeal(role string, h Handle, start string) string {
	return fmt.Sprintf("-%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d %q", role, h.Snapshot.Keyspace, h.Snapshot.Table, h.Source, h.Clock.Unix(), start)))
}

func newHandle(ctx context.Context, s *survey) Handle {
	h := Handle{Nodes: []string{}, Clock: s.clock, Source: s.digest(), Snapshot: sidecar.Snapshot{
		Keyspace: s.table.Schema.Keyspace, Table: s.table.Schema.Name,
		Name: sidecar.JobPrefix + s.clock.Format("20060102-150405-") + strings.ToLower(rand.Text()[:10]),
	}}
	if role := clientOf(ctx).role; role != "" {
		h.Snapshot.Name += snapshotSeal(role, h, h.Snapshot.Name)
	}
	return h
}

func (h Handle) checkOwner(ctx context.Context) error {
	c, name := clientOf(ctx), h.Snapshot.Name
	start := name[:max(strings.LastIndexByte(name, '-'), 0)]
	if c.job = name; c.role != "" && name != start+snapshotSeal(c.role, h, start) {
		return errNotYours(name)
	}
	return nil
}

// checkShared lets a plan bring a snapshot to more nodes only if it exists. A caller could otherwise seal any clock itself.
func (b *Bridge) checkShared(ctx context.Context, h Handle) error {
	if err := h.checkOwner(ctx); err != nil || clientOf(ctx).role == "" {
		return err
	}
	if failed := onEach(h.Nodes, func(node string) error {
		_, err := b.sidecars.List(ctx, node, h.Snapshot)
		return err
	}); !slices.ContainsFunc(h.Nodes, func(node string) bool { return failed[node] == "" }) {
		return fmt.Errorf("no node has the snapshot %s: %s", h.Snapshot.Name, failed)
	}
	return nil
}

type placementKey struct{ keyspace, layout string }

// checkTicket also keeps a caller from rows that a node still has and no longer owns, which may since have been deleted.
func (b *Bridge) checkTicket(ctx context.Context, t *Ticket) error {
	h := t.handle()
	if err := h.checkOwner(ctx); err != nil || clientOf(ctx).role == "" {
		return err
	}
	placed, err := b.placements.get(placementKey{t.Schema.Keyspace, t.Layout}, func() ([]cluster.Ownership, error) {
		s, err := b.survey(ctx, Request{Table: exactName(t.Schema), Consistency: cluster.One})
		if err != nil || s.layout() != t.Layout { // A job outlives a change of the ring, after which nothing tells who owned what.
			return nil, err
		}
		return s.ring.Place(s.replication), nil
	})
	for _, piece := range t.Pieces {
		first := sort.Search(len(placed), func(i int) bool { return placed[i].Range.End > piece.Start })
		for i := first; i < len(placed) && placed[i].Range.Start < piece.End; i++ {
			for _, address := range slices.Concat(piece.Replicas, piece.Spares) {
				if !slices.ContainsFunc(placed[i].Replicas, func(node *cluster.Node) bool { return node.Address == address }) {
					return fmt.Errorf("%w: the ticket reads %s from %s, which does not own it", cluster.ErrDenied, piece.Range, address)
				}
			}
		}
	}
	return err
}

func sealedLoadID(id uuid.UUID, role, table string) string {
	if role != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x", role, table, id[:8]))
		copy(id[8:], sum[:])
	}
	return id.String()
}

func (j writeJob) checkOwner(ctx context.Context, table string) error {
	id, err := uuid.Parse(j.Job)
	if err != nil {
		return invalid(fmt.Errorf("%.100q is no job", j.Job))
	}
	c := clientOf(ctx)
	if c.job = j.Job; j.Job != sealedLoadID(id, c.role, table) {
		return errNotYours(j.Job)
	}
	return nil
}

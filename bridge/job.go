package bridge

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/sidecar"
	"cassbridge/snapshot"
	"cassbridge/splits"
)

// Job is a planned read. Its snapshot lasts until Release, or until no one has
// read it for the sidecars' lease.
type Job struct {
	Handle Handle
	Splits []splits.Split

	survey       *survey
	fingerprints map[string]string
}

// Handle is what it takes to release a job.
type Handle struct {
	Snapshot sidecar.Snapshot `json:"snapshot"`
	// Nodes were asked to take the snapshot.
	Nodes []string `json:"nodes"`
	// Clock decides the TTLs of every read of the snapshot.
	Clock time.Time `json:"clock"`
	// Source stands for the schema and the ring that it was taken with.
	Source string `json:"source"`
}

// Table is the table that the job reads.
func (j *Job) Table() *cql.Table { return j.survey.table }

// Bytes estimates the size of one replica of the table.
func (j *Job) Bytes() (bytes int64) {
	for _, split := range j.Splits {
		bytes += split.Bytes
	}
	return bytes
}

// Plan takes a snapshot and divides it into splits. If it fails, it leaves no snapshot.
func (b *Bridge) Plan(ctx context.Context, request Request) (*Job, error) {
	s, err := b.survey(ctx, request)
	if err != nil {
		return nil, err
	}
	return b.plan(ctx, s)
}

func (b *Bridge) plan(ctx context.Context, s *survey) (_ *Job, err error) {
	if err := authorize(ctx, cluster.Read, s.table.Schema.Keyspace, s.table.Schema.Name); err != nil {
		return nil, err
	}
	job := &Job{Handle: newHandle(ctx, s), survey: s, fingerprints: map[string]string{}}
	var inherited []string
	if shared := s.request.Shared; shared != nil {
		if shared.Source != job.Handle.Source {
			return nil, fmt.Errorf("the snapshot %s is not of %s, or the schema or the ring has changed since it was taken", shared.Snapshot.Name, s.table)
		}
		job.Handle.Snapshot.Name, job.Handle.Clock, job.Handle.Nodes = shared.Snapshot.Name, shared.Clock, shared.Nodes
		if err := b.checkShared(ctx, job.Handle); err != nil {
			return nil, err
		}
		s.clock, inherited, job.Handle.Nodes = shared.Clock, shared.Nodes, []string{}
	}
	clientOf(ctx).job = job.Handle.Snapshot.Name
	defer func() {
		if err != nil {
			b.ReleaseOrWarn(ctx, job.Handle)
		}
		job.Handle.Nodes = append(job.Handle.Nodes, inherited...)
	}()
	ring := s.ring.Place(s.replication)
	var results []snapshotResult
	if s.backup != nil {
		results = []snapshotResult{{node: backupNode, replica: &snapshot.Replica{Bytes: s.backup.Bytes, Fingerprint: s.backup.Fingerprint}}}
	} else if results = b.takeSnapshots(ctx, job, wantedNodes(cluster.Within(ring, s.ranges), s.quotas), inherited); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	sizes := map[string]int64{}
	var failures []string
	for _, result := range results {
		if sidecar.IsRefused(result.err) && !slices.ContainsFunc(results, func(r snapshotResult) bool { return r.err == nil }) {
			return nil, result.err
		} else if result.err != nil {
			failures = append(failures, result.err.Error())
		} else {
			sizes[result.node], job.fingerprints[result.node] = result.replica.Bytes, result.replica.Fingerprint
		}
	}
	job.Splits, err = splits.Plan(splits.Input{
		Ring: ring, Ranges: s.ranges, Quotas: s.quotas, Sizes: sizes, LocalDatacenter: s.datacenter,
		TargetBytes: s.request.SplitBytes, Cores: cmp.Or(s.request.cores, runtime.GOMAXPROCS(0)),
	})
	if err != nil && len(failures) > 0 {
		err = fmt.Errorf("%w (%s)", err, strings.Join(failures[:min(len(failures), 5)], "; "))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s at %s: %w", s.table, s.request.Consistency, err)
	}
	if len(s.request.Splits) > 0 {
		job.Splits = splits.Recut(job.Splits, s.request.Splits)
	}
	for _, failure := range failures {
		b.log.Warn("reading without a replica", "job", job.Handle.Snapshot.Name, "error", failure)
	}
	for i := 0; s.backup != nil && i < len(job.Splits); i++ {
		job.Splits[i].Hosts = []string{}
	}
	return job, b.confirm(ctx, s)
}

func wantedNodes(ring []cluster.Ownership, quotas []cluster.Quota) (addresses []string) {
	seen := map[*cluster.Node]bool{}
	for _, owned := range ring {
		for _, node := range owned.Replicas {
			if !seen[node] && splits.Wanted(quotas, node) {
				seen[node], addresses = true, append(addresses, node.Address)
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}

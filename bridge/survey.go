package bridge

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/cluster"
	"cassbridge/cql"
)

// survey is what CQL tells of a job's table, before any file is touched.
type survey struct {
	request Request
	table   *cql.Table
	columns []*cql.Column
	clock   time.Time

	ring        *cluster.Ring
	replication cluster.Replication
	datacenter  string
	quotas      []cluster.Quota
}

func (b *Bridge) survey(ctx context.Context, request Request) (*survey, error) {
	conn, err := cluster.Connect(ctx, b.hosts)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return surveyOn(ctx, conn, request)
}

func surveyOn(ctx context.Context, conn *cluster.Conn, request Request) (s *survey, err error) {
	s = &survey{request: request}
	if s.table, err = conn.Table(ctx, request.Table); err != nil {
		return nil, err
	}
	if s.columns, err = s.table.Select(request.Columns); err != nil {
		return nil, err
	}
	if s.replication, err = conn.Replication(ctx, s.table.Schema.Keyspace); err != nil {
		return nil, err
	}
	if s.ring, err = conn.Ring(ctx); err != nil {
		return nil, err
	}
	s.datacenter = cmp.Or(request.Datacenter, s.ring.LocalDatacenter)
	var datacenters []string
	for _, node := range s.ring.Nodes {
		datacenters = append(datacenters, node.Datacenter)
	}
	if slices.Sort(datacenters); !slices.Contains(datacenters, s.datacenter) {
		return nil, fmt.Errorf("%w datacenter %.200q; the cluster has %q", cql.ErrNotFound, s.datacenter, slices.Compact(datacenters))
	}
	if s.quotas, err = request.Consistency.Quotas(s.replication, s.datacenter); err != nil {
		return nil, err
	}
	s.clock, err = conn.Clock(ctx)
	return s, err
}

func (s *survey) arrowSchema() *arrow.Schema { return s.request.Arrow.Schema(s.columns) }

// confirm surveys again. Files are only read rightly by the schema and the ring
// that held when their snapshot was taken.
func (b *Bridge) confirm(ctx context.Context, before *survey) error {
	request := before.request
	request.Datacenter = before.datacenter
	after, err := b.survey(ctx, request)
	switch {
	case err != nil:
		return err
	case !reflect.DeepEqual(before.table.Schema, after.table.Schema):
		return fmt.Errorf("the schema of %s changed while its snapshot was taken; run the job again", before.table)
	case !reflect.DeepEqual(before.replication, after.replication) || !reflect.DeepEqual(before.ring.Nodes, after.ring.Nodes):
		return fmt.Errorf("the ring or the replication of %s changed while its snapshot was taken; run the job again", before.table)
	}
	return nil
}

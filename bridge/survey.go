package bridge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/snapshot"
)

// survey is what CQL tells of a job's table, before any file is touched.
type survey struct {
	request Request
	table   *cql.Table
	columns []*cql.Column
	// ranges are the tokens that can hold the job's rows. Empty means all.
	ranges []cql.Range
	clock  time.Time
	// readAt is when the clock was read, by our own.
	readAt time.Time

	ring        *cluster.Ring
	replication cluster.Replication
	datacenter  string
	quotas      []cluster.Quota
	// backup is set if the table is read from one. The ring then has one node, which stands for it.
	backup *snapshot.BackupTable
}

func (b *Bridge) survey(ctx context.Context, request Request) (*survey, error) {
	return b.surveyBy(ctx, request, surveyOn)
}

func (b *Bridge) surveyBy(ctx context.Context, request Request, ask func(context.Context, *cluster.Conn, Request) (*survey, error)) (*survey, error) {
	if b.backup != nil {
		return b.backup.survey(ctx, request)
	}
	conn, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	s, err := ask(ctx, conn, request)
	if err == nil && s.ring != nil {
		b.members.note(s.ring)
	}
	return s, err
}

func surveyOn(ctx context.Context, conn *cluster.Conn, request Request) (s *survey, err error) {
	s = &survey{request: request}
	if s.table, err = conn.Table(ctx, request.Table); err != nil {
		return nil, err
	}
	if s.replication, err = conn.Replication(ctx, s.table.Schema.Keyspace); err != nil {
		return nil, err
	}
	if s.ring, err = conn.Ring(ctx); err != nil {
		return nil, err
	}
	s.table.Partitioner = s.ring.Partitioner
	if err := s.chooseRows(); err != nil {
		return nil, err
	}
	s.datacenter = cmp.Or(request.Datacenter, s.ring.LocalDatacenter)
	var datacenters []string
	for _, node := range s.ring.Nodes {
		datacenters = append(datacenters, node.Datacenter)
	}
	if slices.Sort(datacenters); !slices.Contains(datacenters, s.datacenter) {
		return nil, fmt.Errorf("%w datacenter %.200q; the cluster has %q", cql.ErrNotFound, s.datacenter, slices.Compact(datacenters))
	} else if err := request.Rates.check(slices.Compact(datacenters)); err != nil {
		return nil, err
	}
	if s.quotas, err = request.Consistency.Quotas(s.replication, s.datacenter); err != nil {
		return nil, err
	}
	s.readAt = time.Now()
	s.clock, err = conn.Clock(ctx)
	return s, err
}

// surveyTable leaves out the ring, and so needs no consistency level that could be met.
func surveyTable(ctx context.Context, conn *cluster.Conn, request Request) (s *survey, err error) {
	s = &survey{request: request}
	if s.table, err = conn.Table(ctx, request.Table); err != nil {
		return nil, err
	}
	return s, s.chooseRows()
}

func (s *survey) chooseRows() (err error) {
	if s.columns, err = s.table.Select(s.request.Columns); err != nil {
		return err
	} else if s.request.AllTimes {
		s.columns = slices.Concat(s.columns, s.table.TimesOf(s.columns))
	} else if s.request.WriteTime && len(s.request.Columns) == 0 {
		s.columns = slices.Concat(s.columns, s.table.Times)
	}
	if err := s.request.resolveTypes(s.table, s.columns); err != nil {
		return err
	}
	if s.request.Ranges != nil && s.table.Partitioner.IsRandom() {
		return fmt.Errorf("token-range is %w under RandomPartitioner", cql.ErrUnsupported)
	}
	filter, err := cql.ParseFilter(s.request.Where, s.table, arrowconv.ParseLiteral)
	if err != nil {
		return invalid(err)
	} else if s.ranges = s.request.Ranges; filter == nil {
		return nil
	}
	if s.ranges = filter.Ranges; s.request.Ranges != nil {
		s.ranges = cql.Intersect(s.request.Ranges, filter.Ranges)
	}
	if len(s.ranges) == 0 { // Clients count on one split at least, so they get one that no row matches.
		s.ranges, s.request.Where = []cql.Range{{Start: 0, End: 1}}, fmt.Sprintf("%s IN ()", cql.Quote(s.table.Columns[0].Name))
	}
	return nil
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

// layout stands for who owns which tokens.
func (s *survey) layout() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(s.replication) // A hash takes anything.
	for _, node := range s.ring.Nodes {
		fmt.Fprintf(sum, "%q %q %q %d\n", node.Address, node.Datacenter, node.Rack, node.Tokens)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// digest stands for the schema and the layout.
func (s *survey) digest() string { return sourceDigest(s.table.Schema, s.layout()) }

func sourceDigest(schema cql.Schema, layout string) string {
	text, _ := json.Marshal(struct { // It is plain data.
		Schema cql.Schema
		Layout string
	}{schema, layout})
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cassbridge/cql"
	"cassbridge/recordwriter"
)

// writeOptions are the settings of a load through Flight, as users write them.
type writeOptions struct {
	Table       string `json:"table"`
	Consistency string `json:"consistency,omitempty"`
	Datacenter  string `json:"dc,omitempty"`
	Nulls       string `json:"nulls,omitempty"`
	TTL         string `json:"ttl,omitempty"`
	Timestamp   string `json:"timestamp,omitempty"`
	AllowMissed string `json:"allow-missed,omitempty"`
	Rates       string `json:"dc-rate,omitempty"`
	Allow       string `json:"allow,omitempty"`
}

func (o *writeOptions) fields() map[string]*string {
	return map[string]*string{
		"table": &o.Table, "consistency": &o.Consistency, "dc": &o.Datacenter, "nulls": &o.Nulls,
		"ttl": &o.TTL, "timestamp": &o.Timestamp, "allow-missed": &o.AllowMissed, "dc-rate": &o.Rates, "allow": &o.Allow,
	}
}

func (o writeOptions) parse() (LoadRequest, error) {
	request, err := LoadOptions{
		Table: o.Table, Consistency: o.Consistency, Datacenter: o.Datacenter, Nulls: o.Nulls, TTL: o.TTL, Timestamp: o.Timestamp, Rates: o.Rates,
		Allow: o.Allow,
	}.Parse()
	if err != nil {
		return request, invalid(err)
	}
	allowMissed, err := parseSwitch("allow-missed", o.AllowMissed)
	if request.target.everyReplica = !allowMissed; err != nil {
		return request, invalid(err)
	}
	return request, nil
}

// writeJob is what the uploads of one load share. Like a ticket, it works on any bridge.
type writeJob struct {
	Job     string       `json:"job"`
	Options writeOptions `json:"options"`
	Clock   time.Time    `json:"clock"`
	// Target stands for the schema and the replicas that the job began with.
	Target     string   `json:"target"`
	LateExpiry bool     `json:"late_expiry,omitempty"`
	Down       failures `json:"down,omitempty"`
}

// jobHash is a writeJob's Target. It includes the replicas' addresses, since receipts name nodes by those.
func (t *target) jobHash() string {
	return sourceDigest(t.table.Schema, fmt.Sprint(t.replicaHash(), t.hostIDs()))
}

// begin refuses what would fail later, and fixes the job's clock. It stores nothing.
func (b *Bridge) begin(ctx context.Context, given writeOptions) (writeJob, *load, error) {
	request, err := given.parse()
	if err != nil {
		return writeJob{}, nil, err
	}
	l := b.newLoad(request)
	options, err := l.prepare(ctx)
	if err != nil {
		return writeJob{}, nil, err
	} else if err := options.Check(); err != nil {
		return writeJob{}, nil, invalid(err)
	}
	t := l.target
	given.Table, given.Datacenter = t.table.String(), t.datacenter // Another bridge may be in another datacenter.
	return writeJob{Job: l.upload.ID, Options: given, Clock: t.clock, Target: t.jobHash(), LateExpiry: options.LateExpiry, Down: l.down}, l, nil
}

// join takes up a job that any bridge began.
func (b *Bridge) join(ctx context.Context, job writeJob) (l *load, options recordwriter.Options, err error) {
	request, err := job.Options.parse()
	if err != nil {
		return nil, options, err
	}
	conn, err := b.connect(ctx)
	if err != nil {
		return nil, options, err
	}
	defer conn.Close()
	l = b.newLoad(request)
	if options, err = l.resolveTarget(ctx, conn); err != nil {
		return nil, options, err
	} else if err := job.checkOwner(ctx, l.target.table.String()); err != nil {
		return nil, options, err
	} else if l.target.jobHash() != job.Target {
		return nil, options, fmt.Errorf("the schema, the replication or the ring of %s has changed since the job began", l.target.table)
	}
	maps.Copy(l.down, job.Down)
	l.upload.ID, l.target.clock = job.Job, job.Clock
	options.Clock = job.Clock
	options.LateExpiry = job.LateExpiry
	return l, options, nil
}

// columns are the table's, and those that give a TTL or a write time.
func (l *load) columns() []string {
	names := cql.ColumnNames(l.target.table.Columns)
	for _, extra := range l.request.input.Extra {
		if !slices.Contains(names, extra) {
			names = append(names, extra)
		}
	}
	return names
}

package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gocql/gocql"

	"cassbridge/cql"
)

// Storage reads a table's options, and refuses one that files cannot be added to.
func (c *Conn) Storage(ctx context.Context, table *cql.Table) (s cql.Storage, err error) {
	keyspace, name := table.Schema.Keyspace, table.Schema.Name
	if base := table.Schema.ViewOf; base != "" {
		return s, fmt.Errorf("%s cannot be loaded: it is a materialized view, whose rows come from %s", table, cql.Quote(base))
	}
	var views []string
	var view, base string
	if err := c.each(ctx, "SELECT view_name, base_table_name FROM system_schema.views WHERE keyspace_name = ?", []any{keyspace}, []any{&view, &base}, func() {
		if base == name {
			views = append(views, cql.Quote(view))
		}
	}); err != nil {
		return s, err
	} else if len(views) > 0 {
		return s, fmt.Errorf("%s cannot be loaded: an import would bypass its materialized views (%s); drop them, load, and create them again",
			table, strings.Join(views, ", "))
	}
	err = c.each(ctx, `SELECT compression, bloom_filter_fp_chance, min_index_interval, default_time_to_live, gc_grace_seconds
		FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?`, []any{keyspace, name},
		[]any{&s.Compression, &s.BloomFilterFPChance, &s.MinIndexInterval, &s.DefaultTTL, &s.GCGrace}, nil)
	if err == nil && s.MinIndexInterval == 0 {
		err = fmt.Errorf("%w table %s", cql.ErrNotFound, table)
	}
	return s, err
}

// IsEmpty is true only if every replica answers soon, and none has a row.
func (c *Conn) IsEmpty(ctx context.Context, table *cql.Table) bool {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	query := unprepared + "SELECT * FROM " + quoteName(table.Schema.Keyspace) + "." + quoteName(table.Schema.Name) + " LIMIT 1"
	rows := c.session.Query(query).WithContext(ctx).Consistency(gocql.All).PageSize(0).Iter()
	found := rows.NumRows()
	return rows.Close() == nil && found == 0
}

// TakesLateExpiry reports whether the node imports version oa, the first to hold an expiry past January 2038.
func (c *Conn) TakesLateExpiry(ctx context.Context) (bool, error) {
	var mode string
	err := c.each(ctx, "SELECT value FROM system_views.settings WHERE name = 'storage_compatibility_mode'", nil, []any{&mode}, nil)
	return mode == "UPGRADING" || mode == "NONE", err
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"cassbridge/cql"
)

// Access is what a job does to a table.
type Access string

// A Read needs SELECT, and UNMASK where a column is masked. A Write needs MODIFY.
const (
	Read  Access = "read"
	Write Access = "load"
)

// unprepared starts a statement that the driver is not to prepare, since it is run only once.
const unprepared = "/**/ "

// selectAsText starts a query of a user's table. The driver fails on a result whose types
// it cannot parse, such as vector<frozen<list<int>>, 2>, and JSON is always text.
const selectAsText = "SELECT JSON "

// quoteName always quotes, since a name may be a keyword.
func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[gocql.RequestError](err)
	return ok && refusal.Code() == code
}

// standing is what a role is, beside its permissions.
type standing struct {
	superuser bool
	// roles are itself, and all that it is granted.
	roles []string
}

// standing fails for a role that was dropped or barred after it logged in.
func (c *Conn) standing(ctx context.Context) (s standing, err error) {
	var name string
	var super, login, mayLogIn bool
	err = c.each(ctx, "LIST ROLES OF "+quoteText(c.role), nil, []any{&name, &super, &login, nil, nil}, func() {
		s.roles, s.superuser, mayLogIn = append(s.roles, name), s.superuser || super, mayLogIn || login && name == c.role
	})
	if err == nil && !mayLogIn || hasCode(err, gocql.ErrCodeInvalid) || hasCode(err, gocql.ErrCodeUnauthorized) {
		err = fmt.Errorf("the cluster at %s %w of %.100q, which may no longer log in there", c.address, ErrLoginRefused, c.role)
	}
	return s, err
}

// authorize has Cassandra decide, by running a statement that names no partition and so touches no replica.
func (c *Conn) authorize(ctx context.Context, access Access, keyspace, table string, superuser bool) error {
	columns, err := c.columns(ctx, []any{keyspace, table})
	name := cql.Quote(keyspace) + "." + cql.Quote(table)
	if err != nil {
		return err
	} else if len(columns) == 0 {
		return fmt.Errorf("%w table %s", cql.ErrNotFound, name)
	}
	var none []string
	for _, column := range columns {
		if column.Role == cql.PartitionKey {
			none = append(none, quoteName(column.Name)+" IN ()")
		}
	}
	verb, resource := "DELETE", quoteName(keyspace)+"."+quoteName(table)
	if access == Read {
		verb = selectAsText + quoteName(columns[0].Name)
	}
	// Guardrails often forbid ONE.
	err = c.session.Query(unprepared + verb + " FROM " + resource + " WHERE " + strings.Join(none, " AND ")).Consistency(gocql.LocalQuorum).ExecContext(ctx)
	if hasCode(err, gocql.ErrCodeUnauthorized) || hasCode(err, gocql.ErrCodeInvalid) {
		return fmt.Errorf("%w to %s %s: %w", ErrDenied, access, name, err)
	} else if err != nil || access == Write || superuser {
		return err
	}
	if unmasked, err := c.seesClearValues(ctx, keyspace, table, resource); err != nil || unmasked {
		return err
	}
	return fmt.Errorf("%w to read %s: it has a masked column, and %.100q has no UNMASK permission on it", ErrDenied, name, c.role)
}

// seesClearValues must list permissions: no statement fails for want of UNMASK alone.
func (c *Conn) seesClearValues(ctx context.Context, keyspace, table, resource string) (bool, error) {
	if masks, err := c.names(ctx, "SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'system_schema'"); err != nil || !slices.Contains(masks, "column_masks") {
		return err == nil, err
	}
	masked, err := c.names(ctx, "SELECT column_name FROM system_schema.column_masks WHERE keyspace_name = ? AND table_name = ?", keyspace, table)
	if err != nil || len(masked) == 0 {
		return err == nil, err
	}
	grants := c.session.Query("LIST UNMASK ON " + resource + " OF " + quoteText(c.role)).IterContext(ctx)
	granted := grants.NumRows() > 0
	if err := grants.Close(); err != nil && !strings.Contains(err.Error(), "not supported by AllowAllAuthorizer") {
		return false, err
	} else if err != nil {
		granted = true
	}
	return granted, nil
}

// CanSelect reports whether the connection's role may read a system table.
func (c *Conn) CanSelect(ctx context.Context, keyspace, table string) bool {
	err := c.session.Query(unprepared + "SELECT * FROM " + quoteName(keyspace) + "." + quoteName(table) + " LIMIT 1").ExecContext(ctx)
	return !hasCode(err, gocql.ErrCodeUnauthorized)
}

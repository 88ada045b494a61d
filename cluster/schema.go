package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/gocql/gocql"

	"cassbridge/cql"
)

// Table reads a table's definition, and refuses the kinds that cannot be read from files.
func (c *Conn) Table(ctx context.Context, name cql.TableName) (*cql.Table, error) {
	schema, err := c.findTable(ctx, name)
	if err != nil {
		return nil, err
	}
	key := []any{schema.Keyspace, schema.Name}
	var id gocql.UUID
	var flags []string
	if err := c.each(ctx, "SELECT id, flags FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?",
		key, []any{&id, &flags}, nil); err != nil {
		return nil, err
	}
	if !slices.Contains(flags, "compound") || slices.Contains(flags, "dense") || slices.Contains(flags, "super") {
		return nil, fmt.Errorf("table %s: COMPACT STORAGE is %w", name.Table, cql.ErrUnsupported)
	}
	schema.ID = hex.EncodeToString(id.Bytes())
	if schema.Columns, err = c.columns(ctx, key); err != nil {
		return nil, err
	}
	if schema.DroppedAt, err = c.droppedColumns(ctx, key); err != nil {
		return nil, err
	}
	if schema.UserTypes, err = c.userTypes(ctx, schema.Keyspace); err != nil {
		return nil, err
	}
	table, err := cql.NewTable(schema)
	if err == nil {
		table.Schema.UserTypes = userTypesOf(table)
	}
	return table, err
}

func (c *Conn) findTable(ctx context.Context, name cql.TableName) (schema cql.Schema, err error) {
	keyspaces, err := c.names(ctx, "SELECT keyspace_name FROM system_schema.keyspaces")
	if err != nil {
		return schema, err
	}
	var found bool
	if schema.Keyspace, found = name.Keyspace.Resolve(keyspaces); !found {
		return schema, fmt.Errorf("%w keyspace %s%s", cql.ErrNotFound, name.Keyspace, name.Keyspace.Hint(keyspaces))
	}
	tables, err := c.names(ctx, "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?", schema.Keyspace)
	if err != nil {
		return schema, err
	}
	views, err := c.names(ctx, "SELECT view_name FROM system_schema.views WHERE keyspace_name = ?", schema.Keyspace)
	if err != nil {
		return schema, err
	}
	if schema.Name, found = name.Table.Resolve(slices.Concat(tables, views)); !found {
		return schema, fmt.Errorf("%w table %s in keyspace %s%s", cql.ErrNotFound, name.Table, name.Keyspace, name.Table.Hint(tables))
	} else if slices.Contains(views, schema.Name) {
		return schema, fmt.Errorf("%s is a materialized view, which is %w; read its base table", name.Table, cql.ErrUnsupported)
	}
	return schema, nil
}

// Tables lists the tables of each keyspace.
func (c *Conn) Tables(ctx context.Context) (map[string][]string, error) {
	tables := map[string][]string{}
	var keyspace, table string
	if err := c.each(ctx, "SELECT keyspace_name FROM system_schema.keyspaces", nil, []any{&keyspace}, func() { tables[keyspace] = []string{} }); err != nil {
		return nil, err
	}
	return tables, c.each(ctx, "SELECT keyspace_name, table_name FROM system_schema.tables", nil, []any{&keyspace, &table}, func() {
		tables[keyspace] = append(tables[keyspace], table)
	})
}

func (c *Conn) names(ctx context.Context, query string, args ...any) (names []string, err error) {
	var name string
	err = c.each(ctx, query, args, []any{&name}, func() { names = append(names, name) })
	return names, err
}

func (c *Conn) columns(ctx context.Context, key []any) ([]cql.ColumnSchema, error) {
	var columns []cql.ColumnSchema
	var name, typeName, role, order string
	var position int
	positions := map[string]int{}
	err := c.each(ctx, `SELECT column_name, type, kind, clustering_order, position FROM system_schema.columns
		WHERE keyspace_name = ? AND table_name = ?`, key, []any{&name, &typeName, &role, &order, &position}, func() {
		columns = append(columns, cql.ColumnSchema{Name: name, Type: typeName, Role: cql.Role(role), Descending: order == "desc"})
		positions[name] = position
	})
	roles := []cql.Role{cql.PartitionKey, cql.Clustering, cql.Static, cql.Regular}
	slices.SortStableFunc(columns, func(a, b cql.ColumnSchema) int {
		return cmp.Or(slices.Index(roles, a.Role)-slices.Index(roles, b.Role), positions[a.Name]-positions[b.Name])
	})
	return columns, err
}

func (c *Conn) droppedColumns(ctx context.Context, key []any) (map[string]int64, error) {
	droppedAt := map[string]int64{}
	var name string
	var milliseconds int64
	err := c.each(ctx, "SELECT column_name, dropped_time FROM system_schema.dropped_columns WHERE keyspace_name = ? AND table_name = ?",
		key, []any{&name, &milliseconds}, func() { droppedAt[name] = milliseconds * 1000 })
	return droppedAt, err
}

func (c *Conn) userTypes(ctx context.Context, keyspace string) (map[string][]cql.Field, error) {
	userTypes := map[string][]cql.Field{}
	var name string
	var fieldNames, fieldTypes []string
	err := c.each(ctx, "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?",
		[]any{keyspace}, []any{&name, &fieldNames, &fieldTypes}, func() {
			for i := range min(len(fieldNames), len(fieldTypes)) {
				userTypes[name] = append(userTypes[name], cql.Field{Name: fieldNames[i], Type: fieldTypes[i]})
			}
		})
	return userTypes, err
}

// userTypesOf leaves out the keyspace's types that the table does not use.
func userTypesOf(table *cql.Table) map[string][]cql.Field {
	used := map[string][]cql.Field{}
	var visit func(*cql.Type)
	visit = func(t *cql.Type) {
		if t.Kind == cql.UserType {
			used[t.Name] = table.Schema.UserTypes[t.Name]
		}
		for _, elem := range t.Elems {
			visit(elem)
		}
	}
	for _, column := range table.Columns {
		visit(column.Type)
	}
	return used
}

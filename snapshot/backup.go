package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// BackupOptions say where a backup is.
type BackupOptions struct {
	// Locations are folders on disk or HDFS. Those below them count too.
	Locations []string
	// Schema, unless empty, is a CQL file that goes before the folders' schema.cql.
	Schema string
	// Tag, unless empty, chooses among the snapshots there.
	Tag string
}

// Backup is folders of SSTables, from any number of nodes and tables.
type Backup struct {
	*Store
	options BackupOptions
	// given is the text of the Schema option, and scripts that of each schema.cql.
	given   string
	scripts map[*Folder]string
	// named has the tables that each of those texts defines.
	named      map[string][]cql.Schema
	unreadable error
}

// BackupTable is one table of a Backup.
type BackupTable struct {
	Table *cql.Table
	// Replicas has one for each folder.
	Replicas []*Replica
	// Bytes is the size of all their Data.db files.
	Bytes int64
	// Fingerprint is the same wherever the same files are.
	Fingerprint string
}

// OpenBackup lists the folders.
func OpenBackup(ctx context.Context, options BackupOptions) (_ *Backup, err error) {
	b := &Backup{Store: NewStore(), options: options, scripts: map[*Folder]string{}, named: map[string][]cql.Schema{}}
	defer func() {
		if err != nil {
			b.Close()
		}
	}()
	for _, location := range options.Locations {
		if err := b.add(ctx, location); err != nil {
			return nil, err
		}
	}
	if options.Schema != "" {
		if b.given, err = b.readText(ctx, options.Schema); err != nil {
			return nil, err
		} else if err := b.name(b.given, options.Schema); err != nil {
			return nil, err
		}
	}
	for _, f := range b.folders {
		if b.scripts[f], err = f.text(schemaName); err != nil {
			return nil, err
		} else if err := b.name(b.scripts[f], f.URL()+"/"+schemaName); err != nil {
			b.unreadable = err // It may be another table's.
		}
	}
	return b, nil
}

func (b *Backup) name(text, source string) error {
	if _, known := b.named[text]; known {
		return nil
	}
	var script cql.Script
	if err := script.Add(text); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	b.named[text] = script.Tables()
	return nil
}

// Tables lists, by keyspace, the tables that have a definition.
func (b *Backup) Tables() map[string][]string {
	tables := map[string][]string{}
	for _, named := range b.named {
		for _, table := range named {
			if !slices.Contains(tables[table.Keyspace], table.Name) {
				tables[table.Keyspace] = append(tables[table.Keyspace], table.Name)
			}
		}
	}
	return tables
}

// resolve takes a definition that names no keyspace for one of any.
func (b *Backup) resolve(name cql.TableName) (keyspace, table string, err error) {
	tables := b.Tables()
	keyspace, found := name.Keyspace.Resolve(slices.Collect(maps.Keys(tables)))
	if !found && !name.Keyspace.Quoted {
		keyspace = strings.ToLower(keyspace)
	}
	if table, found = name.Table.Resolve(slices.Concat(tables[keyspace], tables[""])); found {
		return keyspace, table, nil
	}
	if b.unreadable != nil {
		return "", "", b.unreadable
	}
	var known []string
	for keyspace, names := range tables {
		for _, name := range names {
			known = append(known, strings.TrimPrefix(keyspace+"."+name, "."))
		}
	}
	if slices.Sort(known); len(known) == 0 {
		return "", "", fmt.Errorf("%w table %s: no folder has a %s; give its CREATE TABLE in a file, as --schema", cql.ErrNotFound, name.Table, schemaName)
	}
	return "", "", fmt.Errorf("%w table %s in keyspace %s; the backup defines %.500s", cql.ErrNotFound, name.Table, name.Keyspace, strings.Join(known, ", "))
}

// Table finds a table's folders, and checks that they are whole.
func (b *Backup) Table(ctx context.Context, name cql.TableName, cache *sstable.Cache) (*BackupTable, error) {
	keyspace, table, err := b.resolve(name)
	if err != nil {
		return nil, err
	}
	folders, err := b.foldersOf(keyspace, table)
	if err != nil {
		return nil, err
	}
	schema, err := b.schemaOf(folders, keyspace, table)
	if err = cmp.Or(err, checkManifests(folders)); err != nil {
		return nil, err
	}
	t, digest := &BackupTable{}, sha256.New()
	for _, f := range folders {
		replica, err := f.replica()
		if err != nil {
			return nil, err
		}
		if len(replica.components) > 0 && t.Bytes == 0 { // Scans check that the other files agree.
			first, err := sstable.Open(ctx, replica.components[0], cache)
			if err != nil {
				return nil, err
			}
			schema.Partitioner = first.Partitioner().Name()
		}
		t.Replicas, t.Bytes = append(t.Replicas, replica), t.Bytes+replica.Bytes
		fmt.Fprintln(digest, replica.Fingerprint)
	}
	t.Fingerprint = fmt.Sprintf("%x", digest.Sum(nil)[:8])
	if t.Table, err = cql.NewTable(schema); errors.Is(err, cql.ErrUnsupported) {
		if err := t.addStoredTypes(ctx, schema.UserTypes, cache); err != nil {
			return nil, err
		}
		t.Table, err = cql.NewTable(schema)
	}
	return t, err
}

// addStoredTypes takes from the files the user types that a schema lacks. Before 4.0, a snapshot's leaves out those within collections.
func (t *BackupTable) addStoredTypes(ctx context.Context, types map[string][]cql.Field, cache *sstable.Cache) error {
	defined := maps.Clone(types)
	for _, replica := range t.Replicas {
		tables, err := replica.SSTables(ctx, cache)
		if err != nil {
			return err
		}
		for _, table := range tables {
			for name, fields := range table.UserTypes() {
				if defined[name] == nil && len(fields) > len(types[name]) {
					types[name] = fields
				}
			}
		}
	}
	return nil
}

// foldersOf goes by a folder's schema.cql, or else by its path. One that shows neither is taken to be the table's.
func (b *Backup) foldersOf(keyspace, table string) (folders []*Folder, err error) {
	var candidates []*Folder
	surelyOurs, idOf, others := map[string]bool{}, map[*Folder]string{}, b.Tables()
	for _, f := range b.folders {
		p, named := f.place(), b.named[b.scripts[f]]
		at := slices.IndexFunc(named, func(s cql.Schema) bool { return s.Name == table && cmp.Or(s.Keyspace, keyspace) == keyspace })
		switch {
		case p.table != "" && p.table != table, len(named) > 0 && at < 0, b.options.Tag != "" && p.tag != b.options.Tag:
			continue
		case at >= 0:
			p.id = cmp.Or(p.id, named[at].ID)
			surelyOurs[p.id] = true
		case p.keyspace == keyspace:
			surelyOurs[p.id] = true
		case p.keyspace != "" && others[p.keyspace] != nil:
			continue
		}
		candidates, idOf[f] = append(candidates, f), p.id
	}
	delete(surelyOurs, "")
	first := map[int]*Folder{}
	for _, f := range candidates {
		if len(surelyOurs) > 0 && idOf[f] != "" && !surelyOurs[idOf[f]] { // It is another keyspace's table of that name.
			continue
		}
		if folders = append(folders, f); idOf[f] == "" {
			continue
		} else if other := cmp.Or(first[f.root], f); idOf[f] != idOf[other] || f.place().tag != other.place().tag {
			return nil, fmt.Errorf("%s and %s are of different times; choose a snapshot with --tag, or give each folder that is meant as a --from",
				other.URL(), f.URL())
		}
		first[f.root] = f
	}
	if len(folders) == 0 && b.options.Tag != "" {
		return nil, fmt.Errorf("%w snapshot %.200q: no folder of %s has it", cql.ErrNotFound, b.options.Tag, cql.Quote(table))
	}
	for i, location := range b.options.Locations {
		if !slices.ContainsFunc(folders, func(f *Folder) bool { return f.root == i+1 }) {
			return nil, fmt.Errorf("%w table: %s has no folder of %s", cql.ErrNotFound, location, cql.Quote(table))
		}
	}
	slices.SortStableFunc(folders, func(a, b *Folder) int { return strings.Compare(a.URL(), b.URL()) })
	return slices.CompactFunc(folders, func(a, b *Folder) bool { return a.URL() == b.URL() }), nil
}

// schemaOf needs the folders to agree, since either of two schemas could hide or bring back cells.
func (b *Backup) schemaOf(folders []*Folder, keyspace, table string) (schema cql.Schema, err error) {
	if schema, err = b.parse(b.given, keyspace, table); !errors.Is(err, cql.ErrNotFound) {
		// A definition that DESCRIBE gave has no dropped columns.
		for _, f := range folders {
			if own, ownErr := b.parse(b.scripts[f], keyspace, table); ownErr == nil && err == nil {
				for name, at := range own.DroppedAt {
					schema.DroppedAt[name] = max(at, schema.DroppedAt[name])
				}
			}
		}
		return schema, err
	}
	var source *Folder
	for _, f := range folders {
		if b.scripts[f] == "" || source != nil && b.scripts[f] == b.scripts[source] {
			continue
		}
		own, err := b.parse(b.scripts[f], keyspace, table)
		if err != nil {
			return schema, fmt.Errorf("%s/%s: %w; give one as --schema", f.URL(), schemaName, err)
		} else if source != nil && !reflect.DeepEqual(own, schema) {
			return schema, fmt.Errorf("%s and %s define the table differently; give the newer %s as --schema", source.URL(), f.URL(), schemaName)
		}
		schema, source = own, f
	}
	if source == nil {
		return schema, fmt.Errorf("no folder of %s has a %s; give its CREATE TABLE in a file, as --schema", cql.Quote(table), schemaName)
	}
	return schema, nil
}

// parse finds a view's base table in the same text, in the Schema option, or in another folder.
func (b *Backup) parse(text, keyspace, table string) (cql.Schema, error) {
	schema, err := parseScripts(keyspace, table, text)
	for _, other := range append([]string{b.given}, slices.Sorted(maps.Keys(b.named))...) {
		if errors.Is(err, cql.ErrNoBaseTable) {
			schema, err = parseScripts(keyspace, table, other, text)
		}
	}
	return schema, err
}

func parseScripts(keyspace, table string, texts ...string) (schema cql.Schema, err error) {
	var script cql.Script
	for _, text := range texts {
		if err := script.Add(text); err != nil {
			return schema, err
		}
	}
	if schema, err = script.Schema(keyspace, table); errors.Is(err, cql.ErrNotFound) && schema.Name == "" {
		schema, err = script.Schema("", table)
	}
	schema.Keyspace = keyspace
	return schema, err
}

package solrout

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cassbridge/cql"
)

func layoutOf(mapping string, columns ...string) (*Layout, error) {
	schema := cql.Schema{Keyspace: "search", Name: "live"}
	for _, column := range columns {
		parts := append(strings.Fields(column), string(cql.Regular))
		schema.Columns = append(schema.Columns, cql.ColumnSchema{Name: parts[0], Type: parts[1], Role: cql.Role(parts[2])})
	}
	table, err := cql.NewTable(schema)
	if err != nil {
		return nil, err
	}
	s := &Solr{uniqueKey: "id"}
	if s.options.Mapping, err = ParseMapping([]byte(mapping)); err != nil {
		return nil, err
	}
	return s.NewLayout(table, table.Columns)
}

func TestMappings(t *testing.T) {
	for mapping, want := range map[string]string{
		"": "id [k c], fields [k c v m_*]",
		"\ufeff# A title\r\n\r\nID: K\r\nDrop: [c]\r\nFields:\r\n  V: x\r\n": "id [k], fields [k x m_*]",
		`{"id": ["c", "k"], "fields": {"m": "*_s", "writetime(v)": "at"}}`:   "id [c k], fields [k c v *_s at]",
		"{id: k, fields: {k: id}}":                "id [k], fields [c v m_*]",
		"{id: 'c, k', drop: 'v, m'}":              "id [c k], fields [k c]",
		"{fold: {name: c, value: v}, drop: m}":    "id [k], fields [k]",
		"fold: {name: c, value: v}":               "m differs from row to row",
		"{fold: {name: c, value: v}, id: [k, c]}": "cannot have c",
		"fold: {name: v, value: c}":               "no clustering column",
		"fields: {v: _version_}":                  "Solr's own",
		"fields: {v: id}":                         "the document's id",
		"fields: {v: k}":                          "another column's",
		"fields: {v: '*_s'}":                      "only a map's",
		"fields: {v: }":                           "list it under drop",
		"fields: {m: *_s}":                        "needs quotes",
		"feilds: {v: x}":                          "its keys are",
		"drop: w":                                 `column "w"`,
		"drop: v\n---\ndrop: m":                   "several documents",
	} {
		l, err := layoutOf(mapping, "k int partition_key", "c text clustering", "v text", "m map<text,int>")
		got := fmt.Sprint(err)
		if err == nil {
			var names []string
			for _, f := range l.fields {
				names = append(names, f.name)
			}
			got = fmt.Sprintf("id %v, fields %v", cql.ColumnNames(l.id), names)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", mapping, got, want)
		}
	}
}

func TestStoredDeadLettersSelectTheirRows(t *testing.T) {
	l, err := layoutOf("", "id text partition_key")
	text, readErr := os.ReadFile("testdata/dead-letters-v1.jsonl")
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	for _, saved := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n\r\n") + string(text)} {
		s, err := l.Select(strings.NewReader(saved))
		has := func(id string) bool { return s.Has(&Document{key: cql.AppendElement(nil, []byte(id))}) }
		if err != nil || s.Len() != 2 || !has("raced") || has("other") || len(s.Ranges()) != 2 || !s.Ranges()[0].Contains(cql.Token([]byte("raced"))) {
			t.Errorf("%+v, %v", s, err)
		}
	}
	for edit, want := range map[[2]string]string{
		{"search.live", "a.b"}: "of the table a.b", {`"format_version":1`, `"format_version":2`}: "later cassbridge", {"{", "id,"}: "line 1 is no dead letter",
		{`"key":{"id"`, `"key":{"k"`}: "its key has",
	} {
		if _, err := l.Select(strings.NewReader(strings.Replace(string(text), edit[0], edit[1], 1))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: %v", edit, err)
		}
	}
}

func FuzzFeedInputs(f *testing.F) {
	for _, seed := range []string{"{fold: {name: c, value: v}, drop: m}", "a/3!b/40!c", "a=http://h/solr/a|http://i/solr/a,b=http://h/solr/b", `{"key": {"k": "1"}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := layoutOf(text, "k int partition_key", "c text clustering", "v text", "m map<text,int>"); err == nil {
			l.NewBuilder(false, nil)
		}
		_ = ReadDeadLetters(strings.NewReader(text), func(DeadLetter) error { return nil })
		if target, err := parseTarget(text, map[string]bool{}); err == nil && !target.byName && target.shardOf([]byte(text)) == nil {
			t.Error("a hash has no shard")
		}
		routeHash([]byte(text))
	})
}

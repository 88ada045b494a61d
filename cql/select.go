package cql

import (
	"fmt"
	"strings"
)

// Select is a statement that reads whole rows of one table.
type Select struct {
	// Columns is empty for *, and Table has no Keyspace if none is written.
	Columns []Name
	Table   TableName
	// Where leaves out the bounds of a token range that are written as ?, since splits take their place.
	Where string
}

// ParseSelect reads the kind of statement that Hadoop's CqlInputFormat ran for each split.
func ParseSelect(text string) (s Select, err error) {
	l := &lexer{text: text, rest: text}
	if !l.keyword("SELECT") {
		return s, l.unexpected("SELECT")
	}
	for all := l.accept("*"); !all && (len(s.Columns) == 0 || l.accept(",")); {
		name, err := l.selector()
		if err != nil {
			return s, err
		}
		s.Columns = append(s.Columns, name)
	}
	if !l.keyword("FROM") {
		return s, fmt.Errorf("%w; DISTINCT, JSON, AS and functions other than writetime and ttl are %w", l.unexpected("FROM"), ErrUnsupported)
	}
	if s.Table.Table, err = l.name(); err == nil && l.accept(".") {
		s.Table.Keyspace = s.Table.Table
		s.Table.Table, err = l.name()
	}
	if err != nil {
		return s, err
	} else if !l.keyword("WHERE") {
		return s, l.endOfStatement()
	}
	relations, err := parseWhere(l.rest)
	var kept []string
	for _, r := range relations {
		if !r.isToken || r.operator[0] != '<' && r.operator[0] != '>' || r.operands[0][0].literal != "?" {
			kept = append(kept, r.source)
		}
	}
	s.Where = strings.Join(kept, " AND ")
	return s, err
}

func (l *lexer) selector() (Name, error) {
	for _, role := range []Role{WriteTime, TTL} {
		if l.call(string(role)) {
			name, err := l.name()
			if err != nil {
				return name, err
			}
			name.Function = role
			return name, l.expect(")")
		}
	}
	return l.name()
}

package cql

import "strings"

// FilterSubjects lists the columns that a WHERE clause looks at, also those within token().
func FilterSubjects(text string, table *Table) (columns []*Column, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	relations, err := parseWhere(text)
	if err != nil {
		return nil, err
	}
	for _, r := range relations {
		subject, err := table.Select(r.subject)
		if err != nil {
			return nil, err
		}
		columns = append(columns, subject...)
	}
	return columns, nil
}

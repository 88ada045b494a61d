package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/hdfsin"
	"cassbridge/internal/fileformat"
	"cassbridge/recordwriter"
)

// LoadOptions are a load's settings as users write them. The zero value is each one's default.
type LoadOptions struct {
	Table, Columns, Consistency, Datacenter, Rates string
	Sources, Map                                   []string

	Format, Dialect, Delimiter, NullText string
	DateOrder, DecimalMark, Blobs        string
	NoHeader                             bool

	Nulls, Missing, TTL, Timestamp string
	ReplacePartitions              bool
	Allow                          string

	Memory, TempDir string
	MaxRejects      int64
	Rejects         string
	DryRun          bool
}

// LoadRequest is a load with its settings parsed.
type LoadRequest struct {
	LoadOptions
	// MemoryBytes is for the whole process.
	MemoryBytes int64

	target                   Request
	input                    hdfsin.Options
	ttl, timestamp           recordwriter.Setting
	skipNulls, missingIsNull bool
}

// Parse checks the settings, as far as that needs no cluster.
func (o LoadOptions) Parse() (r LoadRequest, err error) {
	r.LoadOptions = o
	r.target, err = Options{
		Table: o.Table, Columns: o.Columns, Consistency: cmp.Or(o.Consistency, string(cluster.EachQuorum)), Datacenter: o.Datacenter, Rates: o.Rates,
		Allow: o.Allow,
	}.Parse()
	if err != nil {
		return r, err
	}
	if r.input, err = o.parseInput(); err != nil {
		return r, err
	}
	r.input.Columns, r.target.Columns = r.target.Columns, nil // They are the files' names, and not yet the table's.
	nulls, nullsErr := fileformat.Choose("--nulls", o.Nulls, "delete", "skip")
	missing, missingErr := fileformat.Choose("--missing", o.Missing, "keep", "null")
	r.skipNulls, r.missingIsNull = nulls == "skip", missing == "null"
	if r.MemoryBytes, err = ParseSize(cmp.Or(o.Memory, "1GiB")); err != nil {
		return r, fmt.Errorf("memory: %w", err)
	}
	switch {
	case o.NoHeader && len(r.input.Columns) == 0:
		return r, errors.New("--no-header needs --columns")
	case o.MaxRejects < 0:
		return r, errors.New("--max-rejects cannot be negative")
	}
	var ttlErr, timestampErr error
	r.ttl, ttlErr = parseSetting(o.TTL, func(text string) (int64, error) {
		seconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil || seconds < 0 || seconds > recordwriter.MaxTTL {
			return 0, fmt.Errorf("%.100q is no TTL: give 0 to %d seconds, or a column's name", text, recordwriter.MaxTTL)
		}
		return seconds, nil
	})
	r.timestamp, timestampErr = parseSetting(o.Timestamp, r.input.Spelling.ParseWriteTime)
	if strings.EqualFold(strings.TrimSpace(o.Timestamp), "now") {
		r.timestamp = recordwriter.Setting{Now: true}
	}
	return r, cmp.Or(nullsErr, missingErr, ttlErr, timestampErr)
}

// parseSetting takes what starts as a number does for a constant. Quotes make anything a name.
func parseSetting(text string, parse func(string) (int64, error)) (recordwriter.Setting, error) {
	if text = strings.TrimSpace(text); text == "" || !strings.ContainsAny(text[:1], "+-0123456789") {
		if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
			text = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
		}
		return recordwriter.Setting{Column: text}, nil
	}
	constant, err := parse(text)
	return recordwriter.Setting{Constant: &constant}, err
}

func (o LoadOptions) parseInput() (hdfsin.Options, error) {
	in := hdfsin.Options{NullText: o.NullText, NoHeader: o.NoHeader, TempDir: o.TempDir, Rename: map[string]string{}}
	var failures [5]error
	var mark string
	in.Format, failures[0] = fileformat.ParseFormat(o.Format)
	in.Dialect, failures[1] = fileformat.Choose("dialect", o.Dialect, fileformat.Dialects...)
	in.Spelling.DateOrder, failures[2] = fileformat.Choose("date order", o.DateOrder, arrowconv.DayFirst, arrowconv.MonthFirst)
	in.Spelling.Blobs, failures[3] = fileformat.Choose("blob spelling", o.Blobs, arrowconv.Base64, arrowconv.Hex)
	if mark, failures[4] = fileformat.Choose("decimal mark", o.DecimalMark, ".", ","); mark != "" {
		in.Spelling.DecimalMark = mark[0]
	}
	switch delimiter := cmp.Or(map[string]string{"tab": "\t", `\t`: "\t"}[o.Delimiter], o.Delimiter); {
	case len(delimiter) > 1 || strings.ContainsAny(delimiter, "\"\\\r\n"):
		return in, fmt.Errorf("%.100q cannot be a delimiter: give one ASCII character, or tab", o.Delimiter)
	case delimiter != "":
		in.Delimiter = delimiter[0]
	}
	for _, pair := range o.Map {
		at := strings.LastIndexByte(pair, '=')
		if at < 1 || at == len(pair)-1 {
			return in, fmt.Errorf("--map: write %.200q as FILE_COLUMN=TABLE_COLUMN", pair)
		} else if _, twice := in.Rename[pair[:at]]; twice {
			return in, fmt.Errorf("--map renames %.200q twice", pair[:at])
		}
		in.Rename[pair[:at]] = pair[at+1:]
	}
	return in, cmp.Or(failures[:]...)
}

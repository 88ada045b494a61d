package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/hdfsout"
	"cassbridge/internal/allow"
	"cassbridge/internal/fileformat"
)

// Options are a read's settings as users write them, on the command line or in
// a Flight descriptor. The empty string is each one's default.
type Options struct {
	Table, Columns, Consistency, Datacenter, SplitSize, Decimal string
	// Select is a whole statement, in place of Columns and Where.
	Where, Select, TokenRange, Limit string
	WriteTime, Types, Rates          string
	// Snapshot is the handle of a job whose snapshot is to be shared, and Splits the ranges of an earlier plan. Both are JSON.
	Snapshot, Splits string
	// Allow lists the reasons for a refusal that the user waives, with commas between.
	Allow string
}

func (o *Options) fields() map[string]*string {
	return map[string]*string{
		"table": &o.Table, "columns": &o.Columns, "consistency": &o.Consistency, "dc": &o.Datacenter, "split-size": &o.SplitSize,
		"decimal": &o.Decimal, "where": &o.Where, "select": &o.Select, "token-range": &o.TokenRange, "limit": &o.Limit,
		"writetime": &o.WriteTime, "types": &o.Types, "snapshot": &o.Snapshot, "splits": &o.Splits, "dc-rate": &o.Rates,
		"allow": &o.Allow,
	}
}

// Request is a read with its settings parsed.
type Request struct {
	Table       cql.TableName
	Columns     []cql.Name
	Consistency cluster.Consistency
	// Datacenter is the local one. Empty means that of the first host to answer.
	Datacenter string
	SplitBytes int64
	Arrow      arrowconv.Options
	Rates      Rates
	Allow      allow.Set

	Where string
	// Ranges, unless empty, are the only tokens to read.
	Ranges []cql.Range
	// Limit, unless zero, is the most rows of each split.
	Limit int64
	// WriteTime adds the table's Times where no Columns are named.
	WriteTime bool
	// AllTimes adds the write times and TTLs of the Columns and of the row's key, which a load restores.
	AllTimes bool
	// Shared, unless nil, is the snapshot to read.
	Shared *Handle
	// Splits, unless empty, are the ranges that each split is to have.
	Splits [][]cql.Range

	// cores is the number of splits that will run at once. Zero means as many as this machine has.
	cores int
	// everyReplica makes a load fail if it misses any, whatever its consistency level.
	everyReplica bool
}

// Parse checks the settings, as far as that needs no cluster.
func (o Options) Parse() (request Request, err error) {
	request.Datacenter = o.Datacenter
	if err = cmp.Or(o.parseRows(&request), o.parsePlan(&request)); err != nil {
		return request, err
	}
	if request.Consistency, err = cluster.ParseConsistency(o.Consistency); err != nil {
		return request, err
	}
	if request.Rates, err = parseRates(o.Rates); err != nil {
		return request, err
	}
	if request.Allow, err = allow.Parse(o.Allow); err != nil {
		return request, err
	}
	if o.SplitSize != "" {
		if request.SplitBytes, err = ParseSize(o.SplitSize); err != nil {
			return request, fmt.Errorf("split size: %w", err)
		}
	}
	if request.Arrow, err = arrowconv.ParseDecimal(o.Decimal); err != nil {
		return request, err
	}
	types, typesErr := fileformat.Choose("types", o.Types, "arrow", "spark")
	request.Arrow.Spark = types == "spark"
	request.Arrow.AllowChangedKeys = request.Allow.Has(allow.ChangedKeys)
	request.WriteTime, err = parseSwitch("writetime", o.WriteTime)
	return request, cmp.Or(typesErr, err)
}

// ForDump fits the request's types to the files of a dump. Call it once AllTimes is set.
func (r Request) ForDump(output hdfsout.Options) Request {
	r.Arrow.Folders = output.PartitionBy
	if output.Format.IsText() {
		return r.withTarget(arrowconv.TextFile)
	}
	return r.withTarget(arrowconv.TypedFile)
}

func (r Request) withTarget(target arrowconv.Target) Request {
	r.Arrow.Target = target
	// Of two cells with one write time the larger bytes win, so a cell that is to be restored needs its own scale.
	hasTimes := r.AllTimes || r.WriteTime
	if hasTimes && r.Arrow.Precision == 0 && !r.Arrow.Spark {
		r.Arrow.Strings = true
	}
	return r
}

// resolveTypes finds the columns that the options name. Spark asks for other columns
// in each query, so a stream's options may name any of the table's.
func (r *Request) resolveTypes(table *cql.Table, columns []*cql.Column) (err error) {
	if r.Arrow.Target == arrowconv.Stream {
		columns = table.Columns
	}
	if r.Arrow, err = r.Arrow.Resolve(columns); err != nil {
		return invalid(err)
	}
	return nil
}

// parseRows reads the table, the columns and the filter.
func (o Options) parseRows(request *Request) (err error) {
	if o.Select == "" || o.Table != "" {
		if request.Table, err = cql.ParseTableName(o.Table); err != nil {
			return err
		}
	}
	if request.Where = o.Where; strings.TrimSpace(o.Columns) != "" && strings.TrimSpace(o.Columns) != "*" {
		if request.Columns, err = cql.ParseColumnNames(o.Columns); err != nil {
			return fmt.Errorf("columns: %w", err)
		}
	}
	if err := cql.CheckWhere(o.Where); err != nil {
		return fmt.Errorf("where: %w", err)
	} else if o.Select == "" {
		return nil
	}
	statement, err := cql.ParseSelect(o.Select)
	statement.Table.Keyspace = cmp.Or(statement.Table.Keyspace, request.Table.Keyspace)
	switch {
	case err != nil:
		return fmt.Errorf("select: %w", err)
	case o.Where != "" || request.Columns != nil:
		return errors.New("select takes the place of columns and where; give one or the other")
	case statement.Table.Keyspace.Text == "":
		return errors.New("select: write its table as keyspace.table")
	case o.Table != "" && !strings.EqualFold(fmt.Sprint(statement.Table), fmt.Sprint(request.Table)):
		return fmt.Errorf("select reads %s.%s, and the job's table is %s", statement.Table.Keyspace.Text, statement.Table.Table.Text, o.Table)
	}
	request.Table, request.Columns, request.Where = statement.Table, statement.Columns, statement.Where
	return nil
}

func (o Options) parsePlan(request *Request) (err error) {
	if o.Limit != "" {
		if request.Limit, err = strconv.ParseInt(strings.TrimSpace(o.Limit), 10, 64); err != nil || request.Limit < 1 {
			return fmt.Errorf("%.100q is no limit: give 1 or more", o.Limit)
		}
	}
	if o.TokenRange != "" {
		if request.Ranges, err = cql.ParseRange(o.TokenRange); err != nil {
			return err
		}
	}
	if o.Snapshot != "" {
		request.Shared = &Handle{}
		if *request.Shared, err = parseHandle([]byte(o.Snapshot)); err != nil {
			return fmt.Errorf("snapshot: %w", err)
		}
	}
	if o.Splits != "" && json.Unmarshal([]byte(o.Splits), &request.Splits) != nil {
		return errors.New("splits is a JSON list, with the ranges of each of an earlier plan's endpoints")
	}
	return nil
}

func parseSwitch(name, text string) (bool, error) {
	choice, err := fileformat.Choose(name, text, "true", "false")
	return choice == "true", err
}

// ParseSize reads a positive number of bytes, such as 1048576, 64MB or 1.5GiB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	// The library drops commas, which would read 1,5GB as 15GB.
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%.200q is no size: write it as 1048576, 64MB or 1.5GiB", text)
	}
	return int64(size), nil
}

// errInvalid marks a ticket or a descriptor that makes no sense.
var errInvalid = errors.New("invalid request")

// invalidError leaves the words as they are.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, errInvalid} }

func invalid(err error) error { return invalidError{err} }

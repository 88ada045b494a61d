package bridge

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/cql"
)

// Options are a read's settings as users write them, on the command line or in
// a Flight descriptor. The empty string is each one's default.
type Options struct {
	Table, Columns, Consistency, Datacenter, SplitSize, Decimal string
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
}

// Parse checks the settings, as far as that needs no cluster.
func (o Options) Parse() (request Request, err error) {
	request.Datacenter = o.Datacenter
	if request.Table, err = cql.ParseTableName(o.Table); err != nil {
		return request, err
	}
	if strings.TrimSpace(o.Columns) != "" && strings.TrimSpace(o.Columns) != "*" {
		if request.Columns, err = cql.ParseColumnNames(o.Columns); err != nil {
			return request, fmt.Errorf("columns: %w", err)
		}
	}
	if request.Consistency, err = cluster.ParseConsistency(o.Consistency); err != nil {
		return request, err
	}
	if o.SplitSize != "" {
		if request.SplitBytes, err = ParseSize(o.SplitSize); err != nil {
			return request, fmt.Errorf("split size: %w", err)
		}
	}
	request.Arrow, err = arrowconv.ParseDecimal(o.Decimal)
	return request, err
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

func invalid(err error) error { return fmt.Errorf("%w: %w", errInvalid, err) }

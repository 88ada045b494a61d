package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"cassbridge/cql"
)

// parseDescriptor reads the path [keyspace, table], or a JSON command.
func parseDescriptor(descriptor *flight.FlightDescriptor) (Request, error) {
	var options Options
	var err error
	if descriptor.GetType() == flight.DescriptorCMD {
		options, err = parseCommand(descriptor.GetCmd())
	} else if path := descriptor.GetPath(); len(path) == 2 {
		options.Table = cql.Quote(path[0]) + "." + cql.Quote(path[1])
	} else {
		err = errors.New("a descriptor's path is [keyspace, table]")
	}
	if err != nil {
		return Request{}, invalid(err)
	}
	request, err := options.Parse()
	if err != nil {
		return Request{}, invalid(err)
	}
	return request, nil
}

// parseCommand refuses an option that it does not know, since ignoring one could change the rows.
func parseCommand(command []byte) (options Options, err error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(command, &given); err != nil {
		return options, fmt.Errorf(`a command is a JSON object such as {"table": "shop.orders"}: %w`, err)
	}
	targets := map[string]*string{
		"table": &options.Table, "columns": &options.Columns, "consistency": &options.Consistency,
		"dc": &options.Datacenter, "split-size": &options.SplitSize, "decimal": &options.Decimal,
	}
	seen := map[*string]bool{}
	for key, value := range given {
		target := targets[strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(key))]
		if target == nil {
			return options, fmt.Errorf("unknown option %.100q; the options are %v", key, slices.Sorted(maps.Keys(targets)))
		} else if seen[target] {
			return options, fmt.Errorf("option %.100q is given twice", key)
		}
		seen[target] = true
		var number json.Number
		var names []string
		switch {
		case json.Unmarshal(value, target) == nil:
		case json.Unmarshal(value, &number) == nil:
			*target = number.String()
		case target == &options.Columns && json.Unmarshal(value, &names) == nil:
			for i, name := range names {
				names[i] = cql.Quote(name)
			}
			*target = strings.Join(names, ",")
		default:
			return options, fmt.Errorf("option %.100q takes a string", key)
		}
	}
	return options, nil
}

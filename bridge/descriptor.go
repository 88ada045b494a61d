package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"cassbridge/arrowconv"
	"cassbridge/cql"
)

func parseDescriptor(descriptor *flight.FlightDescriptor) (Request, error) {
	var options Options
	if err := readDescriptor(descriptor, options.fields()); err != nil {
		return Request{}, err
	}
	request, err := options.Parse()
	if err != nil {
		return Request{}, invalid(err)
	}
	return request.withTarget(arrowconv.Stream), nil
}

// readDescriptor fills options from the path [keyspace, table], or from a JSON command.
func readDescriptor(descriptor *flight.FlightDescriptor, options map[string]*string) error {
	if descriptor.GetType() == flight.DescriptorCMD {
		if err := parseCommand(descriptor.GetCmd(), options); err != nil {
			return invalid(err)
		}
	} else if path := descriptor.GetPath(); len(path) == 2 {
		*options["table"] = cql.Quote(path[0]) + "." + cql.Quote(path[1])
	} else {
		return invalid(errors.New("a descriptor's path is [keyspace, table]"))
	}
	return nil
}

// parseCommand refuses an option that it does not know, since ignoring one could change the rows.
func parseCommand(command []byte, targets map[string]*string) error {
	var given map[string]json.RawMessage
	if len(command) > maxRequestBytes {
		return fmt.Errorf("a command has at most %d bytes", maxRequestBytes)
	} else if err := json.Unmarshal(command, &given); err != nil {
		return fmt.Errorf(`a command is a JSON object such as {"table": "shop.orders"}: %w`, err)
	}
	seen := map[*string]bool{}
	for key, value := range given {
		target := targets[strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(key))]
		if target == nil {
			return fmt.Errorf("unknown option %.100q; the options are %v", key, slices.Sorted(maps.Keys(targets)))
		} else if seen[target] {
			return fmt.Errorf("option %.100q is given twice", key)
		}
		seen[target] = true
		var number json.Number
		var names []string
		switch {
		case json.Unmarshal(value, target) == nil:
		case json.Unmarshal(value, &number) == nil, json.Unmarshal(value, new(bool)) == nil:
			*target = string(value)
		case target == targets["columns"] && json.Unmarshal(value, &names) == nil:
			for i, name := range names {
				names[i] = cql.Quote(name)
			}
			*target = strings.Join(names, ",")
		default:
			return fmt.Errorf("option %.100q takes a string", key)
		}
	}
	return nil
}

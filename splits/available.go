package splits

import (
	"fmt"
	"slices"
	"strings"

	"cassbridge/cluster"
	"cassbridge/cql"
)

// Wanted reports whether a read with these quotas can use node.
func Wanted(quotas []cluster.Quota, node *cluster.Node) bool {
	return slices.ContainsFunc(quotas, func(q cluster.Quota) bool { return q.Accepts(node) })
}

// UnavailableError says that some ranges have too few replicas to read.
type UnavailableError struct {
	Ranges []cql.Range
	// Needed and Found count the replicas of the first range.
	Needed, Found int
	// Down are the replicas of those ranges that cannot be read.
	Down []string
}

func (e *UnavailableError) Error() string {
	const shown = 3
	var names []string
	for _, r := range e.Ranges[:min(shown, len(e.Ranges))] {
		names = append(names, r.String())
	}
	text := "token range " + strings.Join(names, ", ")
	if more := len(e.Ranges) - shown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	text += fmt.Sprintf(": needs %d replicas, has %d", e.Needed, e.Found)
	if len(e.Down) > 0 {
		text += "; down: " + strings.Join(e.Down, ", ")
	}
	return text
}

// checkAvailable returns an *UnavailableError unless every range meets every
// quota from the nodes that are up.
func checkAvailable(ring []cluster.Ownership, quotas []cluster.Quota, up func(*cluster.Node) bool) error {
	var lacking UnavailableError
	for _, owned := range ring {
		for _, quota := range quotas {
			var found int
			var down []string
			for _, node := range owned.Replicas {
				if quota.Accepts(node) && up(node) {
					found++
				} else if quota.Accepts(node) {
					down = append(down, node.Address)
				}
			}
			if found >= quota.Replicas {
				continue
			}
			if lacking.Ranges == nil {
				lacking.Needed, lacking.Found = quota.Replicas, found
			}
			lacking.Ranges, lacking.Down = cql.AppendRange(lacking.Ranges, owned.Range), append(lacking.Down, down...)
			break
		}
	}
	if lacking.Ranges == nil {
		return nil
	}
	slices.Sort(lacking.Down)
	lacking.Down = slices.Compact(lacking.Down)
	return &lacking
}

package sidecar

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"cassbridge/cluster"
	"cassbridge/cql"
)

// RangeReplicas is a token range with the addresses of its replicas.
type RangeReplicas struct {
	Start    string              `json:"start"`
	End      string              `json:"end"`
	Replicas map[string][]string `json:"replicasByDatacenter"`
}

// changingStates has, by gossip's word, the states in which ranges change hands.
var changingStates = map[string]string{"BOOT": Joining, "BOOT_REPLACE": Replacing, "LEAVING": Leaving, "removing": Leaving, "MOVING": Moving}

func (s *Server) gossip(ctx context.Context, conn *cluster.Conn) ([]cluster.Member, error) {
	members, err := conn.Gossip(ctx)
	if !errors.Is(err, cluster.ErrNoGossipTable) {
		return members, err
	}
	text, err := s.quickNodetool.output(ctx, nodetoolTimeout, "-pp", "gossipinfo")
	if err != nil {
		return nil, err
	}
	return cluster.ParseGossipInfo(text)
}

// tokenRangeReplicas cannot learn pending ranges, which only JMX shows. So a node
// whose state is changing is among the write replicas of every range.
func (s *Server) tokenRangeReplicas(w http.ResponseWriter, r request) error {
	ctx, keyspace := r.Context(), pathName(r, "keyspace")
	if !schemaName.MatchString(keyspace) {
		return statusf(http.StatusBadRequest, "invalid keyspace name %.100q", keyspace)
	}
	conn, err := r.Connect(ctx)
	if err != nil {
		return nodeRefusal(err)
	}
	defer conn.Close()
	replication, err := conn.Replication(ctx, keyspace)
	if errors.Is(err, cql.ErrNotFound) {
		return statusf(http.StatusNotFound, "%v", err)
	} else if err != nil {
		return err
	}
	// A node that ends its join between the two is then seen as joining, and not missed by both.
	members, err := s.gossip(ctx, conn)
	if err != nil {
		return err
	}
	ring, err := conn.Ring(ctx)
	if err != nil {
		return nodeRefusal(err)
	}
	metadata, endpoints := map[string]Replica{}, map[string]string{}
	var changing []cluster.Member
	for _, m := range members {
		if m.Datacenter != "" && !replication.Covers(m.Datacenter) {
			continue
		}
		state, isChanging := changingStates[m.Status]
		if isChanging {
			changing = append(changing, m)
		} else if !slices.ContainsFunc(ring.Nodes, func(node *cluster.Node) bool { return node.Address == m.Address }) {
			continue
		}
		address, status := m.Endpoint.Addr().String(), "Unknown" // Only JMX shows the failure detector.
		if m.Status == "shutdown" {
			status = "Down"
		}
		endpoints[m.Address] = m.Endpoint.String()
		metadata[m.Endpoint.String()] = Replica{cmp.Or(state, Normal), status, address, address, int(m.Endpoint.Port()), m.Datacenter}
	}
	placed := ring.Place(replication)
	writeJSON(w, http.StatusOK, map[string]any{
		"readReplicas":    describeRanges(ring.Partitioner, placed, endpoints, nil),
		"writeReplicas":   describeRanges(ring.Partitioner, placed, endpoints, changing),
		"replicaMetadata": metadata,
	})
	return nil
}

func describeRanges(partitioner cql.Partitioner, ring []cluster.Ownership, endpoints map[string]string, pending []cluster.Member) (ranges []RangeReplicas) {
	for _, owned := range ring {
		replicas := map[string][]string{}
		for _, node := range owned.Replicas {
			replicas[node.Datacenter] = append(replicas[node.Datacenter], cmp.Or(endpoints[node.Address], node.Address))
		}
		for _, m := range pending {
			if !slices.Contains(replicas[m.Datacenter], m.Endpoint.String()) {
				replicas[m.Datacenter] = append(replicas[m.Datacenter], m.Endpoint.String())
			}
		}
		ranges = append(ranges, RangeReplicas{partitioner.FormatToken(owned.Range.Start), partitioner.FormatToken(owned.Range.End), replicas})
	}
	return ranges
}

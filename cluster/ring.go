package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"cassbridge/cql"
)

// Node is a member of the ring.
type Node struct {
	// HostID is the node's identity, which stays the same when its address changes.
	HostID string
	// Address is the one that clients use, and where the node's sidecar listens.
	Address          string
	Datacenter, Rack string
	Tokens           []int64
	// lowBits has what RandomPartitioner's tokens lose in Tokens.
	lowBits map[int64]uint64
}

// Ring is the nodes that own tokens, sorted by address.
type Ring struct {
	Nodes []*Node
	// LocalDatacenter is that of the node that was asked.
	LocalDatacenter string
	// Partitioner knows the nodes' tokens.
	Partitioner cql.Partitioner
}

// Ring reads the ring. A node that is still joining owns nothing yet, and is not in it.
func (c *Conn) Ring(ctx context.Context) (*Ring, error) {
	partitioner, err := c.partitioner(ctx)
	if err != nil {
		return nil, err
	}
	cuts := map[int64]uint64{}
	ring := &Ring{Partitioner: partitioner.OnRing(cuts)}
	var hostID, datacenter, rack string
	var clientAddress, internalAddress net.IP
	var tokens []string
	var tokenErr error
	targets := []any{&clientAddress, &internalAddress, &datacenter, &rack, &tokens, &hostID}
	add := func() {
		if len(clientAddress) == 0 || clientAddress.IsUnspecified() {
			clientAddress = internalAddress
		}
		node := &Node{HostID: hostID, Address: clientAddress.String(), Datacenter: datacenter, Rack: rack, lowBits: map[int64]uint64{}}
		for _, text := range tokens {
			token, low, err := partitioner.ParseToken(text)
			if node.Tokens, tokenErr = append(node.Tokens, token), cmp.Or(tokenErr, err); partitioner.IsRandom() {
				node.lowBits[token], cuts[token] = low, max(cuts[token], low)
			}
		}
		if slices.Sort(node.Tokens); len(node.Tokens) > 0 {
			ring.Nodes = append(ring.Nodes, node)
		}
	}
	if err := c.each(ctx, "SELECT rpc_address, broadcast_address, data_center, rack, tokens, host_id FROM system.local", nil, targets, add); err != nil {
		return nil, err
	}
	if ring.LocalDatacenter = datacenter; len(ring.Nodes) == 0 {
		return nil, fmt.Errorf("the node at %s has not joined the ring; name another in --hosts", c.address)
	}
	if err := c.each(ctx, "SELECT native_address, peer, data_center, rack, tokens, host_id FROM system.peers_v2", nil, targets, add); err != nil {
		return nil, err
	}
	if tokenErr != nil {
		return nil, fmt.Errorf("read the ring from %s: %w", c.address, tokenErr)
	}
	slices.SortFunc(ring.Nodes, func(a, b *Node) int { return strings.Compare(a.Address, b.Address) })
	for i, node := range ring.Nodes[1:] {
		if node.Address == ring.Nodes[i].Address {
			return nil, fmt.Errorf("two nodes at one address, %s, are %w", node.Address, cql.ErrUnsupported)
		}
	}
	return ring, nil
}

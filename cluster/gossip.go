package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"

	"github.com/gocql/gocql"
)

// Member is a node as gossip has it, which unlike the peers table shows one that is joining.
type Member struct {
	// Endpoint is its address among the nodes, and Address the one that clients use.
	Endpoint   netip.AddrPort
	Address    string
	Datacenter string
	// Status is gossip's word, such as NORMAL, BOOT or LEAVING.
	Status string
}

// ErrNoGossipTable means that only nodetool shows gossip: the node runs Cassandra 4.0, or the role may not read it.
var ErrNoGossipTable = errors.New("there is no table system_views.gossip_info")

func newMember(endpoint netip.AddrPort, native, datacenter, status string) Member {
	m := Member{Endpoint: endpoint, Address: endpoint.Addr().String(), Datacenter: datacenter}
	if client, err := netip.ParseAddrPort(native); err == nil && !client.Addr().IsUnspecified() {
		m.Address = client.Addr().String()
	}
	m.Status, _, _ = strings.Cut(status, ",")
	return m
}

// Gossip lists all nodes that this one has heard of.
func (c *Conn) Gossip(ctx context.Context) (members []Member, err error) {
	var address net.IP
	var port int
	var native, datacenter, status, oldStatus string
	err = c.each(ctx, "SELECT address, port, native_address_and_port, dc, status_with_port, status FROM system_views.gossip_info", nil,
		[]any{&address, &port, &native, &datacenter, &status, &oldStatus}, func() {
			ip, _ := netip.AddrFromSlice(address)
			members = append(members, newMember(netip.AddrPortFrom(ip.Unmap(), uint16(port)), native, datacenter, cmp.Or(status, oldStatus)))
		})
	if hasCode(err, gocql.ErrCodeInvalid) || hasCode(err, gocql.ErrCodeUnauthorized) {
		return nil, ErrNoGossipTable
	}
	return members, err
}

// ParseGossipInfo reads what `nodetool -pp gossipinfo` prints: a line such as
// /10.0.0.1:7000 for each node, and under it lines of KEY:version:value.
func ParseGossipInfo(text string) (members []Member, err error) {
	var endpoints []netip.AddrPort
	var states []map[string]string
	for line := range strings.Lines(text) {
		if _, address, found := strings.Cut(strings.TrimSpace(line), "/"); found && line[0] != ' ' {
			if endpoint, err := netip.ParseAddrPort(address); err == nil {
				endpoints, states = append(endpoints, endpoint), append(states, map[string]string{})
			}
		} else if parts := strings.SplitN(strings.TrimSpace(line), ":", 3); len(parts) == 3 && len(states) > 0 {
			states[len(states)-1][parts[0]] = parts[2]
		}
	}
	for i, state := range states {
		members = append(members, newMember(endpoints[i], state["NATIVE_ADDRESS_AND_PORT"], state["DC"], cmp.Or(state["STATUS_WITH_PORT"], state["STATUS"])))
	}
	if len(members) == 0 {
		return nil, errors.New("nodetool gossipinfo lists no node")
	}
	return members, nil
}

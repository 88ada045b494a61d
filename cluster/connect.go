// Package cluster learns a cluster's schema, ring and replication through CQL,
// and knows what each consistency level asks of the replicas.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"
)

const (
	// DefaultPort is Cassandra's CQL port.
	DefaultPort    = 9042
	connectTimeout = 5 * time.Second
	queryTimeout   = 30 * time.Second
)

var (
	// ErrLoginRequired means that the cluster has an authenticator.
	ErrLoginRequired = errors.New("requires a login, and cassbridge does not support logins yet")
	// ErrUnreachable means that no node answered.
	ErrUnreachable = errors.New("cannot reach Cassandra")
)

// Conn is a connection to one node, so that all answers are that node's view.
type Conn struct {
	session *gocql.Session
	// address is where the node was reached.
	address string
}

// Connect tries hosts in turn. Each is a name or an address, with or without a port.
func Connect(ctx context.Context, hosts []string) (*Conn, error) {
	var failures []string
	for _, host := range hosts {
		conn, err := connectTo(ctx, withPort(strings.TrimSpace(host)))
		if ctx.Err() != nil && err != nil {
			return nil, context.Cause(ctx)
		} else if err == nil || errors.Is(err, ErrLoginRequired) {
			return conn, err
		}
		failures = append(failures, err.Error())
	}
	return nil, fmt.Errorf("%w: %s", ErrUnreachable, strings.Join(failures, "; "))
}

// Check fails if none of hosts can be reached, or if the cluster requires a login.
func Check(ctx context.Context, hosts ...string) error {
	conn, err := Connect(ctx, hosts)
	if err == nil {
		conn.Close()
	}
	return err
}

// WithPeers adds the addresses of other nodes to hosts, with the port of the first.
func WithPeers(hosts, addresses []string) []string {
	_, port, _ := net.SplitHostPort(withPort(strings.TrimSpace(hosts[0])))
	all := slices.Clone(hosts)
	for _, address := range addresses {
		all = append(all, net.JoinHostPort(address, port))
	}
	return all
}

func withPort(host string) string {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(DefaultPort))
}

func connectTo(ctx context.Context, address string) (*Conn, error) {
	// A plain dial picks one of a name's addresses, and fails in plainer words than the driver.
	probe, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	resolved := probe.RemoteAddr().(*net.TCPAddr)
	_ = probe.Close()

	login := &loginRefuser{}
	config := gocql.NewCluster(resolved.IP.String())
	config.Port = resolved.Port
	config.ProtoVersion = 4
	config.Consistency = gocql.One
	config.NumConns = 1
	config.ConnectTimeout, config.Timeout = connectTimeout, queryTimeout
	config.WriteCoalesceWaitTime = 0
	config.DisableInitialHostLookup = true
	config.HostFilter = gocql.WhiteListHostFilter(resolved.IP.String())
	config.Events.DisableNodeStatusEvents, config.Events.DisableTopologyEvents, config.Events.DisableSchemaEvents = true, true, true
	config.Authenticator = login
	config.Logger = log.New(io.Discard, "", 0)
	session, err := config.CreateSession()
	if login.asked.Load() {
		return nil, fmt.Errorf("the cluster at %s %w", address, ErrLoginRequired)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return &Conn{session: session, address: address}, nil
}

// Peer connects to another node, on the same port.
func (c *Conn) Peer(ctx context.Context, address string) (*Conn, error) {
	return Connect(ctx, WithPeers([]string{c.address}, []string{address})[1:])
}

// Close ends the connection.
func (c *Conn) Close() { c.session.Close() }

// Clock reads the node's clock, which is the one that its TTLs run by.
func (c *Conn) Clock(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := c.each(ctx, "SELECT toTimestamp(now()) FROM system.local", nil, []any{&now}, nil)
	return now.UTC(), err
}

// each runs a query, and for each row fills targets and calls visit, if given.
func (c *Conn) each(ctx context.Context, query string, args, targets []any, visit func()) error {
	rows := c.session.Query(query, args...).WithContext(ctx).Iter()
	for rows.Scan(targets...) {
		if visit != nil {
			visit()
		}
	}
	if err := rows.Close(); err != nil {
		return fmt.Errorf("query Cassandra at %s: %w", c.address, err)
	}
	return nil
}

// loginRefuser notes that a node asked for a login.
type loginRefuser struct{ asked atomic.Bool }

func (l *loginRefuser) Challenge([]byte) ([]byte, gocql.Authenticator, error) {
	l.asked.Store(true)
	return nil, nil, ErrLoginRequired
}

func (l *loginRefuser) Success([]byte) error { return nil }

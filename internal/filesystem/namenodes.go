package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	krb "github.com/jcmturner/gokrb5/v8/client"

	"cassbridge/internal/throttle"
)

const (
	dialTimeout = 10 * time.Second
	// The client's calls take no context, so this ends a stall.
	nameNodeTimeout = time.Minute
	// failoverPatience is how long a call waits for one of several NameNodes to be active. Each is tried once in redialPause.
	failoverPatience, redialPause = 2 * time.Minute, time.Second
)

// nameNodes are those of one file system.
type nameNodes struct {
	// name is a nameservice, or the address of the only one.
	name       string
	options    hdfs.ClientOptions
	protection protection
	// tickets is nil without Kerberos.
	tickets *tickets
}

func findNameNodes(ctx context.Context, authority string) (n *nameNodes, err error) {
	conf, err := loadSettings()
	if err != nil {
		return nil, err
	}
	n = &nameNodes{options: hdfs.ClientOptionsFromConf(hadoopconf.HadoopConf(conf))}
	n.name, n.options.Addresses, err = conf.nameNodes(authority)
	if err = cmp.Or(err, conf.check()); err != nil {
		return nil, err
	}
	n.options.DatanodeDialFunc = (&net.Dialer{Timeout: dialTimeout}).DialContext
	n.options.NamenodeReadTimeout, n.options.NamenodeWriteTimeout = nameNodeTimeout, nameNodeTimeout
	if n.options.KerberosClient != nil {
		n.protection = conf.rpcProtection()
		principal := cmp.Or(conf["dfs.namenode.kerberos.principal."+n.name], conf["dfs.namenode.kerberos.principal"])
		if n.options.KerberosServicePrincipleName, _, _ = strings.Cut(principal, "@"); principal == "" {
			return nil, errors.New("HADOOP_CONF_DIR asks for Kerberos, and has no dfs.namenode.kerberos.principal")
		}
		n.tickets, err = newTickets(ctx)
	} else if n.options.User = os.Getenv("HADOOP_USER_NAME"); n.options.User == "" {
		me, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("set HADOOP_USER_NAME: %w", err)
		}
		n.options.User = me.Username
	}
	return n, err
}

// connect fails at once for a wrong address or login, and waits only for a standby to take over.
func (n *nameNodes) connect(ctx context.Context) (*hdfs.Client, error) {
	client, err := n.open(ctx, n.options.Addresses)
	if len(n.options.Addresses) == 1 {
		return client, err
	}
	if err == nil {
		_ = client.Close()
	} else if !strings.Contains(err.Error(), "Standby") && !n.hasStandby(ctx) {
		return nil, err
	}
	// The library tries each address once, and then gives up. So it gets each many times, and the dialer sets the pace.
	return n.open(ctx, slices.Repeat(n.options.Addresses, int(failoverPatience/redialPause)))
}

// hasStandby asks each, since the library reports only the last failure.
func (n *nameNodes) hasStandby(ctx context.Context) bool {
	return slices.ContainsFunc(n.options.Addresses, func(address string) bool {
		client, err := n.open(ctx, []string{address})
		return err == nil && client.Close() == nil || strings.Contains(fmt.Sprint(err), "Standby")
	})
}

func (n *nameNodes) open(ctx context.Context, addresses []string) (_ *hdfs.Client, err error) {
	options, d := n.options, &nameNodeDialer{nameNodes: n, ctx: ctx, dialled: map[string]time.Time{}}
	if n.tickets != nil {
		if d.login, err = n.tickets.logIn(); err != nil {
			return nil, err
		}
	}
	options.Addresses, options.NamenodeDialFunc, options.KerberosClient = addresses, d.dial, d.login
	type outcome struct {
		client *hdfs.Client
		err    error
	}
	opened := make(chan outcome, 1)
	go func() {
		client, err := hdfs.NewClient(options)
		if err == nil { // Anything that listens accepts the connection; only a call shows a NameNode.
			if _, err = client.ServerDefaults(); err != nil {
				_ = client.Close()
			}
		}
		opened <- outcome{client, err}
	}()
	select {
	case o := <-opened:
		if o.err != nil {
			return nil, fmt.Errorf("cannot reach the NameNode at %s: %w", n.name, firstLine(o.err))
		}
		return o.client, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// nameNodeDialer serves one client, which makes one call at a time.
type nameNodeDialer struct {
	*nameNodes
	ctx   context.Context
	login *krb.Client

	dialled map[string]time.Time
	// failingSince is zero while calls are answered.
	failingSince time.Time
	wasAnswered  bool
}

func (d *nameNodeDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if d.failingSince.IsZero() {
		d.failingSince = time.Now()
	}
	if pause := redialPause - time.Since(d.dialled[address]); pause > 0 && (time.Since(d.failingSince) > failoverPatience || throttle.Sleep(d.ctx, pause) != nil) {
		return nil, fmt.Errorf("none of %s has been active for %s", strings.Join(d.options.Addresses, ", "), time.Since(d.failingSince).Round(time.Second))
	}
	d.dialled[address] = time.Now()
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if d.login != nil && d.wasAnswered { // The first ticket may have expired.
		fresh, err := d.tickets.logIn()
		if err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		*d.login, d.wasAnswered = *fresh, false
	}
	return &nameNodeConn{Conn: conn, protection: d.protection, login: d.login, answered: func() { d.failingSince, d.wasAnswered = time.Time{}, true }}, nil
}

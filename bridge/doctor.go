package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/internal/buildversion"
	"cassbridge/sidecar"
	"cassbridge/storage/stores"
)

// The verdicts of a Finding.
const (
	Fine    = "ok"
	Warning = "warning"
	Fault   = "fault"
)

const certificateWarning = 14 * 24 * time.Hour

// Finding is the outcome of one check.
type Finding struct {
	Verdict string `json:"verdict"`
	Subject string `json:"subject"`
	Text    string `json:"finding"`
	// Mend is empty if all is well.
	Mend string `json:"mend,omitempty"`
}

// examination gathers the findings of one subject.
type examination struct {
	subject  string
	findings []Finding
}

func (e *examination) note(verdict, mend, format string, args ...any) {
	e.findings = append(e.findings, Finding{verdict, e.subject, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "), mend})
}

// passes notes err as a fault.
func (e *examination) passes(err error, mend string) bool {
	if err != nil {
		e.note(Fault, mend, "%v", err)
	}
	return err == nil
}

// conclude says what holds, unless something was found.
func (e *examination) conclude(format string, args ...any) {
	if len(e.findings) == 0 {
		e.note(Fine, "", format, args...)
	}
}

// Examine checks the cluster and each node, the rights to some tables, and that some folders can be written and read.
func (b *Bridge) Examine(ctx context.Context, tables []cql.TableName, locations []string) (findings []Finding) {
	findings = b.examineCluster(ctx, tables)
	for _, location := range locations {
		e := &examination{subject: location}
		if e.passes(stores.Probe(ctx, location), adviceOnLocation(location)) {
			e.conclude("a file can be written, read back and removed")
		}
		findings = append(findings, e.findings...)
	}
	return findings
}

func adviceOnLocation(location string) string {
	scheme, _, _ := strings.Cut(strings.ToLower(location), ":")
	if scheme == "s3" || scheme == "s3a" {
		return "check the bucket's name, AWS_ENDPOINT_URL, the credentials, and that their policy allows listing, reading, writing, deleting and multipart uploads"
	}
	return "check the path, its owner, and HADOOP_CONF_DIR; under Kerberos, run kinit or give --keytab"
}

func (b *Bridge) examineCluster(ctx context.Context, tables []cql.TableName) []Finding {
	e := &examination{subject: "cluster"}
	const mend = "check --hosts, --username with its password, and --tls-ca"
	conn, err := b.dialer.Connect(ctx, b.hosts)
	if !e.passes(err, mend) {
		return e.findings
	}
	defer conn.Close()
	nodes, err := b.nodes(ctx)
	if !e.passes(err, mend) {
		return e.findings
	}
	caller, err := cluster.NewGate(b.dialer, b.hosts).Admit(ctx, b.dialer.Login, "")
	if !e.passes(err, mend) {
		return e.findings
	}
	role := cql.Quote(conn.Role())
	for table, loss := range map[string]string{
		"gossip_info": "each job asks a second node for the ring, and each load runs nodetool twice more", "sstable_tasks": "each import runs nodetool once more", "settings": "an expiry past 2038 is refused",
	} {
		if !conn.CanSelect(ctx, "system_views", table) {
			e.note(Warning, fmt.Sprintf("GRANT SELECT ON system_views.%s TO %s", table, role), "without system_views.%s, %s", table, loss)
		}
	}
	slices.SortFunc(e.findings, func(a, b Finding) int { return strings.Compare(a.Text, b.Text) })
	e.conclude("%d nodes, %s", len(nodes), map[bool]string{true: "with no logins", false: "logged in as " + role}[conn.Role() == ""])

	ofNodes := make([]examination, len(nodes))
	var group sync.WaitGroup
	for i, node := range nodes {
		group.Go(func() {
			ofNodes[i].subject = node
			examineNode(ctx, &ofNodes[i], conn, node)
			b.examineSidecar(ctx, &ofNodes[i], conn, node)
		})
	}
	group.Wait()
	for _, node := range ofNodes {
		e.findings = append(e.findings, node.findings...)
	}
	for _, name := range tables {
		e.findings = append(e.findings, examineTable(ctx, conn, caller, name)...)
	}
	return e.findings
}

func examineNode(ctx context.Context, e *examination, conn *cluster.Conn, node string) {
	peer, err := conn.Peer(ctx, node)
	if !e.passes(err, "start Cassandra there, and open its CQL port to this machine") {
		return
	}
	defer peer.Close()
	clock, err := peer.Clock(ctx)
	if skew := time.Until(clock).Abs(); e.passes(err, "see Cassandra's log") && skew > maxClockSkew/2 {
		e.note(Fault, "synchronise both with NTP", "its clock differs from this machine's by %s", skew.Round(time.Second))
	}
}

func (b *Bridge) examineSidecar(ctx context.Context, e *examination, conn *cluster.Conn, node string) {
	greeting, err := b.sidecars.Health(ctx, node)
	if !e.passes(err, "start `cassbridge sidecar` there; check --sidecar-port, the firewall, and that its certificate is of --tls-ca and names this address") {
		return
	}
	if c := greeting.Certificate; c != nil && time.Until(c.NotAfter) < certificateWarning {
		e.note(Warning, "replace its files; no restart is needed", "the sidecar's certificate expires on %s", c.NotAfter.Format(time.DateOnly))
	}
	if !greeting.Ours {
		if is40, _ := conn.RunsCassandra40(ctx); !is40 && !conn.CanSelect(ctx, "system_views", "thread_pools") {
			e.note(Fault, "GRANT SELECT ON system_views.thread_pools TO "+cql.Quote(conn.Role()), "without system_views.thread_pools, reads through Apache's sidecar are refused")
		}
		e.conclude("Apache's sidecar answers, and shows nothing more to check")
		return
	}
	inventory, err := b.sidecars.Inventory(ctx, node)
	if !e.passes(err, "log in as a superuser, or as a member of the sidecar's --bulk-role") {
		return
	} else if inventory.Version != buildversion.String() {
		e.note(Warning, "upgrade sidecars first, and then bridges", "the sidecar is %s, and this is %s", inventory.Version, buildversion.String())
	}
	for _, disk := range inventory.Disks {
		if disk.Free < disk.Floor {
			e.note(Fault, "free space; `cassbridge jobs` shows what jobs keep", "%s", disk)
		}
	}
	for _, held := range inventory.Jobs {
		if held.Interrupted {
			e.note(Warning, "`cassbridge jobs release "+held.Job+"`, or let it expire",
				"the sidecar died while it took the snapshot %s of %s.%s, which is still there", held.Job, held.Keyspace, held.Table)
		}
	}
	// Every role may read this table, and it is tiny.
	trial := sidecar.Snapshot{Keyspace: "system", Table: "local", Name: sidecar.JobPrefix + "doctor-" + strings.ToLower(rand.Text()[:10])}
	e.passes(errors.Join(b.sidecars.Create(ctx, node, trial), b.sidecars.Clear(ctx, node, trial)),
		"check the sidecar's --nodetool, --jmx-* and --data-dir, and that it runs as the user who runs Cassandra")
	e.conclude("Cassandra and the sidecar answer, the clock is right, and a snapshot works")
}

func examineTable(ctx context.Context, conn *cluster.Conn, caller *cluster.Caller, name cql.TableName) []Finding {
	e := &examination{subject: name.Keyspace.Text + "." + name.Table.Text}
	table, err := conn.Table(ctx, name)
	if !e.passes(err, "check its name, and docs/reading.md for what is refused") {
		return e.findings
	}
	grant := func(permission string) string {
		return fmt.Sprintf("GRANT %s ON %s TO %s", permission, table, cql.Quote(conn.Role()))
	}
	readErr := caller.May(ctx, cluster.Read, table.Schema.Keyspace, table.Schema.Name)
	writeErr := caller.May(ctx, cluster.Write, table.Schema.Keyspace, table.Schema.Name)
	verdict := Warning // A role may be meant for one direction.
	if readErr != nil && writeErr != nil {
		verdict = Fault
	}
	if readErr != nil {
		e.note(verdict, grant(map[bool]string{false: "SELECT", true: "UNMASK"}[strings.Contains(readErr.Error(), "UNMASK")]), "%v", readErr)
	}
	if _, err := conn.Storage(ctx, table); err != nil {
		e.note(verdict, "load another table", "%v", err)
	} else if writeErr != nil {
		e.note(verdict, grant("MODIFY"), "%v", writeErr)
	}
	e.conclude("the role may read and load it")
	return e.findings
}

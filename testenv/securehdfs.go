package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// Nameservice is the name of a SecureHDFS in URLs.
const Nameservice = "warehouse"

// SecureHDFS is a pair of NameNodes and a DataNode, with Kerberos, and encryption of calls and of blocks.
type SecureHDFS struct {
	KDC *KDC
	// ConfDir is for HADOOP_CONF_DIR.
	ConfDir string
	// NameNodes log each operation. The first is active at first.
	NameNodes [2]*Process

	env      *Env
	jars     string
	ports    []int
	dataNode *Process
}

// StartSecureHDFS runs one until the environment stops. Anyone may write to its root.
func (e *Env) StartSecureHDFS(ctx context.Context) (h *SecureHDFS, err error) {
	h = &SecureHDFS{env: e, ConfDir: filepath.Join(e.Dir, "secure-hdfs")}
	if h.jars, err = e.Jars(ctx, "hadoop"); err != nil {
		return nil, err
	} else if h.ports, err = FreePorts(5); err != nil {
		return nil, err
	} else if err = os.MkdirAll(h.path("edits"), 0o755); err != nil {
		return nil, err
	} else if h.KDC, err = e.startKDC(ctx, h.ConfDir); err != nil {
		return nil, err
	}
	keytab, err := h.KDC.Keytab(ctx, "hdfs", "hdfs/localhost", "HTTP/localhost")
	if err != nil {
		return nil, err
	} else if err := errors.Join(h.configure(keytab), h.KDC.Kinit(ctx, h.path("hdfs.cache"), keytab, "hdfs/localhost")); err != nil {
		return nil, err
	} else if _, err := h.Tool(ctx, nameNodeClass, "-Ddfs.ha.namenode.id=0", "-format", "-force"); err != nil {
		return nil, err
	} else if err := os.CopyFS(h.path("name1"), os.DirFS(h.path("name0"))); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return h.StartNameNode(ctx, 0) })
	group.Go(func() error { return h.StartNameNode(ctx, 1) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	h.dataNode, err = e.startServer(ctx, "secure-datanode", h.address(2), h.command(dataNodeClass)...)
	if err != nil {
		return nil, err
	} else if err := h.Promote(ctx, 0); err != nil {
		return nil, err
	}
	return h, h.dataNode.await(ctx, func() error {
		_, err := h.Tool(ctx, shellClass, "-put", "-f", h.KDC.Config, "/ready")
		return err
	})
}

// Stop ends its JVMs before the environment does.
func (h *SecureHDFS) Stop() {
	for _, process := range append(h.NameNodes[:], h.dataNode) {
		process.Kill()
	}
}

func (h *SecureHDFS) path(name string) string { return filepath.Join(h.ConfDir, name) }
func (h *SecureHDFS) address(i int) string    { return "localhost:" + strconv.Itoa(h.ports[i]) }

func (h *SecureHDFS) configure(keytab string) error {
	const principal = "hdfs/_HOST@" + Realm
	site := []property{
		{"dfs.nameservices", Nameservice},
		{"dfs.ha.namenodes." + Nameservice, "0, 1"},
		{"dfs.client.failover.proxy.provider." + Nameservice, "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"},
		{"dfs.namenode.name.dir", "file://" + h.path("name") + "${dfs.ha.namenode.id}"},
		{"dfs.namenode.shared.edits.dir", "file://" + h.path("edits")},
		{"dfs.namenode.safemode.extension", "0"},
		{"dfs.namenode.keytab.file", keytab},
		{"dfs.namenode.kerberos.principal", principal},
		{"dfs.web.authentication.kerberos.principal", "HTTP/localhost@" + Realm},
		{"dfs.datanode.keytab.file", keytab},
		{"dfs.datanode.kerberos.principal", "${dfs.namenode.kerberos.principal}"},
		{"dfs.datanode.data.dir", "file://" + h.path("data")},
		{"dfs.datanode.hostname", "localhost"},
		{"dfs.datanode.address", h.address(2)},
		{"dfs.datanode.ipc.address", "localhost:0"},
		{"dfs.datanode.http.address", "localhost:0"},
		{"dfs.heartbeat.interval", "1"},
		{"dfs.replication", "1"},
		{"dfs.blocksize", "1m"}, // Files then take several blocks.
		{"dfs.permissions.enabled", "false"},
		{"dfs.block.access.token.enable", "true"},
		{"dfs.encrypt.data.transfer", "true"},
		{"dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding"},
		{"ignore.secure.ports.for.testing", "true"},
	}
	for i := range 2 {
		suffix := Nameservice + "." + strconv.Itoa(i)
		site = append(site, property{"dfs.namenode.rpc-address." + suffix, h.address(i)}, property{"dfs.namenode.http-address." + suffix, h.address(3 + i)})
	}
	return errors.Join(
		writeSite(h.ConfDir, "hdfs-site.xml", site),
		writeSite(h.ConfDir, "core-site.xml", []property{
			{"fs.defaultFS", "hdfs://" + Nameservice},
			{"hadoop.tmp.dir", h.path("tmp")},
			{"hadoop.security.authentication", "kerberos"},
			{"hadoop.rpc.protection", "privacy"},
			{"ipc.client.connect.max.retries", "1"},
			{"ipc.client.connect.retry.interval", "200"},
		}),
		os.WriteFile(h.path("simplelogger.properties"),
			[]byte(hadoopLogLevels+"org.slf4j.simpleLogger.log.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=info\n"), 0o644),
	)
}

func (h *SecureHDFS) command(class string, args ...string) []string {
	return slices.Concat([]string{"env", "KRB5CCNAME=" + h.path("hdfs.cache"), h.env.JDK.Java}, quickStart,
		[]string{"-Xmx512m", "-Djava.security.krb5.conf=" + h.KDC.Config, "-cp", h.ConfDir + ":" + h.jars + "/*", class}, args)
}

// Tool runs one of Hadoop's main classes as HDFS's superuser, and returns its output.
func (h *SecureHDFS) Tool(ctx context.Context, class string, args ...string) (string, error) {
	command := h.command(class, args...)
	return output(ctx, command[0], command[1:]...)
}

// StartNameNode starts one of the two as a standby.
func (h *SecureHDFS) StartNameNode(ctx context.Context, i int) (err error) {
	id := strconv.Itoa(i)
	h.NameNodes[i], err = h.env.startServer(ctx, "secure-namenode"+id, h.address(i), h.command(nameNodeClass, "-Ddfs.ha.namenode.id="+id)...)
	return err
}

// Promote makes a standby active.
func (h *SecureHDFS) Promote(ctx context.Context, i int) error {
	_, err := h.Tool(ctx, "org.apache.hadoop.hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", strconv.Itoa(i))
	return err
}

package testenv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/colinmarc/hdfs/v2"
)

const (
	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"
	shellClass    = "org.apache.hadoop.fs.FsShell"
)

// HDFS is a NameNode with one DataNode.
type HDFS struct {
	Address            string
	NameNode, DataNode *Process

	env             *Env
	dir             string
	jars            string
	dataNodeAddress string
}

// URL names a path on this HDFS.
func (h *HDFS) URL(path string) string { return "hdfs://" + h.Address + path }

// ClassPath holds Hadoop's client and this HDFS's settings.
func (h *HDFS) ClassPath() string { return h.dir + ":" + h.jars + "/*" }

// Tool runs one of Hadoop's main classes and returns its output.
func (h *HDFS) Tool(ctx context.Context, class string, args ...string) (string, error) {
	return output(ctx, h.launcher(), append([]string{class}, args...)...)
}

// FS is `hadoop fs`.
func (h *HDFS) FS(ctx context.Context, args ...string) (string, error) {
	return h.Tool(ctx, shellClass, args...)
}

func (h *HDFS) launcher() string { return filepath.Join(h.dir, "hadoop") }

func (e *Env) configureHDFS(ctx context.Context) error {
	ports, err := FreePorts(2)
	if err != nil {
		return err
	}
	if e.options.WellKnown {
		ports[0] = 8020
	}
	h := &HDFS{
		Address: "127.0.0.1:" + strconv.Itoa(ports[0]), dataNodeAddress: "127.0.0.1:" + strconv.Itoa(ports[1]),
		env: e, dir: filepath.Join(e.Dir, "hdfs"),
	}
	if err := checkFree("namenode", h.Address); err != nil {
		return err
	}
	if h.jars, err = e.Jars(ctx, "hadoop"); err != nil {
		return err
	}
	if err := os.Mkdir(h.dir, 0o755); err != nil {
		return err
	}
	e.HDFS = h
	folder := func(name string) string { return (&url.URL{Scheme: "file", Path: filepath.Join(h.dir, name)}).String() }
	return errors.Join(
		writeSite(h.dir, "core-site.xml", []property{
			{"fs.defaultFS", h.URL("")},
			{"hadoop.tmp.dir", filepath.Join(h.dir, "tmp")},
			{"mapreduce.jobtracker.staging.root.dir", filepath.Join(h.dir, "staging")},
		}),
		writeSite(h.dir, "hdfs-site.xml", []property{
			{"dfs.replication", "1"},
			{"dfs.namenode.name.dir", folder("name")},
			{"dfs.namenode.safemode.extension", "0"},
			{"dfs.namenode.http-address", "127.0.0.1:0"},
			{"dfs.namenode.datanode.registration.ip-hostname-check", "false"},
			{"dfs.datanode.data.dir", folder("data")},
			{"dfs.datanode.hostname", "127.0.0.1"},
			{"dfs.datanode.address", h.dataNodeAddress},
			{"dfs.datanode.ipc.address", "127.0.0.1:0"},
			{"dfs.datanode.http.address", "127.0.0.1:0"},
		}),
		os.WriteFile(filepath.Join(h.dir, "simplelogger.properties"), []byte(hadoopLogLevels), 0o644),
		writeLauncher(h.launcher(), slices.Concat([]string{e.JDK.Java}, quickStart, []string{"-cp", h.ClassPath()})),
	)
}

const hadoopLogLevels = `org.slf4j.simpleLogger.defaultLogLevel=warn
org.slf4j.simpleLogger.log.org.apache.hadoop.util.NativeCodeLoader=error
org.slf4j.simpleLogger.log.org.apache.hadoop.metrics2=error
`

func (h *HDFS) start(ctx context.Context) (err error) {
	if _, err := h.Tool(ctx, nameNodeClass, "-format", "-nonInteractive"); err != nil {
		return fmt.Errorf("format the namenode: %w", err)
	}
	start := func(name, address, class string) (*Process, error) {
		return h.env.startServer(ctx, name, address, h.env.JDK.Java, "-Xmx512m", "-XX:+UseSerialGC", "-cp", h.ClassPath(), class)
	}
	if h.NameNode, err = start("namenode", h.Address, nameNodeClass); err != nil {
		return err
	}
	if h.DataNode, err = start("datanode", h.dataNodeAddress, dataNodeClass); err != nil {
		return err
	}
	return h.DataNode.await(ctx, h.checkCapacity)
}

// Client connects as the user who runs the NameNode.
func (h *HDFS) Client() (*hdfs.Client, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	return hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{h.Address}, User: me.Username})
}

func (h *HDFS) checkCapacity() error {
	client, err := h.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	usage, err := client.StatFs()
	if err == nil && usage.Capacity == 0 {
		return errors.New("it has not reported to the namenode")
	}
	return err
}

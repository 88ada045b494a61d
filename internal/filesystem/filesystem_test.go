package filesystem

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocations(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("HADOOP_CONF_DIR", dir)
	for location, want := range map[string]string{
		"out/": "/out", "a:b": "/a:b", "file://" + dir + "/50%25 #1?": "/50%25 #1?", "FILE:" + dir + "/x": "/x",
	} {
		if _, got, err := Open(t.Context(), location); err != nil || got != dir+want {
			t.Errorf("%s: got %s, %v", location, got, err)
		}
	}
	// None of these may quietly become a local folder.
	for _, location := range []string{"s3://bucket/out", "hdfs:///out", "hdfs:/out", "file://host/out"} {
		if _, got, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "hdfs://namenode:port/path") {
			t.Errorf("%s: got %s, %v", location, got, err)
		}
	}
}

func TestHadoopSettings(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("SECOND", "b")
	resolve := func(authority string, extra ...string) string {
		text := "<configuration>"
		for _, setting := range append([]string{
			"fs.defaultFS=\n  hdfs://${ours} ", "ours=east", "dfs.nameservices=east, west,empty", "dfs.ha.namenodes.east=1, 2",
			"dfs.namenode.rpc-address.east.1=a:1", "dfs.namenode.rpc-address.east.2=${env.SECOND}:2", "dfs.namenode.rpc-address.west=c:3", "loop=${loop}${loop}",
		}, extra...) {
			name, value, _ := strings.Cut(setting, "=")
			text += "<property><name>" + name + "</name><value>" + value + "</value></property>"
		}
		if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text+"</configuration>"), 0o644); err != nil {
			t.Fatal(err)
		}
		found, err := findNameNodes(t.Context(), authority)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(found.name, found.options.Addresses)
	}
	for _, c := range [][2]string{
		{resolve(""), "east[a:1 b:2]"}, {resolve("west"), "west[c:3]"}, {resolve("host"), "host:8020[host:8020]"},
		{resolve("empty"), "has no dfs.namenode.rpc-address"}, {resolve("", "fs.defaultFS=viewfs://all"), "viewfs is not supported"},
		{resolve("", "dfs.encrypt.data.transfer.cipher.suites=SM4/CTR/NoPadding"), "SM4/CTR/NoPadding is not supported"},
		{resolve("", "hadoop.security.authentication=Kerberos"), "no dfs.namenode.kerberos.principal"},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

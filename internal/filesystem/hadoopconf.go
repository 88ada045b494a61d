package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"
)

const defaultNameNodePort = "8020"

// settings are those of HADOOP_CONF_DIR, or of where else Hadoop would look.
type settings hadoopconf.HadoopConf

var variable = regexp.MustCompile(`\$\{[^${}\s]+\}`)

func loadSettings() (settings, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" { // If that has none, the library goes on to another cluster's settings.
		if _, err = os.Stat(dir); err == nil {
			conf, err = hadoopconf.Load(dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read Hadoop's settings: %w", err)
	}
	raw, s := settings{}, settings{}
	for name, value := range conf {
		raw[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for name, value := range raw {
		const deepest, longest = 20, 1 << 16
		for depth := 0; depth < deepest && len(value) < longest; depth++ {
			value = variable.ReplaceAllStringFunc(value, func(reference string) string {
				key := reference[2 : len(reference)-1]
				if fromEnvironment, found := strings.CutPrefix(key, "env."); found {
					return cmp.Or(os.Getenv(fromEnvironment), reference)
				}
				return cmp.Or(raw[key], reference)
			})
		}
		s[name] = value
	}
	return s, nil
}

func (s settings) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(s[name], ",", " "))
}

// nameNodes resolves a URL's authority, which is a nameservice, a host with or without a port, or empty for fs.defaultFS.
func (s settings) nameNodes(authority string) (name string, addresses []string, err error) {
	if authority == "" {
		given, err := url.Parse(cmp.Or(s["fs.defaultFS"], s["fs.default.name"]))
		if err != nil || given.Host == "" {
			return "", nil, errors.New("the URL names no NameNode, and HADOOP_CONF_DIR has no fs.defaultFS that does: write hdfs://namenode:port/path")
		} else if given.Scheme != "hdfs" {
			return "", nil, fmt.Errorf("fs.defaultFS is %s, and %s is not supported: write hdfs://nameservice/path", given, given.Scheme)
		}
		authority = given.Host
	}
	if !slices.Contains(s.list("dfs.nameservices"), authority) {
		if _, _, err := net.SplitHostPort(authority); err != nil {
			authority += ":" + defaultNameNodePort
		}
		return authority, []string{authority}, nil
	}
	if addresses = hadoopconf.HadoopConf(s).NamenodesForNameservice(authority); len(addresses) == 0 {
		err = fmt.Errorf("the nameservice %s has no dfs.namenode.rpc-address in HADOOP_CONF_DIR", authority)
	}
	return authority, addresses, err
}

// rpcProtection is the strongest that is listed, which a NameNode with the same list chooses too.
func (s settings) rpcProtection() protection {
	listed := strings.ToLower(s["hadoop.rpc.protection"])
	if strings.Contains(listed, "privacy") {
		return sealed
	} else if strings.Contains(listed, "integrity") {
		return signed
	}
	return unprotected
}

// check refuses what the client library would get wrong.
func (s settings) check() error {
	method, suites := strings.ToLower(s["hadoop.security.authentication"]), s.list("dfs.encrypt.data.transfer.cipher.suites")
	switch {
	case method != "" && method != "simple" && method != "kerberos":
		return fmt.Errorf("hadoop.security.authentication=%s is not supported", method)
	case len(suites) > 0 && !slices.Contains(suites, "AES/CTR/NoPadding"):
		return fmt.Errorf("dfs.encrypt.data.transfer.cipher.suites=%s is not supported: only AES/CTR/NoPadding is", strings.Join(suites, ","))
	}
	return nil
}

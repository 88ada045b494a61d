package hadoop

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Settings are the properties of core-site.xml and hdfs-site.xml.
type Settings map[string]string

// List splits a setting at its commas.
func (s Settings) List(name string) []string {
	return strings.Fields(strings.ReplaceAll(s[name], ",", " "))
}

// IsTrue reports whether a setting is on.
func (s Settings) IsTrue(name string) bool { return strings.EqualFold(s[name], "true") }

// ClientSettings are those that HDFS leaves to each client to apply.
type ClientSettings struct {
	Umask uint32
	// Replication and BlockSize are zero if the cluster's own defaults apply.
	Replication uint32
	BlockSize   int64
	// SocketTimeout is how long DataNodes wait for each other.
	SocketTimeout time.Duration
}

// The modes of new files and folders, before the umask.
const (
	FileMode   = 0o666
	FolderMode = 0o777
)

// ChecksumChunk is the number of bytes that share one checksum. A block holds whole chunks.
const ChecksumChunk = 512

// ReadTimeout is how long a read waits for a silent DataNode before it tries another.
func (c ClientSettings) ReadTimeout() time.Duration { return min(c.SocketTimeout, 30*time.Second) }

func (s Settings) clientSettings() (ClientSettings, error) {
	invalid := func(name, want string) (ClientSettings, error) {
		return ClientSettings{}, fmt.Errorf("%s=%s is not %s", name, s[name], want)
	}
	umask, ok := parseUmask(cmp.Or(s["fs.permissions.umask-mode"], "022"))
	if !ok {
		return invalid("fs.permissions.umask-mode", "a umask such as 027 or u=rwx,g=rx,o=")
	}
	replication, err := strconv.ParseUint(cmp.Or(s["dfs.replication"], "0"), 10, 15)
	if err != nil {
		return invalid("dfs.replication", "a number of replicas")
	}
	blockSize, err := parseSize(cmp.Or(s["dfs.blocksize"], s["dfs.block.size"], "0"))
	if err != nil || blockSize%ChecksumChunk != 0 {
		return invalid("dfs.blocksize", "a multiple of 512 bytes, such as 128m")
	}
	milliseconds, err := strconv.ParseUint(cmp.Or(s["dfs.client.socket-timeout"], "0"), 10, 31)
	if err != nil {
		return invalid("dfs.client.socket-timeout", "a number of milliseconds")
	}
	return ClientSettings{
		Umask:         umask,
		Replication:   uint32(replication),
		BlockSize:     int64(blockSize),
		SocketTimeout: cmp.Or(time.Duration(milliseconds)*time.Millisecond, time.Minute),
	}, nil
}

// parseSize reads Hadoop's suffixes, which are powers of 1024.
func parseSize(text string) (uint64, error) {
	if strings.ContainsAny(text, "kmgtKMGT") {
		text += "iB"
	}
	return humanize.ParseBytes(text)
}

// parseUmask reads an octal mask, or a symbolic list of what is allowed: u=rwx,g=rx,o= is 027.
func parseUmask(text string) (umask uint32, ok bool) {
	if octal, err := strconv.ParseUint(text, 8, 9); err == nil {
		return uint32(octal), true
	}
	whoBits := map[rune]uint32{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777}
	whatBits := map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111}
	var allowed uint32
	for clause := range strings.SplitSeq(text, ",") {
		clause = strings.TrimSpace(clause)
		operator := strings.IndexAny(clause, "=+-")
		if operator < 0 {
			return 0, false
		}
		who, whoOK := unionOf(cmp.Or(clause[:operator], "a"), whoBits)
		what, whatOK := unionOf(clause[operator+1:], whatBits)
		if !whoOK || !whatOK {
			return 0, false
		}
		switch clause[operator] {
		case '=':
			allowed = allowed&^who | who&what
		case '+':
			allowed |= who & what
		case '-':
			allowed &^= who & what
		}
	}
	return 0o777 &^ allowed, true
}

func unionOf(letters string, bits map[rune]uint32) (union uint32, ok bool) {
	for _, letter := range letters {
		if bits[letter] == 0 {
			return 0, false
		}
		union |= bits[letter]
	}
	return union, true
}

// Package sidecar is the REST server that runs beside each Cassandra node, and
// its client. Routes and JSON are those of Apache Cassandra Sidecar.
package sidecar

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// DefaultPort is where a sidecar listens, on its node's address.
const DefaultPort = 9043

// JobPrefix starts the name of a job's snapshot, which no other snapshot shares.
const JobPrefix = "cassbridge-"

// ApacheSnapshotTTL is how long Cassandra keeps a job's snapshot that Apache's sidecar took. It cannot be renewed, so it is far longer than a job.
const ApacheSnapshotTTL = 7 * 24 * time.Hour

const (
	healthRoute = "/api/v1/__health"
	jobsRoute   = "/api/v1/cassbridge/jobs"
	// serverName is in the Server header of our replies, and tells them from those of Apache's sidecar.
	serverName = "cassbridge"
	// behalfHeader names, percent-encoded, the role that a bridge works for.
	behalfHeader = "Cassbridge-For"
	// progressHeader asks for 102 replies while the work advances.
	progressHeader = "Cassbridge-Progress"

	xxHashHeader     = "cassandra-content-xxhash32"
	xxHashSeedHeader = xxHashHeader + "-seed"
	// statusChecksumMismatch is Apache's own code.
	statusChecksumMismatch = 455
)

// Snapshot names a snapshot of one table.
type Snapshot struct {
	Keyspace string `json:"keyspace"`
	Table    string `json:"table"`
	Name     string `json:"name"`
}

// None of these can leave a folder, or pass for an option of nodetool.
var (
	schemaName    = regexp.MustCompile(`^\w{1,255}$`)
	snapshotName  = regexp.MustCompile(`^\w[\w.-]{0,199}$`)
	componentName = regexp.MustCompile(`^\w[\w+-]{0,250}\.(db|txt|cql|json|crc32)$`)
	uploadID      = regexp.MustCompile(`^[0-9a-fA-F:-]{36,110}$`)
	uploadedName  = regexp.MustCompile(`^[a-z]{2}-[0-9a-z_]{1,40}-[a-z]{1,10}-[\w+-]{1,150}\.(db|txt|crc32)$`)
	ttlValue      = regexp.MustCompile(`^\d{1,9}[dhms]$`)
)

// Validate checks that the names are ones that Cassandra allows.
func (s Snapshot) Validate() error {
	switch {
	case !schemaName.MatchString(s.Keyspace):
		return statusf(http.StatusBadRequest, "invalid keyspace name %.100q", s.Keyspace)
	case !schemaName.MatchString(s.Table):
		return statusf(http.StatusBadRequest, "invalid table name %.100q", s.Table)
	case !snapshotName.MatchString(s.Name):
		return statusf(http.StatusBadRequest, "invalid snapshot name %.100q", s.Name)
	}
	return nil
}

// FileInfo is one file in a snapshot's listing.
type FileInfo struct {
	Size         int64  `json:"size"`
	Host         string `json:"host"`
	Port         int    `json:"port"`
	DataDirIndex int    `json:"dataDirIndex"`
	SnapshotName string `json:"snapshotName"`
	KeySpaceName string `json:"keySpaceName"`
	// TableName is the table's folder: its name, a dash and its id.
	TableName string `json:"tableName"`
	FileName  string `json:"fileName"`
}

// isListed is true of the files that a read may need, which are also the only ones that Apache's sidecar sends.
func isListed(name string) bool {
	return strings.HasSuffix(name, ".db") || strings.HasSuffix(name, "TOC.txt")
}

type listing struct {
	Files []FileInfo `json:"snapshotFilesInfo"`
}

type renewal struct {
	LeaseSeconds float64 `json:"leaseSeconds"`
}

// Upload names the SSTables that are staged for one table, and imported together.
// An ID of the form JOB:ATTEMPT shares its lease with the job's others, and is removed with JOB.
type Upload struct{ ID, Keyspace, Table string }

func jobOf(id string) string { return strings.SplitN(id, ":", 2)[0] }

// ValidUploadID reports whether a sidecar takes id.
func ValidUploadID(id string) bool { return uploadID.MatchString(id) }

// The states of a Replica.
const (
	Normal    = "Normal"
	Joining   = "Joining"
	Replacing = "Replacing"
	Leaving   = "Leaving"
	Moving    = "Moving"
)

// Replica is a node, as the reply to token-range-replicas has it.
type Replica struct {
	State      string `json:"state"`
	Status     string `json:"status"`
	FQDN       string `json:"fqdn"`
	Address    string `json:"address"`
	Port       int    `json:"port"`
	Datacenter string `json:"datacenter"`
}

// StatusError is a refusal, as its JSON body has it.
type StatusError struct {
	Status  string `json:"status"`
	Code    int    `json:"code"`
	Message string `json:"message"`

	retryAfter time.Duration
}

func (e *StatusError) Error() string { return e.Message }

func statusf(code int, format string, args ...any) *StatusError {
	return &StatusError{Status: http.StatusText(code), Code: code, Message: fmt.Sprintf(format, args...)}
}

package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/internal/allow"
	"cassbridge/sidecar"
)

const commitVersion = 1

// commit is a load whose uploads are whole. It is saved on the sidecars before
// the first import, and is all that it takes to finish the job from anywhere.
type commit struct {
	FormatVersion int        `json:"format_version"`
	Job           string     `json:"job"`
	Schema        cql.Schema `json:"schema"`
	// ReplicaHash stands for the replicas that the files were divided for, and HostIDs has their ids by their addresses.
	// A commit that lacks both has Layout, which stands for the whole ring and its addresses.
	ReplicaHash string            `json:"replica_hash,omitempty"`
	HostIDs     map[string]string `json:"host_ids,omitempty"`
	Layout      string            `json:"layout,omitempty"`

	Clock       time.Time           `json:"clock"`
	Consistency cluster.Consistency `json:"consistency"`
	Datacenter  string              `json:"datacenter"`
	Allow       allow.Set           `json:"allow,omitempty"`
	// Restored is nil unless the input has dumps whose write times are restored.
	Restored *restoredDump `json:"restored,omitempty"`
	// TruncatedAt is the table's last truncation before the first import.
	TruncatedAt time.Time `json:"truncated_at,omitzero"`

	// Files counts those sent to each node. The Missed nodes lack some, and never import.
	Files   map[string]int `json:"files"`
	Missed  failures       `json:"missed"`
	Summary LoadSummary    `json:"summary"`
	// Apart has, for each node whose sidecar cannot gather them, the uploads to import one by one, with their numbers of files.
	Apart map[string]map[string]int `json:"apart,omitempty"`

	// UploadsHash stands for the receipts of a load through Flight. Such a load keeps its Outcome
	// when it has finished, since a client that repeats its commit must get the same answer.
	UploadsHash string      `json:"uploads_hash,omitempty"`
	Outcome     *LoadResult `json:"outcome,omitempty"`

	// everyReplica is not saved: whoever resumes a job by hand learns of a missed replica from the exit code.
	everyReplica bool
}

// LoadResult describes a load that met its consistency level.
type LoadResult struct {
	LoadSummary
	Job   string `json:"job"`
	Table string `json:"table"`
	// Clock is the default write time, and when TTLs began.
	Clock time.Time `json:"clock"`
	// Imported are the nodes that serve all their rows, and Missed has why the other replicas do not.
	Imported []string          `json:"imported"`
	Missed   map[string]string `json:"missed"`
	// Advice says what is left to mend. It is empty if nothing is.
	Advice string `json:"advice,omitempty"`
}

func (c *commit) result(t *target) *LoadResult {
	return &LoadResult{LoadSummary: c.Summary, Job: c.Job, Table: t.table.String(), Clock: c.Clock, Imported: []string{}, Missed: maps.Clone(c.Missed)}
}

// nodes lists those that were sent any file.
func (c *commit) nodes() []string { return slices.Sorted(maps.Keys(c.Files)) }

// staged lists the nodes that have all their files.
func (c *commit) staged() []string { return c.Missed.without(c.nodes()) }

// without returns those of some nodes that have not failed.
func (f failures) without(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return f[node] != "" })
}

func parseCommit(text []byte) (*commit, error) {
	c := &commit{}
	if err := json.Unmarshal(text, c); err != nil {
		return nil, err
	}
	if c.FormatVersion != commitVersion {
		return nil, fmt.Errorf("its commit has format version %d, which needs a later cassbridge", c.FormatVersion)
	}
	return c, nil
}

// findCommit asks every node of the ring for a job's commit. It returns nil if none of those that answer has one.
func (b *Bridge) findCommit(ctx context.Context, job string) (found *commit, unreachable failures, err error) {
	nodes, err := b.nodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	var texts [][]byte
	unreachable = onEach(nodes, func(node string) error {
		text, err := b.sidecars.Commit(ctx, node, job)
		if sidecar.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		texts = append(texts, text)
		return nil
	})
	for _, text := range texts {
		found, err = parseCommit(text)
		if err != nil {
			return nil, nil, fmt.Errorf("job %s: %w", job, err)
		}
		if found.Outcome != nil { // A node may have missed it.
			break
		}
	}
	return found, unreachable, nil
}

// replicaHash stands for which node owns which of the table's tokens, whatever their addresses are.
// Nodes of datacenters that hold none of the table play no part.
func (t *target) replicaHash() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(t.replication) // A hash takes anything.
	nodes := t.replicaNodes()
	slices.SortFunc(nodes, func(a, b *cluster.Node) int { return strings.Compare(a.HostID, b.HostID) })
	for _, node := range nodes {
		fmt.Fprintf(sum, "%q %q %q %d\n", node.HostID, node.Datacenter, node.Rack, node.Tokens)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// hostIDs has the replicas' by their addresses.
func (t *target) hostIDs() map[string]string {
	ids := map[string]string{}
	for _, node := range t.replicaNodes() {
		ids[node.Address] = node.HostID
	}
	return ids
}

// fitsRing reports whether the commit's files are still divided as the ring needs them.
func (c *commit) fitsRing(t *target) bool {
	if c.ReplicaHash == "" {
		return c.Layout == t.layout()
	}
	return c.ReplicaHash == t.replicaHash()
}

// withAddressesOf returns a copy of the commit that names each node by the address that it has now.
func (c *commit) withAddressesOf(t *target) *commit {
	moved := map[string]string{}
	addresses := map[string]string{}
	for address, id := range t.hostIDs() {
		addresses[id] = address
	}
	for address, id := range c.HostIDs {
		moved[address] = addresses[id]
	}
	current := *c
	current.HostIDs = renameKeys(c.HostIDs, moved)
	current.Files = renameKeys(c.Files, moved)
	current.Missed = renameKeys(c.Missed, moved)
	current.Apart = renameKeys(c.Apart, moved)
	return &current
}

func renameKeys[V any](values map[string]V, newKeys map[string]string) map[string]V {
	renamed := map[string]V{}
	for key, value := range values {
		if newKey := newKeys[key]; newKey != "" {
			key = newKey
		}
		renamed[key] = value
	}
	return renamed
}

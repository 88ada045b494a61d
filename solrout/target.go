package solrout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxTargets, maxCopies = 64, 64
	// refreshTimeout keeps a node that hangs from holding up the news of a new leader.
	refreshTimeout = 10 * time.Second
)

// target is one whole index: a SolrCloud collection, or standalone cores.
type target struct {
	name string
	// collection is empty for standalone cores.
	collection, routeField string
	// byName is set if a route's value is a shard's name, and is not hashed.
	byName bool
	// shards are sorted by hash. A collection's are replaced when its state changes.
	shards atomic.Pointer[[]shard]

	mu sync.Mutex
	// nodes are the base URLs that can tell a collection's state.
	nodes               []string
	refreshed, troubled time.Time

	// lanes has a *lane for each place.
	lanes sync.Map
}

type shard struct {
	name  string
	first int32
	// cores are all copies of a standalone shard, and a collection's leader if it has one.
	cores []string
}

// place is where a batch goes: a shard's leader, whichever that is at the time, or one standalone core.
type place struct {
	shard string
	copy  int
}

func (t *target) String() string { return t.name }
func (t *target) isCloud() bool  { return t.collection != "" }

func parseTarget(text string, seen map[string]bool) (*target, error) {
	t, parts := &target{name: text}, strings.Split(text, ",")
	shards := make([]shard, len(parts))
	for i, part := range parts {
		name, cores, named := strings.Cut(part, "=")
		if named = named && !strings.Contains(name, "/"); !named {
			name, cores = "shard"+strconv.Itoa(i+1), part
		}
		shards[i] = shard{name: strings.TrimSpace(name), first: firstHash(i, len(parts))}
		if i > 0 && named != t.byName || slices.ContainsFunc(shards[:i], func(s shard) bool { return s.name == shards[i].name }) {
			return nil, errors.New("give every shard of a target a name of its own, or none")
		}
		t.byName = named
		for core := range strings.SplitSeq(cores, "|") {
			core = strings.TrimRight(strings.Replace(strings.TrimSpace(core), "/#/", "/", 1), "/") // The admin page's address has a #.
			switch address, err := url.Parse(core); {
			case strings.Contains(core, "@"):
				return nil, errors.New("a URL of Solr's cannot hold a login; give --solr-username")
			case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.Path == "" || strings.ContainsAny(core, "?#"):
				return nil, fmt.Errorf("%.200q is no URL such as http://host:8983/solr/orders", core)
			case seen[core] || len(shards[i].cores) == maxCopies:
				return nil, fmt.Errorf("%s is listed twice, or its shard has more than %d copies", core, maxCopies)
			}
			seen[core], shards[i].cores = true, append(shards[i].cores, core)
		}
	}
	t.shards.Store(&shards)
	return t, nil
}

func (t *target) places() (all []place) {
	for _, s := range *t.shards.Load() {
		for i := range max(len(s.cores), 1) {
			all = append(all, place{s.name, i})
		}
	}
	return all
}

// copies is the number of cores that a shard's documents are sent to.
func (t *target) copies(name string) int {
	if t.isCloud() {
		return 1
	}
	shards := *t.shards.Load()
	return len(shards[slices.IndexFunc(shards, func(s shard) bool { return s.name == name })].cores)
}

// core is where a place is now.
func (p place) core(t *target) (string, error) {
	for _, s := range *t.shards.Load() {
		if s.name == p.shard && len(s.cores) > 0 {
			return s.cores[p.copy], nil
		} else if s.name == p.shard {
			return "", fmt.Errorf("%s of %s has no leader", s.name, t)
		}
	}
	return "", errShardGone
}

var errShardGone = errLasting{errors.New("a shard has been split or deleted")}

// shardOf is nil if the route names none.
func (t *target) shardOf(route []byte) *shard {
	shards := *t.shards.Load()
	if len(shards) == 1 && (!t.byName || t.isCloud() && t.routeField == "") {
		return &shards[0]
	} else if !t.byName {
		hash := routeHash(route)
		return &shards[sort.Search(len(shards)-1, func(i int) bool { return shards[i+1].first > hash })]
	} else if at := slices.IndexFunc(shards, func(s shard) bool { return s.name == string(route) }); at >= 0 {
		return &shards[at]
	}
	return nil
}

// noteTrouble reports whether it is time to tell the user again.
func (t *target) noteTrouble() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.troubled) < 30*time.Second {
		return false
	}
	t.troubled = time.Now()
	return true
}

// discover tells a collection from cores.
func (s *Solr) discover(ctx context.Context, t *target) error {
	shards := *t.shards.Load()
	first := shards[0].cores[0]
	node, name := path.Split(first)
	t.collection, t.nodes = name, []string{strings.TrimSuffix(node, "/")}
	named, count := t.byName, len(t.places())
	err := s.readState(ctx, t, t.nodes[0])
	switch {
	case codeOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), "not running in SolrCloud mode"):
		if t.collection, err = "", nil; named && s.options.RouteBy == "" {
			err = errors.New("shards with names need --route-by")
		}
	case err != nil:
	case count > 1 || named:
		err = fmt.Errorf("%s is of a SolrCloud, which knows its shards: give one URL, the collection's", first)
	case t.byName && t.routeField == "" && len(t.places()) > 1:
		err = fmt.Errorf("%s has the implicit router and no router.field, so nothing says where a document belongs", t)
	}
	return err
}

// refresh reads a collection's state unless that has been done since. If no node answers, the old state stays.
func (s *Solr) refresh(ctx context.Context, t *target, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isCloud() || t.refreshed.After(since) {
		return
	}
	for range len(t.nodes) {
		asking, cancel := context.WithTimeout(ctx, refreshTimeout)
		err := s.readState(asking, t, t.nodes[0])
		if cancel(); err == nil {
			break
		}
		t.nodes = append(t.nodes[1:], t.nodes[0])
	}
	t.refreshed = time.Now()
}

type collectionState struct {
	Router struct{ Name, Field string }
	Shards map[string]struct {
		Range, State string
		Replicas     map[string]struct {
			Core, State, Leader string
			BaseURL             string `json:"base_url"`
		}
	}
}

func (s *Solr) readState(ctx context.Context, t *target, node string) error {
	var reply struct {
		Cluster struct{ Collections map[string]collectionState }
	}
	if err := s.call(ctx, node+"/admin/collections", url.Values{"action": {"CLUSTERSTATUS"}, "collection": {t.collection}}, nil, &reply); err != nil {
		return err
	}
	found := slices.Sorted(maps.Keys(reply.Cluster.Collections))
	if len(found) != 1 {
		return fmt.Errorf("%s stands for the collections %v; name one", t, found)
	}
	state, shards := reply.Cluster.Collections[found[0]], []shard{}
	for name, described := range state.Shards {
		if described.State != "active" {
			continue
		}
		low, _, _ := strings.Cut(described.Range, "-")
		first, _ := strconv.ParseUint(low, 16, 32) // The implicit router has no ranges.
		sh := shard{name: name, first: int32(first)}
		for _, replica := range described.Replicas {
			if replica.Leader == "true" && replica.State == "active" {
				sh.cores = []string{replica.BaseURL + "/" + url.PathEscape(replica.Core)}
			}
			if !slices.Contains(t.nodes, replica.BaseURL) {
				t.nodes = append(t.nodes, replica.BaseURL)
			}
		}
		shards = append(shards, sh)
	}
	if router := state.Router.Name; router != "compositeId" && router != "implicit" || len(shards) == 0 {
		return fmt.Errorf("%s has no active shard, or its router %q is not supported", t, router)
	}
	slices.SortFunc(shards, func(a, b shard) int { return cmp.Or(cmp.Compare(a.first, b.first), strings.Compare(a.name, b.name)) })
	if t.shards.Store(&shards); t.refreshed.IsZero() { // An alias may come to stand for another collection.
		t.collection, t.routeField, t.byName, t.refreshed = found[0], state.Router.Field, state.Router.Name == "implicit", time.Now()
	}
	return nil
}

// onCore makes a call to a place, and follows its leader.
func (s *Solr) onCore(ctx context.Context, t *target, p place, handler string, parameters url.Values, body []byte, result any) error {
	return s.persist(ctx, t, func() error {
		core, err := p.core(t)
		if errors.Is(err, errShardGone) && parameters.Get("distrib") == "" {
			core, err = t.places()[0].core(t) // Any leader forwards a document to its new shard.
		}
		if err != nil {
			return err
		}
		return s.call(ctx, core+handler, parameters, body, result)
	})
}

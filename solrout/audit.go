package solrout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"cassbridge/internal/externalsort"
)

const (
	auditMemory       = 256 << 20
	deletionsPerBatch = 500
)

// Mark stands for a document in a target, within one process.
type Mark uint64

var markSeed, secondSeed = maphash.MakeSeed(), maphash.MakeSeed()

func markOf(target int, id []byte) Mark { return Mark(maphash.Bytes(markSeed, id) + uint64(target)) }

// MarkOf is that of a dead letter's document.
func (s *Solr) MarkOf(letter DeadLetter) Mark {
	return markOf(slices.IndexFunc(s.targets, func(t *target) bool { return t.name == letter.Target }), []byte(letter.ID))
}

// Audit compares the table's ids with each core's. It sorts both together, so that all records of one id meet:
//
//	| mark (8 bytes) | second hash (7) | target (1) | place (4) | version (8) | id's length (4) | id | route |
//
// A row's record has the first place of its shard, and ends with a version of -1.
type Audit struct {
	solr   *Solr
	sorter *externalsort.Sorter
	// places are each target's at the audit's start, and firstPlace has where a shard's are among them.
	places     [][]place
	firstPlace []map[string]int
	baselines  [][]int64

	mu     sync.Mutex
	record []byte
}

const isRow, headBytes = -1, 16

// NewAudit goes by the shards as they are now.
func (s *Solr) NewAudit(ctx context.Context, baseline Baseline) (a *Audit, err error) {
	a = &Audit{solr: s}
	for _, t := range s.targets {
		s.refresh(ctx, t, time.Now())
		places, first := t.places(), map[string]int{}
		versions := make([]int64, len(places))
		for i, p := range places {
			first[p.shard], versions[i] = i-p.copy, baseline[baselineKey(t, p)]
		}
		a.places, a.firstPlace, a.baselines = append(a.places, places), append(a.firstPlace, first), append(a.baselines, versions)
	}
	a.sorter, err = externalsort.New(externalsort.Options{Memory: auditMemory, Workers: 1, Dir: s.options.TempDir, Compare: bytes.Compare})
	return a, err
}

// Close frees the sort.
func (a *Audit) Close() { a.sorter.Close() }

// add needs mu.
func (a *Audit) add(target int, doc stored, place int) error {
	r := binary.BigEndian.AppendUint64(a.record[:0], uint64(markOf(target, doc.id)))
	r = binary.BigEndian.AppendUint64(r, maphash.Bytes(secondSeed, doc.id)<<8|uint64(target))
	if r = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(r, uint32(place)), uint64(doc.version)); doc.version != isRow {
		r = append(append(binary.BigEndian.AppendUint32(r, uint32(len(doc.id))), doc.id...), doc.route...)
	}
	a.record = r
	return a.sorter.Buffers[0].Add(r)
}

func (a *Audit) placeOf(target int, shard string) (int, error) {
	if first, known := a.firstPlace[target][shard]; known {
		return first, nil
	}
	return 0, fmt.Errorf("the shards of %s changed while it was checked", a.solr.targets[target])
}

// Expect takes each of the table's documents, from any goroutine.
func (a *Audit) Expect(d *Document) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, t := range a.solr.targets {
		if s := t.shardOf(d.routes[i]); s != nil && d.Fault == "" {
			if first, err := a.placeOf(i, s.name); err != nil {
				return err
			} else if err := a.add(i, stored{id: d.ID, version: isRow}, first); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadIndex takes each core's documents. It comes after a Commit, and may run beside Expect.
func (a *Audit) ReadIndex(ctx context.Context) error {
	return a.solr.eachPlace(ctx, func(ctx context.Context, i int, t *target, p place) error {
		first, err := a.placeOf(i, p.shard)
		if err != nil {
			return err
		}
		return a.solr.eachStored(ctx, t, p, func(doc stored) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			return a.add(i, doc, first+p.copy)
		})
	})
}

// Extra is a document in a shard where the table has none of that id.
type Extra struct {
	Target string `json:"target"`
	Shard  string `json:"shard"`
	Core   string `json:"core,omitempty"`
	ID     string `json:"id"`
	// Recent is set if it was written after the feed began, so that its row may be too.
	Recent bool `json:"recent"`
}

// Findings are sorted.
type Findings struct {
	// Missing are absent from a core, or there as they were before the feed. Shared are the ids of several rows.
	Missing, Shared []Mark
}

// Comparison says what to do beside finding what is missing.
type Comparison struct {
	// Excused are known not to have been written.
	Excused map[Mark]bool
	// OnExtra may be nil. Prune deletes those that are not Recent.
	OnExtra func(Extra) error
	Prune   bool
}

type sighting struct {
	place   int
	version int64
}

// Compare ends the audit.
func (a *Audit) Compare(ctx context.Context, c Comparison) (found Findings, err error) {
	if err := a.sorter.Finish(ctx); err != nil {
		return found, err
	}
	v := &verdicts{Audit: a, Comparison: c, ctx: ctx, deletions: map[[2]int][]deletion{}}
	records := a.sorter.Merge(ctx, a.sorter.Slices(1)[0])
	for err == nil && records.Next() {
		if r := records.Record(); bytes.Equal(r[:headBytes], v.head) {
			v.note(r)
		} else if err = v.judge(); err == nil {
			v.head, v.sightings, v.rows = append(v.head[:0], r[:headBytes]...), v.sightings[:0], 0
			v.note(r)
		}
	}
	if err == nil && records.Err() == nil {
		err = v.judge()
	}
	for where := range v.deletions {
		if err == nil {
			err = v.flush(where)
		}
	}
	return v.found, cmp.Or(err, records.Err())
}

type verdicts struct {
	*Audit
	Comparison
	ctx   context.Context
	found Findings
	// deletions wait by target and place.
	deletions map[[2]int][]deletion

	// These are of the id at hand. Its name is | length | id | route |.
	head, name []byte
	sightings  []sighting
	rows       int
	// home is the first place of its row's shard.
	home int
}

func (v *verdicts) note(record []byte) {
	s := sighting{int(binary.BigEndian.Uint32(record[headBytes:])), int64(binary.BigEndian.Uint64(record[headBytes+4:]))}
	if s.version == isRow {
		v.rows, v.home = v.rows+1, s.place
		return
	} else if n := len(v.sightings); n > 0 && v.sightings[n-1].place == s.place { // The core was listed twice, and this is the later version.
		v.sightings = v.sightings[:n-1]
	}
	v.sightings, v.name = append(v.sightings, s), append(v.name[:0], record[headBytes+12:]...)
}

func (v *verdicts) judge() error {
	if v.head == nil || v.Excused[Mark(externalsort.Key(v.head))] { // A row that could not be placed may still have its old document.
		return nil
	}
	mark, target := Mark(externalsort.Key(v.head)), int(v.head[headBytes-1])
	if v.rows > 1 {
		v.found.Shared = append(v.found.Shared, mark)
		return nil
	}
	places, lacking := v.places[target], 0
	for i := v.home; v.rows > 0 && i < len(places) && places[i].shard == places[v.home].shard; i++ {
		lacking++
	}
	for _, s := range v.sightings {
		isOld := s.version > 0 && s.version <= v.baselines[target][s.place]
		if v.rows == 0 || s.place-places[s.place].copy != v.home {
			if err := v.extra(target, s, isOld); err != nil {
				return err
			}
		} else if !isOld {
			lacking--
		}
	}
	if lacking > 0 {
		v.found.Missing = append(v.found.Missing, mark)
	}
	return nil
}

func (v *verdicts) extra(target int, s sighting, isOld bool) error {
	if v.OnExtra == nil {
		return nil
	}
	t, p, where := v.solr.targets[target], v.places[target][s.place], [2]int{target, s.place}
	idEnd := 4 + binary.BigEndian.Uint32(v.name)
	e, route := Extra{Target: t.name, Shard: p.shard, ID: string(v.name[4:idEnd]), Recent: !isOld && s.version > 0}, string(v.name[idEnd:])
	if !t.isCloud() {
		e.Core = baselineKey(t, p)
	} else if t.byName {
		route = p.shard
	}
	if err := v.OnExtra(e); err != nil || !v.Prune || !isOld {
		return err
	} else if v.deletions[where] = append(v.deletions[where], deletion{e.ID, s.version, route}); len(v.deletions[where]) < deletionsPerBatch {
		return nil
	}
	return v.flush(where)
}

func (v *verdicts) flush(where [2]int) error {
	defer delete(v.deletions, where)
	return v.solr.delete(v.ctx, v.solr.targets[where[0]], v.places[where[0]][where[1]], v.deletions[where])
}

// Mend sends a document again to the targets that miss it, or with giveUp rejects it there.
func (g *Sending) Mend(d *Document, found Findings, giveUp bool) (err error) {
	for i := 0; i < len(g.open) && err == nil; i++ {
		_, missing := slices.BinarySearch(found.Missing, markOf(i, d.ID))
		if _, shared := slices.BinarySearch(found.Shared, markOf(i, d.ID)); shared {
			err = g.addTo(i, d, "another row has the same id, and Solr keeps only one of them")
		} else if missing && giveUp {
			err = g.addTo(i, d, "Solr took it each time, and its shard does not have it")
		} else if missing {
			err = g.addTo(i, d, d.Fault)
		}
	}
	return err
}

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

var markSeed = maphash.MakeSeed()

func markOf(target int, id []byte) Mark { return Mark(maphash.Bytes(markSeed, id) + uint64(target)) }

// MarkOf is that of a dead letter's document.
func (s *Solr) MarkOf(letter DeadLetter) Mark {
	return markOf(slices.IndexFunc(s.targets, func(t *target) bool { return t.name == letter.Target }), []byte(letter.ID))
}

// Audit compares the table's ids with each core's. It sorts both together, so that all records of one id meet:
//
//	| mark (8 bytes) | target (1) | id's length (4) | id | place (4) | version (8) | route |
//
// A row's record has the first place of its shard, and a version of -1.
type Audit struct {
	solr     *Solr
	baseline Baseline
	sorter   *externalsort.Sorter
	// places are each target's at the audit's start, and firstPlace has where a shard's are among them.
	places     [][]place
	firstPlace []map[string]int

	mu     sync.Mutex
	record []byte
}

const isRow = -1

// NewAudit comes after a Commit.
func (s *Solr) NewAudit(ctx context.Context, baseline Baseline) (a *Audit, err error) {
	a = &Audit{solr: s, baseline: baseline}
	for _, t := range s.targets {
		s.refresh(ctx, t, time.Now())
		places, first := t.places(), map[string]int{}
		for i, p := range places {
			first[p.shard] = i - p.copy
		}
		a.places, a.firstPlace = append(a.places, places), append(a.firstPlace, first)
	}
	a.sorter, err = externalsort.New(externalsort.Options{Memory: auditMemory, Workers: 1, Dir: s.options.TempDir, Compare: bytes.Compare})
	return a, err
}

// Close frees the sort.
func (a *Audit) Close() { a.sorter.Close() }

// add needs mu.
func (a *Audit) add(target int, id []byte, place int, version int64, route scalar) error {
	r := append(binary.BigEndian.AppendUint64(a.record[:0], uint64(markOf(target, id))), byte(target))
	r = append(binary.BigEndian.AppendUint32(r, uint32(len(id))), id...)
	a.record = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(r, uint32(place)), uint64(version)), route...)
	return a.sorter.Buffers[0].Add(a.record)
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
			} else if err := a.add(i, d.ID, first, isRow, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadIndex takes each core's documents. It may run beside Expect.
func (a *Audit) ReadIndex(ctx context.Context) error {
	return a.solr.eachPlace(ctx, func(ctx context.Context, i int, t *target, p place) error {
		return a.solr.eachStored(ctx, t, p, func(docs []storedDocument) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			first, err := a.placeOf(i, p.shard)
			for j := 0; j < len(docs) && err == nil; j++ {
				err = a.add(i, []byte(docs[j].ID), first+p.copy, docs[j].Version, docs[j].Other)
			}
			return err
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
	route   string
}

// Compare ends the audit.
func (a *Audit) Compare(ctx context.Context, c Comparison) (found Findings, err error) {
	if err := a.sorter.Finish(ctx); err != nil {
		return found, err
	}
	v := &verdicts{Audit: a, Comparison: c, ctx: ctx, deletions: map[[2]int][]deletion{}}
	var head []byte
	var sightings []sighting
	records := a.sorter.Merge(ctx, a.sorter.Slices(1)[0])
	for records.Next() && err == nil {
		r := records.Record()
		size := 13 + int(binary.BigEndian.Uint32(r[9:]))
		if !bytes.Equal(r[:size], head) {
			err = v.judge(head, sightings)
			head, sightings = append(head[:0], r[:size]...), sightings[:0]
		}
		if s := (sighting{int(binary.BigEndian.Uint32(r[size:])), int64(binary.BigEndian.Uint64(r[size+4:])), string(r[size+12:])}); len(sightings) < 2 || s != sightings[len(sightings)-2] {
			sightings = append(sightings, s)
		}
	}
	if err == nil && records.Err() == nil {
		err = v.judge(head, sightings)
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
}

func (v *verdicts) judge(head []byte, sightings []sighting) error {
	if len(head) == 0 {
		return nil
	}
	mark, target, id := Mark(externalsort.Key(head)), int(head[8]), head[13:]
	t, places := v.solr.targets[target], v.places[target]
	rows, lacking := 0, 0
	for _, s := range sightings {
		p := places[s.place]
		if s.version == isRow {
			rows, lacking = rows+1, lacking+t.copies(p.shard)
			continue
		}
		isOld := s.version > 0 && len(v.baseline) > 0 && s.version <= v.baseline[baselineKey(t, p)]
		if slices.Contains(sightings, sighting{s.place - p.copy, isRow, ""}) {
			if !isOld {
				lacking--
			}
		} else if !v.Excused[mark] { // A row that could not be placed still has its old document.
			if err := v.extra(target, s, string(id), isOld); err != nil {
				return err
			}
		}
	}
	if v.Excused[mark] {
		return nil
	} else if rows > 1 {
		v.found.Shared = append(v.found.Shared, mark)
	} else if lacking > 0 {
		v.found.Missing = append(v.found.Missing, mark)
	}
	return nil
}

func (v *verdicts) extra(target int, s sighting, id string, isOld bool) error {
	if v.OnExtra == nil {
		return nil
	}
	t, p, where := v.solr.targets[target], v.places[target][s.place], [2]int{target, s.place}
	e := Extra{Target: t.name, Shard: p.shard, ID: id, Recent: !isOld && s.version > 0}
	if !t.isCloud() {
		e.Core = baselineKey(t, p)
	} else if t.byName {
		s.route = p.shard
	}
	if err := v.OnExtra(e); err != nil || !v.Prune || !isOld {
		return err
	} else if v.deletions[where] = append(v.deletions[where], deletion{id, s.version, s.route}); len(v.deletions[where]) < deletionsPerBatch {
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

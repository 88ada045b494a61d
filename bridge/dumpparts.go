package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strconv"
	"strings"

	"cassbridge/hdfsout"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
	"cassbridge/sidecar"
)

const maxParts = 100_000

// Part is one process's share of a job. The zero value is the whole.
type Part struct {
	// Number runs from 1 to Count.
	Number, Count int
	// Job, if set, tells this run's parts from those of any other.
	Job string
}

// ParsePart reads K/N.
func ParsePart(text string) (part Part, err error) {
	number, count, _ := strings.Cut(text, "/")
	part.Number, _ = strconv.Atoi(strings.TrimSpace(number)) // Zero is refused.
	part.Count, _ = strconv.Atoi(strings.TrimSpace(count))
	if part.Number < 1 || part.Number > part.Count || part.Count > maxParts {
		return part, fmt.Errorf("%.100q is no part: write K/N, with K from 1 to N and N at most %d", text, maxParts)
	}
	return part, nil
}

// dumpPart writes one part, and publishes the dump if that was the last. Parts
// may run in any order, at once or not, and any number of times.
func (b *Bridge) dumpPart(ctx context.Context, request Request, options DumpOptions) (*DumpResult, error) {
	system, destination, err := filesystem.Open(ctx, options.Destination)
	if err != nil {
		return nil, err
	}
	defer system.Close()
	parts := hdfsout.JoinParts(system, destination, options.Part.Job, options.Output)
	result := &DumpResult{Destination: system.URL(destination), Complete: true}
	plan, err := b.agreeOnPlan(ctx, parts, request, options)
	if errors.Is(err, hdfsout.ErrPublished) {
		result.Manifest = &manifest.Manifest{Source: parts.Published().Source}
		return result, nil
	} else if err != nil {
		return nil, err
	}
	defer b.keep(ctx, plan.Handle)()
	if result.Manifest, err = parts.Written(options.Part.Number); errors.Is(err, fs.ErrNotExist) {
		result.Manifest, result.EmptyValues, err = b.writePart(ctx, parts, plan, request, options)
	}
	if err != nil { // Another attempt at this part may have been faster, and may have ended the job.
		if written, _ := parts.Written(options.Part.Number); written != nil {
			result.Manifest = written
		} else if m := parts.Published(); m != nil && m.TTLClock().Equal(plan.Handle.Clock) {
			result.Manifest = &manifest.Manifest{Source: m.Source}
		} else if sidecar.IsNotFound(err) {
			return nil, fmt.Errorf("%w; delete %s, and run all parts again", err, parts.URL())
		} else {
			return nil, err
		}
	}
	if result.Complete, err = parts.Commit(ctx, options.Part.Count, plan.Handle.Clock); err != nil {
		return nil, err
	} else if result.Complete {
		b.ReleaseOrWarn(ctx, plan.Handle)
	}
	return result, nil
}

func (b *Bridge) agreeOnPlan(ctx context.Context, parts *hdfsout.Parts, request Request, options DumpOptions) (plan storedPlan, err error) {
	var own *Job
	defer func() {
		if own != nil && own.Handle.Snapshot != plan.Handle.Snapshot {
			b.ReleaseOrWarn(ctx, own.Handle)
		}
	}()
	settings := settingsOf(request, options)
	text, err := parts.Plan(ctx, func() (_ []byte, err error) {
		request.cores = options.Part.Count * runtime.GOMAXPROCS(0)
		s, err := b.survey(ctx, request)
		if err == nil { // A plan that no part can write would block the next run.
			err = options.Output.Check(hdfsout.Rows{Columns: s.columns})
		}
		if err == nil {
			own, err = b.plan(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(own.storedPlan(settings))
	})
	if err != nil {
		return plan, err
	}
	if plan, err = parseStoredPlan(text, settings); err != nil {
		err = fmt.Errorf("the unfinished dump %s: %w", parts.URL(), err)
	}
	return plan, err
}

func (b *Bridge) writePart(ctx context.Context, parts *hdfsout.Parts, plan storedPlan, request Request, options DumpOptions) (*manifest.Manifest, int64, error) {
	rows, err := plan.rows()
	if err != nil {
		return nil, 0, err
	}
	source, err := b.sourceOf(ctx, &plan.Ticket, request)
	if err != nil {
		return nil, 0, err
	}
	source.Job = options.Part.Job
	dump, err := parts.Begin(options.Part.Number, rows)
	if err != nil {
		return nil, 0, err
	}
	written, emptyValues, err := b.writeDump(ctx, dump, plan, options.Part, runtime.GOMAXPROCS(0), source, options.Progress)
	if err != nil {
		b.abort(dump)
	}
	return written, emptyValues, err
}

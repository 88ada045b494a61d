// Package rendezvous lets the processes of one job meet in a folder. They settle each question by a rename that only one can win:
//
//	planning          made by the process that plans, so that the others wait
//	plan/plan.json    the plan that counts
//	plan/whole        whoever renames this to whole-ID ends the job
//	RUN/              their work
//
// RUN goes by the plan, so that a straggler cannot leave work for a later run to find.
package rendezvous

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"path"
	"strings"
	"time"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/throttle"
)

const (
	// PollInterval is the pause between looks at what another process is doing.
	PollInterval = 200 * time.Millisecond
	// Nobody is the EndHolder until someone takes the end.
	Nobody = "whole"
)

// Place is one process's view of the folder.
type Place struct {
	// Run is the folder for the work, once a plan is read.
	Run string
	// Patience is how long to wait for another process that may have died, before doing its work.
	Patience time.Duration

	system filesystem.FS
	folder string
}

// At touches nothing yet.
func At(system filesystem.FS, folder string) Place {
	return Place{Patience: time.Minute + mathrand.N(time.Minute), system: system, folder: folder}
}

// URL spells the folder.
func (p *Place) URL() string { return p.system.URL(p.folder) }

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// ReadPlan fails with fs.ErrNotExist if none is agreed.
func (p *Place) ReadPlan() ([]byte, error) {
	plan, err := filesystem.ReadFile(p.system, path.Join(p.folder, "plan/plan.json"))
	p.Run = path.Join(p.folder, fmt.Sprintf("%.8x", sha256.Sum256(plan)))
	return plan, err
}

// Agree returns the plan that counts. It calls propose if there is none, mayBegin passes, and no other process seems to be at it.
func (p *Place) Agree(ctx context.Context, propose func() ([]byte, error), mayBegin func() error) (plan []byte, err error) {
	system, claim := p.system, path.Join(p.folder, "planning")
	for start := time.Now(); ; {
		if plan, err = p.ReadPlan(); !errors.Is(err, fs.ErrNotExist) {
			return plan, err
		} else if err := mayBegin(); err != nil {
			return nil, err
		} else if err := system.MkdirAll(p.folder); err != nil {
			return nil, err
		}
		claimErr := filesystem.WriteFile(system, claim, "")
		if claimErr == nil || time.Since(start) > p.Patience {
			break
		} else if _, err := system.Stat(claim); err != nil && !errors.Is(claimErr, fs.ErrExist) {
			return nil, claimErr
		} else if err := throttle.Sleep(ctx, PollInterval); err != nil {
			return nil, err
		}
	}
	draft := path.Join(p.folder, "plan-"+newID())
	defer system.RemoveAll(draft)
	if plan, err = propose(); err == nil {
		err = errors.Join(system.MkdirAll(path.Join(draft, Nobody)), filesystem.WriteFile(system, path.Join(draft, "plan.json"), string(plan)))
	}
	if err != nil {
		return nil, errors.Join(err, system.RemoveAll(claim))
	}
	renameErr := system.Rename(draft, path.Join(p.folder, "plan"))
	if plan, err = p.ReadPlan(); err != nil {
		return nil, errors.Join(renameErr, err)
	}
	return plan, nil
}

// EndHolder is empty if that cannot be read, as when the job is over.
func (p *Place) EndHolder() string {
	entries, _ := p.system.ReadDir(path.Join(p.folder, "plan"))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), Nobody) {
			return entry.Name()
		}
	}
	return ""
}

// TakeEnd fails unless holder still has it. It returns a folder, with whatever that one left there.
func (p *Place) TakeEnd(holder string) (folder string, err error) {
	if holder == "" {
		return "", fmt.Errorf("%s has no plan", p.URL())
	}
	folder = path.Join(p.folder, "plan", Nobody+"-"+newID())
	return folder, p.system.Rename(path.Join(p.folder, "plan", holder), folder)
}

// GiveBackEnd spares the next process its wait.
func (p *Place) GiveBackEnd(folder string) {
	_ = p.system.Rename(folder, path.Join(p.folder, "plan", Nobody)) // It may have been taken over.
}

// Remove renames first, so that no plan is ever found without its work. Another process may be faster.
func (p *Place) Remove() error {
	if discarded := p.folder + "-" + newID(); p.system.Rename(p.folder, discarded) == nil {
		return p.system.RemoveAll(discarded)
	}
	return nil
}

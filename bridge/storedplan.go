package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"cassbridge/hdfsout"
	"cassbridge/splits"
)

const storedPlanVersion = 1

// storedPlan is what a dump leaves for its other parts, or for the run that resumes it.
type storedPlan struct {
	FormatVersion int `json:"format_version"`
	// Settings are those that they must share.
	Settings string `json:"settings"`
	Handle   Handle `json:"handle"`
	// Ticket is every split's, but for its pieces. The splits are dealt out to the parts in turn.
	Ticket Ticket           `json:"ticket"`
	Splits [][]splits.Piece `json:"splits"`
	Bytes  int64            `json:"bytes,omitempty"`
}

func (j *Job) storedPlan(settings string) storedPlan {
	plan := storedPlan{FormatVersion: storedPlanVersion, Settings: settings, Handle: j.Handle, Ticket: j.wholeTicket(), Bytes: j.Bytes()}
	for _, split := range j.Splits {
		plan.Splits = append(plan.Splits, split.Pieces)
	}
	return plan
}

func parseStoredPlan(text []byte, settings string) (plan storedPlan, err error) {
	if err = json.Unmarshal(text, &plan); err == nil && plan.FormatVersion != storedPlanVersion {
		err = fmt.Errorf("its plan has format version %d, which needs a later cassbridge", plan.FormatVersion)
	} else if err == nil && plan.Settings != settings {
		err = fmt.Errorf("it was begun as %.500s, and this is %.500s; give the same flags, or delete it", plan.Settings, settings)
	} else if err == nil && len(plan.Splits) == 0 {
		err = errors.New("its plan has no splits")
	}
	return plan, cmp.Or(err, plan.Handle.validate())
}

func (p *storedPlan) rows() (hdfsout.Rows, error) {
	query, err := p.Ticket.narrow(p.Splits[0]).query()
	return hdfsout.Rows{Columns: query.Columns, Arrow: query.Arrow}, err
}

func (p *storedPlan) tickets(part Part) (tickets []*Ticket) {
	for i := part.Number - 1; i < len(p.Splits); i += part.Count {
		tickets = append(tickets, p.Ticket.narrow(p.Splits[i]))
	}
	return tickets
}

func settingsOf(r Request, o DumpOptions) string {
	settings := fmt.Sprintf("%d parts of %v, columns %v, where %q, at %s, decimals %d,%d, as %s, compression %q, dialect %q, folders %v",
		o.Part.Count, r.Table, r.Columns, r.Where, r.Consistency, r.Arrow.Precision, r.Arrow.Scale,
		o.Output.Format, o.Output.Compression, o.Output.Dialect, o.Output.PartitionBy)
	if r.AllTimes {
		settings += ", with write times"
	}
	if r.Arrow.Strings && !r.AllTimes { // With write times, strings are the default.
		settings += ", decimals as strings"
	}
	for _, setting := range r.Arrow.Decimals {
		settings += fmt.Sprintf(", decimals %d,%d in %s", setting.Precision, setting.Scale, setting.Column)
	}
	if r.Arrow.AllowChangedKeys {
		settings += ", with changed keys"
	}
	return settings
}

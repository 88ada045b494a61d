package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"cassbridge/arrowconv"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/hdfsin"
	"cassbridge/recordwriter"
)

const (
	// sortBytes is the memory of one upload's sort, and putBytes that with its batches and open SSTables.
	sortBytes = 64 << 20
	putBytes  = sortBytes + 16<<20
)

// DoPut stages rows under an upload id of its own, and answers with the receipt.
func (f *flightService) DoPut(stream flight.FlightService_DoPutServer) error {
	ctx := stream.Context()
	messages, batches, err := openUpload(inboxOf(ctx, f.memory))
	if err != nil {
		return err
	}
	job, err := f.jobOf(ctx, messages.descriptor)
	if err != nil {
		return err
	}
	l, options, err := f.bridge.join(ctx, job)
	if err != nil {
		return err
	}
	ctx = f.bridge.paced(ctx, job.Job, l.request.target.Rates)
	l.upload.ID += ":" + uuid.NewString()
	p := &put{load: l, taken: f.metrics.rowsPut, messages: messages, batches: batches, memory: f.memory.streams.share(job.Job, putBytes)}
	if p.schema, err = l.matchColumns(batches.Schema()); err != nil {
		return invalid(err)
	}
	options.Memory, options.Workers, options.TempDir = p.memory.bytes*sortBytes/putBytes, 1, f.options.TempDir
	// From the headers on, a client knows that this bridge takes its rows.
	if err = stream.SendHeader(nil); err == nil {
		err = p.stage(ctx, options)
	}
	if err == nil {
		text, _ := json.Marshal(receipt{writeJob: job, Upload: l.upload.ID, Files: l.files, Missed: l.missed, Summary: l.summary}) // It is plain data.
		err = stream.Send(&flight.PutResult{AppMetadata: text})
	}
	if err != nil {
		f.bridge.discard(ctx, l.upload.ID, slices.Collect(maps.Keys(l.files)))
	}
	return err
}

// jobOf takes the job that a descriptor holds, or begins one for the table that it names.
func (f *flightService) jobOf(ctx context.Context, descriptor *flight.FlightDescriptor) (writeJob, error) {
	var job writeJob
	if json.Unmarshal(descriptor.GetCmd(), &job) == nil && job.Job != "" {
		return job, nil
	}
	var options writeOptions
	if err := readDescriptor(descriptor, options.fields()); err != nil {
		return job, err
	}
	job, _, err := f.bridge.begin(ctx, options)
	return job, err
}

// matchColumns gives a stream's fields the names of the table's columns.
func (l *load) matchColumns(given *arrow.Schema) (*arrow.Schema, error) {
	fields, names := given.Fields(), []string{}
	table, known := l.target.table, l.columns()
	for i, field := range fields {
		name := hdfsin.ColumnName(table, field.Name)
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("table %s has no column %.200q", table, field.Name)
		} else if slices.Contains(names, name) {
			return nil, fmt.Errorf("%.200q is a second source for the column %s", field.Name, cql.Quote(name))
		}
		fields[i].Name, names = name, append(names, name)
	}
	for _, name := range append(cql.ColumnNames(table.PartitionKey), l.request.input.Extra...) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the rows have no column %s, which %s needs", cql.Quote(name), table)
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

// put is one stream on its way to the replicas.
type put struct {
	*load
	messages *uploadMessages
	batches  *ipc.Reader
	schema   *arrow.Schema
	memory   *share
	taken    prometheus.Counter
	// waitErr is a failure to give up memory or to get it back, for which the client is not to blame.
	waitErr error
}

func (p *put) stage(ctx context.Context, options recordwriter.Options) error {
	defer p.memory.giveBack()
	if err := p.memory.take(ctx); err != nil {
		return err
	}
	writer, err := recordwriter.New(options)
	if err != nil {
		return err
	}
	defer writer.Close()
	p.messages.wait = func(step func() error) error { return p.wait(ctx, writer.Inputs[0], step) }
	for err == nil {
		if err = p.next(); err == nil {
			err = authorize(ctx, cluster.Write, p.upload.Keyspace, p.upload.Table)
		}
		if err == nil {
			err = p.add(writer.Inputs[0], p.batches.RecordBatch())
		}
		if err == nil {
			err = forgetBatch(writer.Inputs[0])
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	} else if ctx.Err() != nil { // Half a task's rows must get no receipt.
		return context.Cause(ctx)
	}
	p.summary.Duplicates, err = writer.Write(ctx, p.target.placed, recordwriter.Output{Deliver: p.deliver})
	return err
}

// next waits for a batch, and returns io.EOF after the last.
func (p *put) next() error {
	if p.batches.Next() {
		return nil
	}
	if p.waitErr != nil {
		return p.waitErr
	}
	if err := p.batches.Err(); err != nil {
		return invalid(err)
	}
	return io.EOF
}

// wait runs a step that waits for the client. If that stalls, the upload gives up its memory until the step has ended.
func (p *put) wait(ctx context.Context, input *recordwriter.Input, step func() error) error {
	stalled, err := p.memory.withClient(stallPatience, step)
	if stalled == nil {
		return err
	}
	p.waitErr = input.Free()
	p.memory.giveBack()
	err = <-stalled
	if p.waitErr == nil {
		p.waitErr = p.memory.take(ctx)
	}
	return cmp.Or(p.waitErr, err)
}

// forgetBatch has the input bind its converters to no columns, since they would keep the last batch in memory.
func forgetBatch(input *recordwriter.Input) error {
	return input.Add(recordwriter.Batch{Rows: array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, 0)}, nil)
}

func (p *put) add(input *recordwriter.Input, given arrow.RecordBatch) (err error) {
	defer func() { // Arrow trusts a batch's offsets, and this one may have come from anyone.
		if cause := recover(); cause != nil {
			err = invalid(fmt.Errorf("a batch is malformed: %v", cause))
		}
	}()
	first := p.summary.Rows
	p.summary.Rows += given.NumRows()
	p.taken.Add(float64(max(given.NumRows(), 0)))
	batch := recordwriter.Batch{
		Rows: array.NewRecordBatch(p.schema, given.Columns(), given.NumRows()), Sequence: uint64(first), Spelling: &arrowconv.Spelling{Blobs: arrowconv.Base64},
	}
	return input.Add(batch, func(fault recordwriter.Fault) error {
		place := fmt.Sprintf("row %d", first+int64(fault.Row)+1)
		if fault.Field != "" {
			place += ", column " + cql.Quote(fault.Field)
		}
		return invalid(fmt.Errorf("%s, %s: %w", p.target.table, place, fault.Reason))
	})
}

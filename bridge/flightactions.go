package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cassbridge/cluster"
)

// action answers with one JSON result, or with none for nil.
type action struct {
	name, description string
	run               func(f *flightService, ctx context.Context, body []byte) (any, error)
}

var actions = []action{
	{"release", "Clear a job's snapshot. The body is the app_metadata of its FlightInfo.", (*flightService).release},
	{"renew", "Start the lease of a job's snapshot anew. The body is as for release.", (*flightService).renew},
	{"begin", "Begin a load of several uploads. The body is a JSON command, and the result is the command of each DoPut.", (*flightService).begin},
	{"commit", "Import uploads. The body is their receipts, one after another.", (*flightService).commit},
	{"abort", "Remove uploads. The body is their receipts, or the result of begin for all of a job's.", (*flightService).abort},
	{"tables", "List the tables of each keyspace.", (*flightService).tables},
}

func (f *flightService) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	for _, a := range actions {
		if err := stream.Send(&flight.ActionType{Type: a.name, Description: a.description}); err != nil {
			return err
		}
	}
	return nil
}

func (f *flightService) DoAction(request *flight.Action, stream flight.FlightService_DoActionServer) error {
	at := slices.IndexFunc(actions, func(a action) bool { return a.name == request.GetType() })
	if at < 0 {
		return status.Errorf(codes.Unimplemented, "unknown action %.100q", request.GetType())
	}
	result, err := actions[at].run(f, stream.Context(), request.GetBody())
	if err != nil || result == nil {
		return err
	}
	body, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return stream.Send(&flight.Result{Body: body})
}

func parseHandle(text []byte) (handle Handle, err error) {
	if err = json.Unmarshal(text, &handle); err == nil {
		err = handle.validate()
	}
	if err != nil {
		err = invalid(fmt.Errorf("not the app_metadata of a FlightInfo: %w", err))
	}
	return handle, err
}

func parseOwnHandle(ctx context.Context, text []byte) (Handle, error) {
	handle, err := parseHandle(text)
	if err == nil {
		err = handle.checkOwner(ctx)
	}
	return handle, err
}

func parseOwnReceipts(ctx context.Context, text []byte) ([]receipt, error) {
	receipts, err := parseReceipts(text)
	for i := len(receipts) - 1; i >= 0 && err == nil; i-- { // The first names the job.
		err = receipts[i].checkOwner(ctx, receipts[i].Options.Table)
	}
	return receipts, err
}

func (f *flightService) release(ctx context.Context, body []byte) (any, error) {
	handle, err := parseOwnHandle(ctx, body)
	if err != nil {
		return nil, err
	}
	f.audit(ctx, "release", handle.Snapshot.Name, handle.Snapshot.Keyspace+"."+handle.Snapshot.Table)
	return nil, f.bridge.Release(ctx, handle)
}

func (f *flightService) renew(ctx context.Context, body []byte) (any, error) {
	handle, err := parseOwnHandle(ctx, body)
	if err != nil {
		return nil, err
	} else if err := authorize(ctx, cluster.Read, handle.Snapshot.Keyspace, handle.Snapshot.Table); err != nil {
		return nil, err
	}
	return map[string]float64{"again_seconds": f.bridge.renew(ctx, handle).Seconds()}, nil
}

func (f *flightService) begin(ctx context.Context, body []byte) (any, error) {
	var options writeOptions
	if err := readDescriptor(&flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: body}, options.fields()); err != nil {
		return nil, err
	}
	job, l, err := f.bridge.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	return struct {
		writeJob
		// Columns are those that rows may have, and Bridges those that run on the replicas.
		Columns []string `json:"columns"`
		Bridges []string `json:"bridges"`
	}{job, l.columns(), slices.AppendSeq([]string{}, maps.Values(f.findBridges(ctx, l.target.replicas)))}, nil
}

func (f *flightService) commit(ctx context.Context, body []byte) (any, error) {
	receipts, err := parseOwnReceipts(ctx, body)
	if err != nil {
		return nil, err
	}
	result, err := f.bridge.commitUploads(ctx, receipts)
	if err != nil {
		return nil, err
	}
	f.audit(ctx, "load", result.Job, result.Table, "rows", result.Rows, "imported", result.Imported)
	return result, nil
}

func (f *flightService) abort(ctx context.Context, body []byte) (any, error) {
	receipts, err := parseOwnReceipts(ctx, body)
	if err != nil {
		return nil, err
	}
	f.audit(ctx, "abort", receipts[0].Job, receipts[0].Options.Table, "upload", receipts[0].Upload)
	return nil, f.bridge.abortUploads(ctx, receipts)
}

func (f *flightService) tables(ctx context.Context, _ []byte) (any, error) {
	return f.bridge.Tables(ctx)
}

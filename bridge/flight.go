package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/sidecar"
	"cassbridge/splits"
	"cassbridge/sstable"
)

const (
	// maxRequestBytes is far above a ticket of a table with thousands of columns.
	maxRequestBytes = 16 << 20
	// maxMessageBytes has room for a batch with the largest row that can be loaded.
	maxMessageBytes = 320 << 20
	probeTimeout    = 500 * time.Millisecond
	drainTimeout    = 10 * time.Second
	// streamWindow is what a client may send ahead, also while its upload waits for memory.
	streamWindow = 1 << 20
	// MinServeMemory has room for one stream, beside the program and the cache of indexes.
	MinServeMemory = 128 << 20
)

// ServeOptions bound the Flight service.
type ServeOptions struct {
	// MemoryBytes is for the whole process, and at least MinServeMemory.
	MemoryBytes int64
	// TempDir is where uploads are sorted.
	TempDir string
}

// Serve answers Arrow Flight calls until ctx ends.
func (b *Bridge) Serve(ctx context.Context, listener net.Listener, options ServeOptions) error {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.WriteBufferSize(256<<10), grpc.WaitForHandlers(true),
		grpc.InitialWindowSize(streamWindow), grpc.InitialConnWindowSize(8*streamWindow),
		// Pings find a peer whose machine has gone. One that only reads slowly still answers them.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Minute, Timeout: 30 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	// The rest is for the garbage collector, the program and the cache.
	streams := newBudget(max(options.MemoryBytes/4*3-indexCacheBytes-32<<20, readBytes))
	flight.RegisterFlightServiceServer(server, &flightService{bridge: b, address: listener.Addr().(*net.TCPAddr), options: options, budget: streams})
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(drainTimeout, server.Stop).Stop()
		server.GracefulStop()
	})()
	return server.Serve(listener)
}

type flightService struct {
	flight.BaseFlightServer
	bridge  *Bridge
	address *net.TCPAddr
	options ServeOptions
	budget  *budget
}

// splitMetadata is an endpoint's app_metadata, for schedulers.
type splitMetadata struct {
	Hosts  []string    `json:"hosts"`
	Bytes  int64       `json:"bytes"`
	Ranges []cql.Range `json:"ranges"`
}

func (f *flightService) GetSchema(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	request, err := parseDescriptor(descriptor)
	if err != nil {
		return nil, f.statusOf(err)
	}
	s, err := f.bridge.surveyBy(ctx, request, surveyTable)
	if err != nil {
		return nil, f.statusOf(err)
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(s.arrowSchema(), memory.DefaultAllocator)}, nil
}

func (f *flightService) GetFlightInfo(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	request, err := parseDescriptor(descriptor)
	if err != nil {
		return nil, f.statusOf(err)
	}
	job, err := f.bridge.Plan(ctx, request)
	if err != nil {
		return nil, f.statusOf(err)
	}
	info, err := f.describe(ctx, job)
	if err = errors.Join(err, ctx.Err()); err != nil {
		if request.Shared == nil {
			f.bridge.ReleaseOrWarn(ctx, job.Handle)
		}
		return nil, f.statusOf(err)
	}
	info.FlightDescriptor = descriptor
	return info, nil
}

func (f *flightService) describe(ctx context.Context, job *Job) (info *flight.FlightInfo, err error) {
	info = &flight.FlightInfo{
		Schema:       flight.SerializeSchema(job.survey.arrowSchema(), memory.DefaultAllocator),
		TotalRecords: -1, TotalBytes: job.Bytes(),
	}
	if info.AppMetadata, err = json.Marshal(job.Handle); err != nil {
		return nil, err
	}
	bridges := f.findBridges(ctx, job.Handle.Nodes)
	whole := job.wholeTicket()
	for _, split := range job.Splits {
		endpoint := &flight.FlightEndpoint{Ticket: &flight.Ticket{}, Location: f.locations(split, bridges)}
		if endpoint.Ticket.Ticket, err = json.Marshal(whole.narrow(split.Pieces)); err != nil {
			return nil, err
		}
		if endpoint.AppMetadata, err = json.Marshal(splitMetadata{split.Hosts, split.Bytes, split.Ranges()}); err != nil {
			return nil, err
		}
		info.Endpoint = append(info.Endpoint, endpoint)
	}
	return info, nil
}

// findBridges returns, by node, the address of a bridge on this one's port.
// Clients would stumble over a location where none runs.
func (f *flightService) findBridges(ctx context.Context, nodes []string) map[string]string {
	bridges := map[string]string{}
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, node := range nodes {
		group.Go(func() {
			address := net.JoinHostPort(node, strconv.Itoa(f.address.Port))
			if conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address); err == nil {
				_ = conn.Close()
				mu.Lock()
				defer mu.Unlock()
				bridges[node] = address
			}
		})
	}
	group.Wait()
	return bridges
}

// locations lists the bridges on a split's replicas, and then this one.
func (f *flightService) locations(split splits.Split, bridges map[string]string) (locations []*flight.Location) {
	self, listed := f.address.String(), false
	for _, host := range split.Hosts {
		if address, ok := bridges[host]; ok {
			locations, listed = append(locations, &flight.Location{Uri: "grpc+tcp://" + address}), listed || address == self
		}
	}
	if !listed {
		locations = append(locations, &flight.Location{Uri: "grpc+tcp://" + self})
	}
	return locations
}

func (f *flightService) statusOf(err error) error {
	code := codes.FailedPrecondition // Clients take Internal for a broken connection.
	_, unavailable := errors.AsType[*splits.UnavailableError](err)
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.Is(err, errInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, cql.ErrNotFound) || sidecar.IsNotFound(err):
		code = codes.NotFound
	case errors.Is(err, cql.ErrUnsupported) || errors.Is(err, cluster.ErrLoginRequired):
		code = codes.Unimplemented
	case errors.Is(err, sstable.ErrCorrupt) || errors.Is(err, cql.ErrMalformed):
		code = codes.DataLoss
	case unavailable || unreachable || errors.Is(err, sidecar.ErrNoAnswer) || errors.Is(err, cluster.ErrUnreachable):
		code = codes.Unavailable
	}
	f.bridge.log.Warn("call failed", "code", code, "error", err)
	return status.Error(code, err.Error())
}

package bridge

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"cassbridge/cluster"
	"cassbridge/internal/allow"
	"cassbridge/internal/panics"
	"cassbridge/sidecar"
)

// client is who makes a Flight call. With no caller, as on the command line, the sidecars alone decide.
type client struct {
	caller        *cluster.Caller
	role, address string
	// job is for the log, once it is known.
	job string
}

type clientKey struct{}

func clientOf(ctx context.Context) *client {
	if c, ok := ctx.Value(clientKey{}).(*client); ok {
		return c
	}
	return &client{}
}

// authorize is cheap enough for each batch, so that a stream ends with its permission.
func authorize(ctx context.Context, access cluster.Access, keyspace, table string) error {
	if c := clientOf(ctx); c.caller != nil {
		return c.caller.May(ctx, access, keyspace, table)
	}
	return nil
}

func (f *flightService) audit(ctx context.Context, action, job, table string, more ...any) {
	c := clientOf(ctx)
	f.bridge.log.Info("audit", append([]any{"action", action, "job", job, "table", table, "role", c.role, "from", c.address}, more...)...)
}

// guarded registers every method as a stream behind guard. gRPC would take a unary call's whole request before its login.
type guarded struct {
	server  *grpc.Server
	service *flightService
}

func (g guarded) RegisterService(given *grpc.ServiceDesc, implementation any) {
	service := *given
	service.Methods, service.Streams = nil, append([]grpc.StreamDesc{}, given.Streams...)
	for _, method := range given.Methods {
		service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: func(server any, stream grpc.ServerStream) error {
			reply, err := method.Handler(server, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		}})
	}
	for i, unguarded := range service.Streams {
		service.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			return g.service.guard(stream, func(stream grpc.ServerStream) error { return unguarded.Handler(server, stream) })
		}
	}
	g.server.RegisterService(&service, implementation)
}

// guard checks a call's login, runs it, and turns its error or its panic into a status.
func (f *flightService) guard(stream grpc.ServerStream, run func(grpc.ServerStream) error) (err error) {
	ctx, c := stream.Context(), &client{}
	method, _ := grpc.Method(ctx)
	method = path.Base(method)
	if from, ok := peer.FromContext(ctx); ok {
		c.address, _, _ = net.SplitHostPort(from.Addr.String()) // It is a TCP address.
	}
	login := loginOf(ctx)
	err = panics.Catch(func() error {
		if err := f.admit(ctx, c, login); err != nil {
			return err
		}
		running := f.metrics.running.WithLabelValues(method)
		running.Inc()
		defer running.Dec()
		call := sidecar.OnBehalfOf(context.WithValue(ctx, clientKey{}, c), c.role)
		return run(&admittedStream{ServerStream: stream, inbox: inboxOf(call, f.memory)})
	})
	if bug, ok := errors.AsType[*panics.Error](err); ok {
		f.bridge.log.Error("panic", "method", method, "job", c.job, "value", bug.Value, "stack", string(bug.Stack))
	}
	code := codeOf(err)
	if f.metrics.calls.WithLabelValues(method, code.String()).Inc(); err == nil {
		return nil
	} else if code != codes.Canceled {
		f.bridge.log.Warn("call failed", "method", method, "job", c.job, "role", login.Role, "from", c.address, "code", code.String(), "error", err)
	}
	if _, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus { //nolint:errorlint // One that is wrapped has our words around it.
		return err
	}
	if refusal, ok := errors.AsType[*allow.Refusal](err); ok {
		return status.Errorf(code, "%v; to go ahead anyway, set the option allow=%s", err, refusal.Reason)
	}
	return status.Error(code, err.Error())
}

// admit checks a call's login, and then that there is room for one more call.
func (f *flightService) admit(ctx context.Context, c *client, login cluster.Login) (err error) {
	if f.gate != nil {
		if c.caller, err = f.gate.Admit(ctx, login, c.address); err != nil {
			return err
		}
		c.role = c.caller.Role()
	}
	return f.memory.admit(ctx, callBytes)
}

// credentialsOf takes a bearer token for what a Basic header has, since Handshake gives it back as one.
func credentialsOf(ctx context.Context) string {
	for _, header := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		if scheme, value, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Basic") || strings.EqualFold(scheme, "Bearer") {
			return value
		}
	}
	return ""
}

func loginOf(ctx context.Context) cluster.Login {
	text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(credentialsOf(ctx), "="))
	role, password, found := strings.Cut(string(text), ":")
	if err != nil || !found {
		return cluster.Login{}
	}
	return cluster.NewLogin(role, password)
}

// Handshake serves clients that trade a login for a token. The token is the login, and so works on every bridge.
func (f *flightService) Handshake(stream flight.FlightService_HandshakeServer) error {
	return stream.SendHeader(metadata.Pairs("authorization", "Bearer "+credentialsOf(stream.Context())))
}

// admittedStream is a call whose login has been checked.
type admittedStream struct {
	grpc.ServerStream
	inbox inbox
}

func (s *admittedStream) Context() context.Context { return s.inbox.ctx }

// RecvMsg serves the calls that have one request. DoPut reads the inbox itself.
func (s *admittedStream) RecvMsg(request any) error {
	return s.inbox.readOnlyRequest(request.(proto.Message))
}

package bridge

import (
	"context"

	"cassbridge/cluster"
	"cassbridge/sidecar/client"
)

// Caller is who makes a Flight call. With no Login, as on the command line, the sidecars alone decide what is allowed.
type Caller struct {
	Login         *cluster.Caller
	Role, Address string
	// Job is for the log, once it is known.
	Job string
}

type callerKey struct{}

// WithCaller makes the work under ctx that of a caller.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return client.OnBehalfOf(context.WithValue(ctx, callerKey{}, caller), caller.Role)
}

// CallerOf never returns nil.
func CallerOf(ctx context.Context) *Caller {
	if caller, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return caller
	}
	return &Caller{}
}

// Authorize is cheap enough for each batch, so that a stream ends with its permission.
func Authorize(ctx context.Context, access cluster.Access, keyspace, table string) error {
	if login := CallerOf(ctx).Login; login != nil {
		return login.May(ctx, access, keyspace, table)
	}
	return nil
}

package sidecar

import (
	"context"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// nodetoolTimeout allows for the flush of a large memtable.
	nodetoolTimeout = 10 * time.Minute
	// importTimeout allows for building the table's indexes.
	importTimeout = 24 * time.Hour
	// Each run is a JVM beside a busy node.
	concurrentNodetools = 2
)

type nodetool struct {
	path    string
	options []string
	slots   chan struct{}
}

func newNodetool(path string, jmxPort int) *nodetool {
	n := &nodetool{path: path, slots: make(chan struct{}, concurrentNodetools)}
	if jmxPort != 0 {
		n.options = []string{"-p", strconv.Itoa(jmxPort)}
	}
	return n
}

func (n *nodetool) run(ctx context.Context, args ...string) error {
	_, err := n.output(ctx, nodetoolTimeout, args...)
	return err
}

// output gives up waiting for its turn when ctx ends. Once started it runs on,
// because the node would finish the work even if nodetool were killed.
func (n *nodetool) output(ctx context.Context, timeout time.Duration, args ...string) (string, error) {
	select {
	case n.slots <- struct{}{}:
		defer func() { <-n.slots }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, n.path, slices.Concat(n.options, args)...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err == nil {
		return string(out), nil
	}
	cause, code := err.Error(), http.StatusInternalServerError
	for line := range strings.Lines(string(out)) {
		if cause = strings.TrimSpace(line); strings.HasPrefix(cause, "error:") || strings.HasPrefix(cause, "nodetool:") ||
			strings.Contains(cause, "failed to import") {
			break
		}
	}
	switch {
	case strings.Contains(cause, "already exists"):
		code = http.StatusConflict
	case strings.Contains(cause, "does not exist") || strings.Contains(cause, "Unknown keyspace"):
		code = http.StatusNotFound
	case strings.Contains(cause, "Failed to connect") || strings.Contains(cause, "until bootstrap completes"):
		code = http.StatusServiceUnavailable
	}
	command := args[slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })]
	return "", statusf(code, "nodetool %s failed: %.500s", command, cause)
}

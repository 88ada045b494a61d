package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// contender is one way to do a job.
type contender struct {
	name     string
	commands [][]string
	// check reads the outcome and deletes it.
	check func() (digest, error)
}

// time runs a contender's commands one after another, and checks the outcome.
func (b *benchmark) time(ctx context.Context, t table, c contender) (total measurement, got digest, err error) {
	for _, command := range c.commands {
		m, err := measure(b.env, exec.CommandContext(ctx, command[0], command[1:]...))
		if err != nil {
			return total, got, err
		}
		total = measurement{
			total.wall + m.wall, total.client + m.client, total.cassandra + m.cassandra, total.sidecars + m.sidecars, max(total.peakBytes, m.peakBytes),
		}
	}
	fmt.Fprintf(os.Stderr, "%s, %s: %.1f s\n", t.name, c.name, total.wall.Seconds())
	if got, err = c.check(); err != nil {
		err = fmt.Errorf("check %s of %s: %w", c.name, t.name, err)
	}
	return total, got, err
}

func (b *benchmark) dsbulk(operation, table, folder string) []string {
	return []string{
		b.env.JDK.Java, "-cp", b.dsbulkJars + "/*", "com.datastax.oss.dsbulk.runner.DataStaxBulkLoader", operation,
		"-h", b.env.Hosts(), "-k", "bench", "-t", table, "-cl", "LOCAL_QUORUM", "-url", folder, "-logDir", filepath.Join(b.env.Dir, "dsbulk"),
	}
}

func (b *benchmark) cassbridge(command string, args ...string) []string {
	return append([]string{b.binary, command, "--hosts", b.env.Hosts()}, args...)
}

// median is the run of median wall time, with the highest peak memory of any run.
func median(runs []measurement) measurement {
	slices.SortFunc(runs, func(a, b measurement) int { return cmp.Compare(a.wall, b.wall) })
	middle := runs[len(runs)/2]
	for _, m := range runs {
		middle.peakBytes = max(middle.peakBytes, m.peakBytes)
	}
	return middle
}

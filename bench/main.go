// Command bench times cassbridge beside its peers, on one cluster in one run.
// It exits with 1 if an output is wrong or a target is missed.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"cassbridge/testenv"
)

// The targets are set for one table at one size.
const (
	targetTable   = "events"
	targetRows    = 10_000_000
	targetSpeedup = 8
	targetMemory  = 512 << 20
)

type benchmark struct {
	binary             string
	rows, runs, vnodes int
	tables             []string

	env    *testenv.Env
	missed bool
}

func main() {
	b := &benchmark{}
	pflag.StringVar(&b.binary, "cassbridge", "bin/cassbridge", "the binary to measure")
	pflag.IntVar(&b.rows, "rows", targetRows, "rows per table; collections gets half as many")
	pflag.IntVar(&b.runs, "runs", 3, "runs of each command on events, of which the median counts; other tables get one")
	pflag.IntVar(&b.vnodes, "vnodes", 16, "tokens per node")
	pflag.StringSliceVar(&b.tables, "tables", []string{"events", "singles", "collections"}, "the tables to run")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *benchmark) run(ctx context.Context) (err error) {
	var chosen []table
	for _, name := range b.tables {
		i := slices.IndexFunc(tables, func(t table) bool { return t.name == name })
		if i < 0 {
			return fmt.Errorf("there is no table %q", name)
		}
		chosen = append(chosen, tables[i])
	}
	if b.runs < 1 || b.rows < 10_000 {
		return errors.New("give at least 1 run and 10000 rows")
	}
	if b.env, err = testenv.Start(ctx, testenv.Options{Cassbridge: b.binary, Vnodes: b.vnodes, Log: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.env.Stop()) }()
	report := fmt.Sprintf("%d cores, %d vnodes, median of %d runs on events\n\n", runtime.NumCPU(), b.vnodes, b.runs) +
		"| Table | Rows | Command | Wall | Client CPU | Peak memory | Cassandra CPU | Sidecar CPU | Speed-up | Target |\n" +
		"|---|--:|---|--:|--:|--:|--:|--:|--:|---|\n"
	for _, t := range chosen {
		lines, err := b.compare(ctx, t)
		if err != nil {
			return err
		}
		report += lines
	}
	if fmt.Print(report); b.missed {
		return errors.New("a target was missed")
	}
	return nil
}

// contender is one way to get a table into files.
type contender struct {
	name    string
	command []string
	// check reads the output and deletes it.
	check func() (digest, error)
}

// contenders lists the peer first.
func (b *benchmark) contenders(ctx context.Context, t table) ([]contender, error) {
	jars, err := b.env.Jars(ctx, "dsbulk")
	folder := filepath.Join(b.env.Dir, "out")
	dump := func(name, destination string) contender {
		return contender{
			name, []string{b.binary, "dump", "--hosts", b.env.Hosts(), t.qualified(), destination},
			func() (digest, error) { return digestParquet(ctx, destination) },
		}
	}
	return []contender{
		{"dsbulk unload", []string{
			b.env.JDK.Java, "-cp", jars + "/*", "com.datastax.oss.dsbulk.runner.DataStaxBulkLoader", "unload",
			"-h", b.env.Hosts(), "-k", "bench", "-t", t.name, "-cl", "LOCAL_QUORUM", "-url", folder, "-logDir", filepath.Join(b.env.Dir, "dsbulk"),
		}, func() (digest, error) { return digestCSV(folder, t) }},
		dump("dump to disk", folder),
		dump("dump to HDFS", b.env.HDFS.URL("/bench/out")),
	}, err
}

func (b *benchmark) compare(ctx context.Context, t table) (string, error) {
	live, err := t.load(ctx, b.env, b.rows)
	if err != nil {
		return "", err
	}
	contenders, err := b.contenders(ctx, t)
	if err != nil {
		return "", err
	}
	var want digest
	measured := make([][]measurement, len(contenders))
	runs := 1
	if t.name == targetTable {
		runs = b.runs
	}
	for range runs {
		for i, c := range contenders {
			m, err := measure(b.env, exec.CommandContext(ctx, c.command[0], c.command[1:]...))
			if err != nil {
				return "", err
			}
			got, err := c.check()
			if err != nil {
				return "", fmt.Errorf("check %s of %s: %w", c.name, t.name, err)
			}
			if want = cmp.Or(want, got); got != want || got.rows != live {
				return "", fmt.Errorf("%s of %s gave %+v; the table has %d rows, and the peer gave %+v", c.name, t.name, got, live, want)
			}
			fmt.Fprintf(os.Stderr, "%s, %s: %.1f s\n", t.name, c.name, m.wall.Seconds())
			measured[i] = append(measured[i], m)
		}
	}
	var lines strings.Builder
	peer := median(measured[0])
	for i, c := range contenders {
		m, verdict := median(measured[i]), ""
		speedup := peer.wall.Seconds() / m.wall.Seconds()
		if i > 0 && t.name == targetTable && b.rows >= targetRows {
			if verdict = "met"; speedup < targetSpeedup || m.peakBytes >= targetMemory {
				verdict, b.missed = "MISSED", true
			}
		}
		fmt.Fprintf(&lines, "| %s | %d | %s | %.1f s | %.1f s | %d MiB | %.1f s | %.1f s | %.1f× | %s |\n", t.name, live, c.name,
			m.wall.Seconds(), m.client.Seconds(), m.peakBytes>>20, m.cassandra.Seconds(), m.sidecars.Seconds(), speedup, verdict)
	}
	return lines.String(), nil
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

// Command bench times cassbridge beside its peers, on one cluster in one run.
// It exits with 1 if an output is wrong or a target is missed.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"cassbridge/testenv"
)

// The targets are set for one table at one size.
const (
	targetTable = "events"
	targetRows  = 10_000_000
)

type benchmark struct {
	binary, jar, chart string
	spark              testenv.Spark
	rows, runs, vnodes int
	tables, cases      []string

	env        *testenv.Env
	dsbulkJars string
	missed     bool
	// appendix has the reports that do not fit the table.
	appendix string
	ratios   []ratio
}

func main() {
	b := &benchmark{}
	pflag.StringVar(&b.binary, "cassbridge", "bin/cassbridge", "the binary to measure")
	pflag.StringVar(&b.jar, "jar", "bin/cassbridge-connector.jar", "the connector to measure")
	pflag.StringVar(&b.spark.Home, "spark", ".tools/spark-3/pyspark", "a Spark 3.5")
	pflag.StringVar(&b.spark.Python, "python", "python3", "the Python that Spark runs")
	pflag.IntVar(&b.rows, "rows", targetRows, "rows per table; collections gets half as many")
	pflag.IntVar(&b.runs, "runs", 3, "runs of each command on events, of which the median counts; other tables and the peers' loads get one")
	pflag.IntVar(&b.vnodes, "vnodes", 16, "tokens per node")
	pflag.StringSliceVar(&b.tables, "tables", []string{"events", "singles", "collections"}, "the tables to run")
	pflag.StringSliceVar(&b.cases, "cases", []string{"dump", "load", "spark", "scan", "impact", "throttle", "feed", "limits"}, "what to measure")
	pflag.StringVar(&b.chart, "chart", "bin/ratios.svg", "the file in which to draw the ratios")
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
	cases := map[string]func(context.Context, table, int64) (string, error){
		"dump": b.compareDumps, "load": b.compareLoads, "spark": b.compareSpark, "impact": b.measureImpact,
		"throttle": b.measureThrottles, "feed": b.compareFeed, "scan": b.measureScans,
	}
	withLimits := slices.Contains(b.cases, "limits") // It has tables of its own.
	if b.cases = slices.DeleteFunc(b.cases, func(name string) bool { return name == "limits" }); len(b.cases) == 0 {
		chosen = nil
	}
	for _, name := range b.cases {
		if cases[name] == nil {
			return fmt.Errorf("there is no case %q", name)
		}
	}
	if b.runs < 1 || b.rows < 10_000 {
		return errors.New("give at least 1 run and 10000 rows")
	}
	if b.env, err = testenv.Start(ctx, testenv.Options{Cassbridge: b.binary, Vnodes: b.vnodes, Log: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.env.Stop()) }()
	if b.dsbulkJars, err = b.env.Jars(ctx, "dsbulk"); err != nil {
		return err
	}
	report := fmt.Sprintf("%d cores, %d vnodes, median of %d runs on events\n\n", runtime.NumCPU(), b.vnodes, b.runs) +
		"| Table | Rows | Command | Wall | Client CPU | Peak memory | Cassandra CPU | Sidecar CPU | Speed-up | Target |\n" +
		"|---|--:|---|--:|--:|--:|--:|--:|--:|---|\n"
	// A failure late in a run must not lose the hour of figures before it.
	defer func() { fmt.Print(report, b.appendix, ratioTable(b.ratios)) }()
	for _, t := range chosen {
		live, err := t.fill(ctx, b.env, b.rows)
		if err != nil {
			return err
		}
		for _, name := range b.cases {
			lines, err := cases[name](ctx, t, live)
			if err != nil {
				return err
			}
			report += lines
			fmt.Fprint(os.Stderr, lines)
		}
	}
	if withLimits {
		lines, err := b.measureLimits(ctx)
		if report += lines; err != nil {
			return err
		}
	}
	if err := os.WriteFile(b.chart, []byte(drawChart(b.ratios)), 0o644); err != nil {
		return err
	} else if b.missed {
		return errors.New("a target was missed")
	}
	return nil
}

// line is a row of the report. The speed-ups are over each peer.
func line(t table, rows int64, name string, m measurement, speedups, verdict string) string {
	var peak string
	if m.peakBytes > 0 {
		peak = fmt.Sprintf("%d MiB", m.peakBytes>>20)
	}
	return fmt.Sprintf("| %s | %d | %s | %.1f s | %.1f s | %s | %.1f s | %.1f s | %s | %s |\n", t.name, rows, name,
		m.wall.Seconds(), m.client.Seconds(), peak, m.cassandra.Seconds(), m.sidecars.Seconds(), speedups, verdict)
}

// verdict is empty where no target is set.
func (b *benchmark) verdict(t table, met bool) string {
	switch {
	case t.name != targetTable || b.rows < targetRows:
		return ""
	case met:
		return "met"
	}
	b.missed = true
	return "MISSED"
}

func (b *benchmark) runsOf(t table) int {
	if t.name == targetTable {
		return b.runs
	}
	return 1
}

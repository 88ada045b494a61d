// Command bench times cassbridge against its peers, which are other tools for the same job, such as DSBulk. It also times cassbridge alone
// with every file format and client (see matrixPath). Everything runs on one machine, in one run.
// It exits with 1 if an output is wrong or a target is missed.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"cassbridge/testenv"
)

// The targets of the cases that use a cluster apply from targetRows rows up. Most of them apply only to targetTable.
const (
	targetTable = "events"
	targetRows  = 10_000_000
)

// build is one version of cassbridge: its binary and its connector jar.
type build struct{ binary, jar string }

type benchmark struct {
	build
	// baseline is the build that the matrix compares against. Its binary is empty if there is none.
	baseline           build
	chart              string
	spark              testenv.Spark
	rows, runs, vnodes int
	// otherRows takes the place of rows for every table but targetTable. Zero means rows.
	otherRows            int
	matrixRows           []int
	tables, cases, paths []string

	env        *testenv.Env
	dsbulkJars string
	missed     bool
	// failures has every error of the run, such as that of a case or of one of the matrix's paths.
	failures []error
	// report has the lines of the main table, and appendix the reports that do not fit it.
	report, appendix string
	ratios           []ratio
	// walls has the times so far, by table and contender.
	walls map[[2]string][]time.Duration
}

// tableCase measures one table, and returns lines for the report.
type tableCase struct {
	name string
	run  func(*benchmark, context.Context, dataset) (string, error)
	// offline cases read the generated files, and need no ring.
	offline bool
}

var tableCases = []tableCase{
	{name: "dump", run: (*benchmark).compareDumps},
	{name: "load", run: (*benchmark).compareLoads},
	{name: "copy", run: (*benchmark).compareCopies},
	{name: "changes", run: (*benchmark).measureChanges},
	{name: "stats", run: (*benchmark).compareStats},
	{name: "spark-read", run: (*benchmark).compareSparkReads},
	{name: "spark-join", run: (*benchmark).compareSparkJoins},
	{name: "spark-write", run: (*benchmark).compareSparkWrites},
	{name: "cqlite", run: (*benchmark).compareCqlite, offline: true},
	{name: "scan", run: (*benchmark).measureScans},
	{name: "impact", run: (*benchmark).measureImpact},
	{name: "throttle", run: (*benchmark).measureThrottles},
	{name: "feed", run: (*benchmark).compareFeed},
}

func caseNames() (names []string) {
	for _, c := range tableCases {
		names = append(names, c.name)
	}
	return append(names, "matrix", "limits", "sync-limits")
}

func tableNames() (names []string) {
	for _, t := range tables {
		names = append(names, t.name)
	}
	return names
}

func main() {
	b := &benchmark{walls: map[[2]string][]time.Duration{}}
	pflag.StringVar(&b.binary, "cassbridge", "bin/cassbridge", "the binary to measure")
	pflag.StringVar(&b.jar, "jar", "bin/cassbridge-connector.jar", "the connector to measure")
	pflag.StringVar(&b.baseline.binary, "baseline", "", "another binary, which takes turns with that one in the matrix")
	pflag.StringVar(&b.baseline.jar, "baseline-jar", "", "the connector that goes with --baseline (default: --jar)")
	pflag.StringVar(&b.spark.Home, "spark", ".tools/spark-3/pyspark", "a Spark 3.5")
	pflag.StringVar(&b.spark.Python, "python", ".tools/python/bin/python", "a Python with pip and pyarrow")
	pflag.IntVar(&b.rows, "rows", targetRows, "rows of events and singles; the other tables get a half or a quarter")
	pflag.IntVar(&b.otherRows, "other-rows", 0, "the same for all tables but events, where the peers' writes would take hours (default: --rows)")
	pflag.IntSliceVar(&b.matrixRows, "matrix-rows", []int{minRows, 2_000_000}, "the same for the matrix, which runs at each size")
	pflag.IntVar(&b.runs, "runs", 3, "runs of each of our commands on events, of which the median counts; other tables and the peers get one")
	pflag.IntVar(&b.vnodes, "vnodes", 16, "tokens per node")
	pflag.StringSliceVar(&b.tables, "tables", tableNames(), "the tables to run; those after collections are only in the matrix")
	pflag.StringSliceVar(&b.cases, "cases", caseNames(), "what to measure")
	pflag.StringSliceVar(&b.paths, "paths", nil, "the matrix's paths, each as load/csv, load or csv (default: all)")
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

func (b *benchmark) validate() error {
	for _, name := range b.tables {
		if !slices.Contains(tableNames(), name) {
			return fmt.Errorf("there is no table %q among %v", name, tableNames())
		}
	}
	for _, name := range b.cases {
		if !slices.Contains(caseNames(), name) {
			return fmt.Errorf("there is no case %q among %v", name, caseNames())
		}
	}
	for _, pattern := range b.paths {
		if len(choosePaths([]string{pattern})) == 0 {
			return fmt.Errorf("there is no path %q among %v", pattern, allPaths())
		}
	}
	if b.runs < 1 || min(b.rows, cmp.Or(b.otherRows, b.rows)) < minRows || len(b.matrixRows) == 0 {
		return fmt.Errorf("give at least 1 run and %d rows", minRows)
	}
	return nil
}

func (b *benchmark) wants(name string) bool { return slices.Contains(b.cases, name) }

func (b *benchmark) chosenTables() []table {
	return slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return !slices.Contains(b.tables, t.name) })
}

func (b *benchmark) chosenCases() []tableCase {
	return slices.DeleteFunc(slices.Clone(tableCases), func(c tableCase) bool { return !b.wants(c.name) })
}

// readsRing reports whether a chosen case needs the tables on the ring.
func (b *benchmark) readsRing() bool {
	return slices.ContainsFunc(b.chosenCases(), func(c tableCase) bool { return !c.offline })
}

// start brings up only the servers that the chosen cases need.
func (b *benchmark) start(ctx context.Context) (*testenv.Env, error) {
	matrixWrites := b.wants("matrix") && slices.ContainsFunc(choosePaths(b.paths), matrixPath.writes)
	if !b.readsRing() && !matrixWrites && !b.wants("limits") {
		return testenv.StartEmpty(ctx)
	}
	return testenv.Start(ctx, testenv.Options{Cassbridge: b.binary, Vnodes: b.vnodes, NoHDFS: !b.wants("dump"), Log: os.Stderr})
}

func (b *benchmark) prepare(ctx context.Context) (err error) {
	if err := os.CopyFS(b.source(""), sources); err != nil {
		return err
	}
	if len(b.env.Nodes) == 0 {
		return nil
	}
	if b.dsbulkJars, err = b.env.Jars(ctx, "dsbulk"); err != nil {
		return err
	}
	return execute(ctx, b.env, createKeyspace)
}

func (b *benchmark) run(ctx context.Context) (err error) {
	if err := b.validate(); err != nil {
		return err
	}
	if b.env, err = b.start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.env.Stop()) }()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	defer b.print() // An interruption late in a run must not lose the hour of figures before it.
	if err := b.runCases(ctx); err != nil {
		b.failures = append(b.failures, err)
	}
	if len(b.failures) > 0 {
		return errors.Join(b.failures...)
	}
	if err := os.WriteFile(b.chart, []byte(drawChart(b.ratios)), 0o644); err != nil {
		return err
	}
	if b.missed {
		return errors.New("a target was missed")
	}
	return nil
}

// runCases returns an error only if the run cannot go on. The errors of single cases go into b.failures.
func (b *benchmark) runCases(ctx context.Context) error {
	for _, t := range b.chosenTables() {
		if err := b.runTableCases(ctx, t); err != nil {
			return err
		}
	}
	if b.wants("matrix") {
		if err := b.measureMatrix(ctx); err != nil {
			return err
		}
	}
	if b.wants("limits") {
		if err := b.runCase(ctx, "limits", b.measureLimits); err != nil {
			return err
		}
	}
	if b.wants("sync-limits") {
		return b.runCase(ctx, "sync-limits", b.measureSyncOfManyPartitions)
	}
	return nil
}

// runCase adds the lines of one case to the report, and shows them at once. It returns an error only if the run was interrupted.
func (b *benchmark) runCase(ctx context.Context, name string, measureCase func(context.Context) (string, error)) error {
	lines, err := measureCase(ctx)
	b.report += lines
	fmt.Fprint(os.Stderr, lines)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		b.noteFailure(fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

// noteFailure keeps an error for the end of the run. A whole run takes hours, so one failure does not stop the other measurements.
func (b *benchmark) noteFailure(err error) {
	fmt.Fprintln(os.Stderr, "failed:", err)
	b.failures = append(b.failures, err)
}

func (b *benchmark) runTableCases(ctx context.Context, t table) error {
	if t.peerShare == 0 || len(b.chosenCases()) == 0 {
		return nil
	}
	data, err := b.dataset(ctx, t, b.rowsOf(t))
	if err != nil {
		return err
	}
	if b.readsRing() {
		if err := b.fill(ctx, data); err != nil {
			return err
		}
	}
	for _, c := range b.chosenCases() {
		measureCase := func(ctx context.Context) (string, error) { return c.run(b, ctx, data) }
		if err := b.runCase(ctx, c.name+" of "+t.name, measureCase); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) print() {
	fmt.Printf("%d cores, %d vnodes, median of %d runs on events\n", runtime.NumCPU(), b.vnodes, b.runs)
	if b.report != "" {
		fmt.Print("\n| Table | Rows | Command | Wall | Client CPU | Peak memory | Cassandra CPU | Sidecar CPU | Speed-up | Target |\n",
			"|---|--:|---|--:|--:|--:|--:|--:|--:|---|\n", b.report)
	}
	fmt.Print(b.appendix, ratioTable(b.ratios))
}

// line formats a row of the report. speedups lists the speed-up over each peer.
func line(t table, rows int64, name string, m measurement, speedups, verdict string) string {
	return fmt.Sprintf("| %s | %d | %s | %.1f s | %.1f s | %s | %.1f s | %.1f s | %s | %s |\n", t.name, rows, name,
		m.wall.Seconds(), m.client.Seconds(), m.peakMemory(), m.cassandra.Seconds(), m.sidecars.Seconds(), speedups, verdict)
}

func (d dataset) line(name string, m measurement, speedups, verdict string) string {
	return line(d.table, d.live(), name, m, speedups, verdict)
}

// verdict returns "met" or "MISSED", and records a miss. It returns "" if the run has too few rows for the targets to apply.
func (b *benchmark) verdict(met bool) string {
	switch {
	case b.rows < targetRows:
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

func (b *benchmark) rowsOf(t table) int {
	if t.name == targetTable {
		return b.rows
	}
	return cmp.Or(b.otherRows, b.rows)
}

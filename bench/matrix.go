package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The matrix's targets apply to every table, from matrixTargetRows rows up.
const (
	matrixTargetRows = 1_000_000
	// otherFormatCost limits the CPU time with CSV, JSON Lines, Avro, --writetime or --partition-by, as a multiple of plain Parquet's.
	otherFormatCost = 2
	// parquetLoadCost limits the CPU time of a load from Parquet, as a fraction of that of a load from CSV.
	parquetLoadCost = 0.7
	// hadoopReadCost limits the wall time of Hadoop's record reader, as a multiple of the Spark aggregate's.
	hadoopReadCost = 2
)

// matrixPath is one way to get rows out of a table or into it, such as dump/csv or write/spark. The paths that read a table use two
// replicas' files as a backup, so they need no cluster.
type matrixPath struct {
	// verb is dump or load for files, read or write for clients of the bridge, and run for any other command.
	verb, variant string
	run           func(trial) (cost, error)
}

func (p matrixPath) String() string { return p.verb + "/" + p.variant }

func (p matrixPath) writes() bool { return p.verb == "load" || p.verb == "write" }

func (p matrixPath) usesClient() bool { return p.verb == "read" || p.verb == "write" }

func allPaths() []matrixPath { return slices.Concat(filePaths(), commandPaths, clientPaths) }

// choosePaths matches each pattern against whole names, verbs and variants. No pattern means all.
func choosePaths(patterns []string) []matrixPath {
	if len(patterns) == 0 {
		return allPaths()
	}
	return slices.DeleteFunc(allPaths(), func(p matrixPath) bool {
		return !slices.Contains(patterns, p.String()) && !slices.Contains(patterns, p.verb) && !slices.Contains(patterns, p.variant)
	})
}

// cost is the measurement of one run of a path, and the size of the files or the Arrow stream that the run wrote or read.
type cost struct {
	measurement
	bytes int64
}

// trial is the build and the dataset that a path runs with. Each path checks its own result.
type trial struct {
	ctx     context.Context
	bench   *benchmark
	clients *clients
	data    dataset
}

// folder is where the paths keep this dataset's files, so that one's output can be another's input.
func (t trial) folder(name string) string {
	return filepath.Join(t.bench.env.Dir, "matrix", filepath.Base(t.data.dir), name)
}

// cell is the matrix's result for a path on a dataset.
type cell struct{ ours, baseline cost }

type matrix struct {
	bench *benchmark
	paths []matrixPath
	// builds has the baseline first, if there is one.
	builds []*clients
	// warm has the paths that have had their warm-up run. A JVM spends most of its first run loading classes.
	warm map[string]bool
	// worst has each target's worst ratio so far.
	worst []ratio
}

func (b *benchmark) measureMatrix(ctx context.Context) error {
	m := &matrix{bench: b, paths: choosePaths(b.paths), warm: map[string]bool{}}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	if b.baseline.binary != "" {
		m.builds = append(m.builds, newClients(build{b.baseline.binary, cmp.Or(b.baseline.jar, b.jar)}, address))
	}
	m.builds = append(m.builds, newClients(b.build, address))
	defer m.stopClients()

	b.appendix += "\n| Table | Rows | Path | CPU, ns a row | Wall, ns a row | Bytes a row | Peak memory | CPU over Parquet's | Baseline's CPU | Gain |\n" +
		"|---|--:|---|--:|--:|--:|--:|--:|--:|--:|\n"
	for _, t := range b.chosenTables() {
		for _, rows := range b.matrixRows {
			if err := m.measureTable(ctx, t, rows); err != nil {
				return err
			}
		}
	}
	for _, r := range m.worst {
		b.ratios = append(b.ratios, r)
		b.missed = b.missed || r.margin() < 1
	}
	return nil
}

// stopClients ends the sessions, which start again when they are needed.
func (m *matrix) stopClients() {
	for _, build := range m.builds {
		for _, s := range build.sessions {
			_ = s.stop() // A session that has failed was reported by its command.
		}
		clear(build.sessions)
	}
	clear(m.warm)
}

func (m *matrix) measureTable(ctx context.Context, t table, rows int) error {
	defer os.RemoveAll(filepath.Join(m.bench.env.Dir, "matrix"))
	data, err := m.bench.dataset(ctx, t, rows)
	if err != nil {
		return err
	}
	costs := map[string]cost{}
	for _, path := range m.paths {
		c, err := m.measureCell(ctx, path, data)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			m.bench.noteFailure(err)
			m.stopClients() // The failure may have ended a session, or left rows in one.
			continue
		}
		costs[path.String()] = c.ours
		row := c.line(data, path, costs[path.verb+"/parquet"])
		fmt.Fprint(os.Stderr, row)
		m.bench.appendix += row
	}
	if rows >= matrixTargetRows {
		m.judge(t, costs)
	}
	return nil
}

func (m *matrix) warmUp(ctx context.Context, path matrixPath, t table) error {
	if !path.usesClient() || m.warm[path.String()] {
		return nil
	}
	m.warm[path.String()] = true
	small, err := m.bench.dataset(ctx, t, minRows)
	if err != nil {
		return err
	}
	_, err = m.runBuilds(ctx, path, small)
	return err
}

// runBuilds runs a path once with each build.
func (m *matrix) runBuilds(ctx context.Context, path matrixPath, data dataset) ([]cost, error) {
	var costs []cost
	for _, build := range m.builds {
		c, err := path.run(trial{ctx, m.bench, build, data})
		if err != nil {
			return nil, fmt.Errorf("%s of %s with %s: %w", path, data.name, build.binary, err)
		}
		costs = append(costs, c)
	}
	return costs, nil
}

// measureCell alternates between the builds, so that noise on the machine affects both alike.
func (m *matrix) measureCell(ctx context.Context, path matrixPath, data dataset) (cell, error) {
	if err := m.warmUp(ctx, path, data.table); err != nil {
		return cell{}, err
	}
	var ours, baseline []cost
	for range m.bench.runsOf(data.table) {
		costs, err := m.runBuilds(ctx, path, data)
		if err != nil {
			return cell{}, err
		}
		ours = append(ours, costs[len(costs)-1])
		if len(costs) > 1 {
			baseline = append(baseline, costs[0])
		}
	}
	return cell{medianCost(ours), medianCost(baseline)}, nil
}

// medianCost returns the run with the median CPU time, or the zero cost if there are no runs.
func medianCost(runs []cost) cost {
	if len(runs) == 0 {
		return cost{}
	}
	slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.client, b.client) })
	return runs[len(runs)/2]
}

// line formats a row of the matrix. Per-row figures divide by all the table's rows, even if a filter selects fewer. parquet is the cost of
// plain Parquet, or zero if that path was not run.
func (c cell) line(data dataset, path matrixPath, parquet cost) string {
	perRow := func(total int64) string { return fmt.Sprint(total / data.live()) }
	var overParquet, baseline, gain string
	if parquet.client > 0 {
		overParquet = fmt.Sprintf("%.2f", c.ours.client.Seconds()/parquet.client.Seconds())
	}
	if c.baseline.client > 0 {
		baseline = perRow(c.baseline.client.Nanoseconds())
		gain = fmt.Sprintf("%.2f×", c.baseline.client.Seconds()/c.ours.client.Seconds())
	}
	fields := []string{
		data.name, fmt.Sprint(data.live()), path.String(), perRow(c.ours.client.Nanoseconds()), perRow(c.ours.wall.Nanoseconds()),
		perRow(c.ours.bytes), c.ours.peakMemory(), overParquet, baseline, gain,
	}
	return "| " + strings.Join(fields, " | ") + " |\n"
}

// judge checks a table's costs against the targets. Each target compares two paths, and is skipped unless both were run.
func (m *matrix) judge(t table, costs map[string]cost) {
	compare := func(target, where string, over, under float64, bound float64) {
		if over > 0 && under > 0 {
			m.keepWorst(ratio{name: target, where: where, value: over / under, target: bound, isCost: true})
		}
	}
	cpu := func(path string) float64 { return costs[path].client.Seconds() }
	wall := func(path string) float64 { return costs[path].wall.Seconds() }
	for _, verb := range []string{"dump", "load"} {
		for _, variant := range []string{"avro", "csv", "jsonl", "writetime", "partition-by"} {
			compare("CPU of any other "+verb+", over plain Parquet's", t.name+", "+variant, cpu(verb+"/"+variant), cpu(verb+"/parquet"), otherFormatCost)
		}
	}
	compare("CPU of a load from Parquet, over CSV's", t.name, cpu("load/parquet"), cpu("load/csv"), parquetLoadCost)
	compare("Time of Hadoop's reader, over Spark's aggregate", t.name, wall("read/hadoop"), wall("read/spark"), hadoopReadCost)
}

func (m *matrix) keepWorst(r ratio) {
	i := slices.IndexFunc(m.worst, func(kept ratio) bool { return kept.name == r.name })
	if i < 0 {
		m.worst = append(m.worst, r)
		return
	}
	if r.margin() < m.worst[i].margin() {
		m.worst[i] = r
	}
}

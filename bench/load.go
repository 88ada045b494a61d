package main

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cassbridge/testenv"
)

//go:embed WriteEvents.java
var writerSource []byte

// A load may take a quarter more than its --memory. The small one is under a tenth of the input.
const defaultMemory, smallMemory = 1 << 30, 128 << 20

// loadPeer is a contender that a load must beat so many times over.
type loadPeer struct {
	contender
	speedup float64
}

// compareLoads gives each contender an empty table with default settings. The
// peers take so long that they run once, and only on the table with the targets.
func (b *benchmark) compareLoads(ctx context.Context, t table, live int64) (string, error) {
	input, out := filepath.Join(b.env.Dir, "input.csv"), filepath.Join(b.env.Dir, "out")
	defer os.RemoveAll(input)
	want, err := b.writeInput(ctx, t, input)
	if err != nil || want.rows != live {
		return "", errors.Join(fmt.Errorf("the input has %d of the %d rows of %s", want.rows, live, t.name), err)
	}
	loaded := t
	loaded.name += "_loaded"
	run := func(c contender) (measurement, error) {
		if err := execute(ctx, b.env, loaded.create()); err != nil {
			return measurement{}, err
		}
		m, got, err := b.time(ctx, t, c)
		if err == nil && got != want {
			err = fmt.Errorf("%s of %s gave %+v, and the input is %+v", c.name, t.name, got, want)
		}
		return m, errors.Join(err, execute(ctx, b.env, "DROP TABLE "+loaded.qualified()))
	}
	// What one side wrote, the other reads.
	byDump := func() (digest, error) {
		if err := quietly(ctx, b.cassbridge("dump", loaded.qualified(), out)); err != nil {
			return digest{}, err
		}
		return digestParquet(ctx, out)
	}
	byCQL := func() (digest, error) {
		if err := quietly(ctx, b.dsbulk("unload", loaded.name, out)); err != nil {
			return digest{}, err
		}
		return digestCSV(out, t)
	}

	var runs []measurement
	for ours := (contender{"load", [][]string{b.cassbridge("load", input, loaded.qualified())}, byCQL}); len(runs) < b.runsOf(t); ours.check = byDump {
		m, err := run(ours)
		if runs = append(runs, m); err != nil {
			return "", err
		}
	}
	ours := median(runs)
	if t.name != targetTable {
		return line(t, live, "load", ours, "", ""), nil
	}
	small, err := run(contender{"load in 128 MiB", [][]string{b.cassbridge("load", "--memory", strconv.Itoa(smallMemory), input, loaded.qualified())}, byDump})
	if err != nil {
		return "", err
	}
	peers, err := b.loadPeers(ctx, loaded, input, byDump)
	if err != nil {
		return "", err
	}
	var lines, speedups []string
	met := ours.peakBytes <= defaultMemory*5/4
	for _, peer := range peers {
		m, err := run(peer.contender)
		if err != nil {
			return "", err
		}
		speedup := m.wall.Seconds() / ours.wall.Seconds()
		lines, speedups = append(lines, line(t, live, peer.name, m, "", "")), append(speedups, fmt.Sprintf("%.1f×", speedup))
		b.atLeast(t, "Speed of load, over "+peer.name, speedup, peer.speedup)
		met = met && speedup >= peer.speedup
	}
	return strings.Join(lines, "") + line(t, live, "load", ours, strings.Join(speedups, ", "), b.verdict(t, met)) +
		line(t, live, "load in 128 MiB", small, "", b.verdict(t, small.peakBytes <= smallMemory*5/4)), nil
}

func (b *benchmark) loadPeers(ctx context.Context, loaded table, input string, check func() (digest, error)) ([]loadPeer, error) {
	jars, err := b.env.Jars(ctx, "cassandra")
	if err != nil {
		return nil, err
	}
	source, sstables := filepath.Join(b.env.Dir, "WriteEvents.java"), filepath.Join(b.env.Dir, "sstables", "bench", loaded.name)
	if err := errors.Join(os.MkdirAll(sstables, 0o755), os.WriteFile(source, writerSource, 0o644)); err != nil {
		return nil, err
	}
	java := slices.Concat([]string{b.env.JDK.Java}, testenv.CassandraJVMFlags(), []string{"-Xmx3g", "-XX:+UseParallelGC", "-cp", b.env.Dir + ":" + jars + "/*"})
	return []loadPeer{
		{contender{"dsbulk load", [][]string{b.dsbulk("load", loaded.name, input)}, check}, 30},
		{contender{"CQLSSTableWriter + sstableloader", [][]string{
			slices.Concat(java, []string{"WriteEvents", input, sstables, loaded.qualified(), loaded.create()}),
			slices.Concat(java, []string{"org.apache.cassandra.tools.BulkLoader", "--no-progress", "--nodes", b.env.Hosts(), sstables}),
		}, check}, 5},
	}, b.env.JDK.Compile(ctx, jars+"/*", b.env.Dir, source)
}

func quietly(ctx context.Context, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = testenv.CleanEnviron()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}

// writeInput makes one CSV file of the table. The partitions are shuffled, since in
// token order we would have no sorting to do. Their rows stay together, which the peers' batches need.
func (b *benchmark) writeInput(ctx context.Context, t table, path string) (d digest, err error) {
	folder := filepath.Join(b.env.Dir, "csv")
	defer os.RemoveAll(folder)
	if err := quietly(ctx, b.cassbridge("dump", "--format", "csv", "--dialect", "dsbulk", t.qualified(), folder)); err != nil {
		return d, err
	}
	parts, _ := filepath.Glob(filepath.Join(folder, "*.csv")) // A folder that gives none fails the row count.
	var header []byte
	var partitions [][]byte
	_, types := t.columnTypes()
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err = errors.Join(err, d.addCSV(part, types)); err != nil {
			return d, err
		}
		for header, text, _ = bytes.Cut(text, []byte("\n")); len(text) > 0; {
			key, size := text[:bytes.IndexByte(text, ',')], 0
			for bytes.HasPrefix(text[size:], key) {
				size += bytes.IndexByte(text[size:], '\n') + 1
			}
			partitions, text = append(partitions, text[:size]), text[size:]
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(partitions), func(i, j int) { partitions[i], partitions[j] = partitions[j], partitions[i] })
	file, err := os.Create(path)
	if err != nil {
		return d, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	fmt.Fprintf(out, "%s\n", header)
	for _, partition := range partitions {
		_, _ = out.Write(partition) // Flush reports it.
	}
	return d, errors.Join(out.Flush(), file.Close())
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

const (
	dumpSpeedup = 15
	hdfsSpeedup = 8
	dumpMemory  = 512 << 20
	// dumpShare is of the CPU that the peer costs Cassandra.
	dumpShare = 0.02
)

func (b *benchmark) compareDumps(ctx context.Context, t table, live int64) (string, error) {
	folder := filepath.Join(b.env.Dir, "out")
	dump := func(name, destination string) contender {
		return contender{
			name, [][]string{b.cassbridge("dump", t.qualified(), destination)},
			func() (digest, error) { return digestParquet(ctx, destination) },
		}
	}
	contenders := []contender{
		{"dsbulk unload", [][]string{b.dsbulk("unload", t.name, folder)}, func() (digest, error) { return digestCSV(folder, t) }},
		dump("dump to disk", folder),
		dump("dump to HDFS", b.env.HDFS.URL("/bench/out")),
	}
	var want digest
	measured := make([][]measurement, len(contenders))
	for range b.runsOf(t) {
		for i, c := range contenders {
			m, got, err := b.time(ctx, t, c)
			if err != nil {
				return "", err
			}
			if want = cmp.Or(want, got); got != want || got.rows != live {
				return "", fmt.Errorf("%s of %s gave %+v; the table has %d rows, and the peer gave %+v", c.name, t.name, got, live, want)
			}
			measured[i] = append(measured[i], m)
		}
	}
	var lines strings.Builder
	peer := median(measured[0])
	lines.WriteString(line(t, live, contenders[0].name, peer, "", ""))
	for i, c := range contenders[1:] {
		m := median(measured[i+1])
		speedup, target := peer.wall.Seconds()/m.wall.Seconds(), float64(hdfsSpeedup)
		if i == 0 {
			target = dumpSpeedup
			b.atLeast(t, "Speed of dump, over dsbulk unload", speedup, target)
			b.atMost(t, "Cassandra's CPU for a dump, over that for an unload", m.cassandra.Seconds()/peer.cassandra.Seconds(), dumpShare)
		}
		lines.WriteString(line(t, live, c.name, m, fmt.Sprintf("%.1f×", speedup), b.verdict(t, speedup >= target && m.peakBytes < dumpMemory)))
	}
	return lines.String(), nil
}

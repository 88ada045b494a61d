package main

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"cassbridge/testenv"
)

//go:embed spark_session.py
var sessionSource []byte

const (
	aggregateSpeedup, writeSpeedup = 12, 20
	ourSource, peerSource          = "cassbridge", "org.apache.spark.sql.cassandra"
)

// sparkSession is a Spark with both connectors, and a bridge.
type sparkSession struct {
	env      *testenv.Env
	bridge   *testenv.Process
	cmd      *exec.Cmd
	commands io.WriteCloser
	replies  *bufio.Scanner
	log      strings.Builder
}

func (b *benchmark) startSpark(ctx context.Context) (s *sparkSession, err error) {
	peerFolder, err := b.env.Jars(ctx, "spark-cassandra-connector")
	if err != nil {
		return nil, err
	}
	jars, _ := filepath.Glob(peerFolder + "/*.jar") // Without it, the peer's first run fails.
	ports, err := testenv.FreePorts(1)
	script := filepath.Join(b.env.Dir, "spark_session.py")
	pipe := filepath.Join(b.env.Dir, "spark-commands") // spark-submit passes no input on to Python.
	if err = errors.Join(err, os.WriteFile(script, sessionSource, 0o644), os.RemoveAll(pipe), syscall.Mkfifo(pipe, 0o600)); err != nil {
		return nil, err
	}
	s = &sparkSession{env: b.env}
	address := "127.0.0.1:" + strconv.Itoa(ports[0])
	if s.bridge, err = b.env.StartBridge(ctx, address); err != nil {
		return nil, err
	}
	s.cmd = exec.CommandContext(ctx, b.spark.Submit(), "--driver-memory", "4g", "--conf", "spark.ui.enabled=false",
		"--jars", strings.Join(append(jars, b.jar), ","), script, b.env.Hosts(), address, pipe)
	s.cmd.Env, s.cmd.Stderr = b.spark.Environ(b.env.JDK), &s.log
	replies, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.replies = bufio.NewScanner(replies)
	if s.commands, err = os.OpenFile(pipe, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	return s, s.cmd.Start()
}

func (s *sparkSession) stop() error {
	defer s.bridge.Stop()
	return errors.Join(s.commands.Close(), s.cmd.Wait())
}

// run counts Spark's JVM and the bridge as the client.
func (s *sparkSession) run(command ...string) (m measurement, reply string, err error) {
	m, err = measureRunning(s.env, []int{s.cmd.Process.Pid, s.bridge.PID()}, func() error {
		if err := json.NewEncoder(s.commands).Encode(command); err != nil {
			return err
		}
		var output []string
		for done := false; s.replies.Scan(); output = append(output, s.replies.Text()) {
			if reply, done = strings.CutPrefix(s.replies.Text(), "done "); done {
				return nil
			}
		}
		return fmt.Errorf("spark has ended:\n%s\n%s", strings.Join(output, "\n"), s.log.String())
	})
	fmt.Fprintf(os.Stderr, "spark %s: %.1f s\n", strings.Join(command, " "), m.wall.Seconds())
	return m, reply, err
}

// compareSpark checks each write by the peer's aggregate of the source. The peer writes once, and only the table with the targets.
func (b *benchmark) compareSpark(ctx context.Context, t table, live int64) (report string, err error) {
	ourCopy, theirCopy := t, t
	ourCopy.name, theirCopy.name = t.name+"_ours", t.name+"_theirs"
	if err := execute(ctx, b.env, theirCopy.create()); err != nil { // The peer's driver is slow to notice a new table.
		return "", err
	}
	s, err := b.startSpark(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, s.stop()) }()
	input := filepath.Join(b.env.Dir, "input.parquet")
	defer os.RemoveAll(input)
	if _, _, err := s.run("prepare", t.name, input); err != nil {
		return "", err
	}
	var want string
	aggregate := func(source, table string) (measurement, error) {
		m, got, err := s.run("aggregate", source, table)
		if want = cmp.Or(want, got); err == nil && (got != want || !strings.HasPrefix(got, fmt.Sprint(live, " "))) {
			err = fmt.Errorf("%s gave %s for %s; the table has %d rows, and the peer gave %s", source, got, table, live, want)
		}
		return m, err
	}
	write := func(source string, written table) (m measurement, err error) {
		m, _, err = s.run("write", source, input, written.name)
		if err == nil {
			_, err = aggregate(ourSource, written.name)
		}
		return m, errors.Join(err, execute(ctx, b.env, "DROP TABLE "+written.qualified()))
	}

	var theirAggregates, ourAggregates, ourWrites []measurement
	for range b.runsOf(t) {
		theirs, theirErr := aggregate(peerSource, t.name)
		ours, ourErr := aggregate(ourSource, t.name)
		if err := cmp.Or(theirErr, ourErr); err != nil {
			return "", err
		}
		theirAggregates, ourAggregates = append(theirAggregates, theirs), append(ourAggregates, ours)
	}
	for range b.runsOf(t) {
		if err := execute(ctx, b.env, ourCopy.create()); err != nil {
			return "", err
		}
		m, err := write(ourSource, ourCopy)
		if ourWrites = append(ourWrites, m); err != nil {
			return "", err
		}
	}
	compare := func(work string, theirs, ours measurement, target float64) string {
		speedup := theirs.wall.Seconds() / ours.wall.Seconds()
		return line(t, live, "Spark Cassandra Connector "+work, theirs, "", "") +
			line(t, live, "Spark "+work, ours, fmt.Sprintf("%.1f×", speedup), b.atLeast(t, "Speed of a Spark "+work+", over the connector's", speedup, target))
	}
	report = compare("aggregate", median(theirAggregates), median(ourAggregates), aggregateSpeedup)
	if t.name != targetTable {
		return report + line(t, live, "Spark write", median(ourWrites), "", ""), nil
	}
	theirs, err := write(peerSource, theirCopy)
	return report + compare("write", theirs, median(ourWrites), writeSpeedup), err
}

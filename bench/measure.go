package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cassbridge/testenv"
)

// measurement is the cost of one whole command.
type measurement struct {
	wall, client, cassandra, sidecars time.Duration
	peakBytes                         int64
}

func measure(env *testenv.Env, cmd *exec.Cmd) (m measurement, err error) {
	syscall.Sync() // Leaves no earlier run's writes to this one.
	cassandra, sidecars, err := serverCPU(env)
	if err != nil {
		return m, err
	}
	var out strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = testenv.CleanEnviron(), &out, &out
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return m, err
	}
	peak := watchPeakMemory(cmd.Process.Pid)
	err = cmd.Wait()
	if m.wall, m.peakBytes = time.Since(start), peak(); err != nil {
		return m, fmt.Errorf("%s: %w\n%s", cmd.Path, err, out.String())
	}
	m.client = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	m.cassandra, m.sidecars, err = serverCPU(env)
	m.cassandra, m.sidecars = m.cassandra-cassandra, m.sidecars-sidecars
	return m, err
}

// watchPeakMemory follows the kernel's high-water mark. That of getrusage is of
// no use: a child inherits its parent's.
func watchPeakMemory(pid int) (result func() int64) {
	stop, peak := make(chan struct{}), make(chan int64)
	go func() {
		var kibibytes int64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It goes when the process ends.
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				kibibytes, _ = strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
			}
			select {
			case <-stop:
				peak <- kibibytes << 10
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-peak
	}
}

// serverCPU is the CPU time that the servers have used so far.
func serverCPU(env *testenv.Env) (cassandra, sidecars time.Duration, err error) {
	for _, node := range env.Nodes {
		for process, total := range map[*testenv.Process]*time.Duration{node.Cassandra: &cassandra, node.Sidecar: &sidecars} {
			used, err := processCPU(process.PID())
			if err != nil {
				return 0, 0, err
			}
			*total += used
		}
	}
	return cassandra, sidecars, nil
}

// processCPU includes the children that have ended, such as a sidecar's nodetools.
func processCPU(pid int) (used time.Duration, err error) {
	const tick = 10 * time.Millisecond // USER_HZ
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range afterName[11:15] { // utime, stime, cutime, cstime
		ticks, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return 0, err
		}
		used += time.Duration(ticks) * tick
	}
	return used, nil
}

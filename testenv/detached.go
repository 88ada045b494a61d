package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	pidFolder   = "pids"
	exportsFile = "env.sh"
)

// ErrNotUp means that a folder holds no environment.
var ErrNotUp = errors.New("no environment is up")

// Exports returns shell lines that describe the environment in dir.
func Exports(dir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, exportsFile))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%w in %s", ErrNotUp, dir)
	}
	return string(text), err
}

// Down stops the detached environment in dir and removes the folder.
func Down(dir string) error {
	records, err := os.ReadDir(filepath.Join(dir, pidFolder))
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w in %s", ErrNotUp, dir)
	} else if err != nil {
		return err
	}
	for _, record := range records {
		pid, err := strconv.Atoi(record.Name())
		if err != nil {
			return fmt.Errorf("%s is not an environment: %s is no process id", dir, record.Name())
		}
		started, err := os.ReadFile(filepath.Join(dir, pidFolder, record.Name()))
		if err != nil {
			return err
		}
		for len(started) > 0 && startTime(pid) == string(started) {
			if err := syscall.Kill(-pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
				return fmt.Errorf("stop process %d: %w", pid, err)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return os.RemoveAll(dir)
}

func (e *Env) recordPID(pid int) error {
	if !e.options.Detach {
		return nil
	}
	return os.WriteFile(filepath.Join(e.Dir, pidFolder, strconv.Itoa(pid)), []byte(startTime(pid)), 0o644)
}

// startTime tells a process from a later one that got the same id. It is empty
// when the process has ended.
func startTime(pid int) string {
	ps := exec.Command("ps", "-o", "stat=,lstart=", "-p", strconv.Itoa(pid))
	ps.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C")
	out, _ := ps.Output() // ps fails when there is no such process.
	state, started, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	if strings.HasPrefix(state, "Z") {
		return ""
	}
	return strings.TrimSpace(started)
}

package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is generous because only a failing test
// pays for it.
const patience = 3 * time.Minute

// A Process is a running program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	log  string
}

// Run starts an installed program, which is stopped when the test ends. If the
// test fails, the end of the program's output is logged.
func Run(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	p, err := Launch(t.TempDir(), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("%s ended with:\n%s", name, p.Tail())
		}
	})
	return p
}

// Launch is [Run] for a TestMain or a goroutine. The caller owns dir, which
// receives the program's output, and calls [Process.Stop].
func Launch(dir, name string, args ...string) (*Process, error) {
	path, err := tethered(dir, name)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &Process{cmd: exec.Command(path, args...), done: make(chan struct{}), log: log.Name()}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = p.cmd.Wait() // Servers are stopped by signal, so their status says nothing.
		close(p.done)
	}()
	return p, nil
}

// Stop asks the program to end, kills it after ten seconds, and returns once
// it is gone. Stopping twice is harmless.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(10 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

// Tail returns the last lines of the program's output.
func (p *Process) Tail() string { return tail(p.log) }

func tail(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(data), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// handedOut keeps FreePort from repeating a port that is not yet bound.
var handedOut sync.Map

// FreePort returns a TCP port that is unused on 127.0.0.1, and never the same
// one twice.
func FreePort(t testing.TB) int {
	t.Helper()
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := l.Addr().(*net.TCPAddr).Port
		_ = l.Close()
		if _, repeated := handedOut.LoadOrStore(port, true); !repeated {
			return port
		}
	}
}

// Eventually calls check until it returns nil. After three minutes it fails
// the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still failing after %v: %v", patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

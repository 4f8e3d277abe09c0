// Package testbed runs real programs on loopback for the end-to-end tests: a
// Kubernetes control plane, and any other server that internal/e2e/run
// installs.
//
// A missing program fails the test. No program outlives the test process by
// more than about a second, even if that process panics or is killed.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Program returns the path of an installed program, such as "consul" or
// "moto_server". It looks in $KUBEBUILDER_ASSETS, then under $LBKIT_TOOLS.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := find(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func find(name string) (string, error) {
	var dirs []string
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		dirs = append(dirs, assets)
	}
	for _, prefix := range []string{"kube", "consul", "moto"} {
		dirs = append(dirs, filepath.Join(toolsDir(), prefix, "bin"))
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is in none of %s; internal/e2e/run installs it", name, strings.Join(dirs, ", "))
}

// toolsDir has the same default as the run script, on every system.
func toolsDir() string {
	if dir := os.Getenv("LBKIT_TOOLS"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "lbkit")
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "lbkit")
}

// tether is a shell script that becomes the program, keeping its process id,
// and leaves a watcher behind that kills it once the parent is gone. It is a
// script because envtest gives no access to the commands that it starts.
const tether = `#!/bin/sh
(
	while kill -0 $$; do
		kill -0 $PPID || kill -9 $$
		sleep 1
	done
) </dev/null >/dev/null 2>&1 &
exec '%s' "$@"
`

// tethered writes into dir a launcher for the named program and returns its path.
func tethered(dir, name string) (string, error) {
	program, err := find(name)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name+".sh")
	script := fmt.Sprintf(tether, strings.ReplaceAll(program, "'", `'\''`))
	// A fork elsewhere in this process would inherit the open file, and
	// running it would then fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(script), 0o700) //nolint:gosec // It has to be executable.
}

// Package routes_test checks the objects that lbkit writes for TLS and for
// streams against a real API server, under the CRDs of their own projects.
package routes_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

// upstream names files of a Go module. No package of it is built, so it stays
// out of go.mod.
type upstream struct {
	module string
	files  []string
}

var (
	gatewayAPI = upstream{"sigs.k8s.io/gateway-api@v1.6.3", []string{
		"config/crd/standard/gateway.networking.k8s.io_gateways.yaml",
		"config/crd/standard/gateway.networking.k8s.io_httproutes.yaml",
		"config/crd/standard/gateway.networking.k8s.io_tcproutes.yaml",
		"config/crd/standard/gateway.networking.k8s.io_udproutes.yaml",
	}}
	certManager = upstream{"github.com/cert-manager/cert-manager@v1.21.3", []string{"deploy/crds/cert-manager.io_certificates.yaml"}}
)

// install takes the CRDs from the module cache, which the go command fills if need be.
func (u upstream) install(t *testing.T, cluster *testbed.Cluster) {
	t.Helper()
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", u.module)
	download.Dir = t.TempDir()
	out, err := download.Output()
	if err != nil {
		t.Fatalf("go mod download %s: %v\n%s", u.module, err, out)
	}
	var module struct{ Dir string }
	must(t, json.Unmarshal(out, &module))
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: 2 * time.Minute}
	for _, file := range u.files {
		options.Paths = append(options.Paths, filepath.Join(module.Dir, file))
	}
	log.SetLogger(log.Log.WithSink(log.NullLogSink{})) // or envtest prints a stack trace
	_, err = envtest.InstallCRDs(cluster.Config, options)
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

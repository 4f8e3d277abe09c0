package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Options configure a [Cluster]. The zero value is a plain API server.
type Options struct {
	// CRDs, and those in the files or folders of CRDPaths, are served by the
	// time the cluster is returned.
	CRDs     []*apiextensionsv1.CustomResourceDefinition
	CRDPaths []string
	// Flags are added to kube-apiserver's, or replace them. Names have no
	// leading dashes.
	Flags map[string]string
}

// A Cluster is a real kube-apiserver and etcd on loopback, with RBAC on and
// room for 65,000 Services. It has no nodes, and no controllers until
// [Cluster.Controllers] is called: nothing collects garbage or finishes
// deleting a namespace.
type Cluster struct {
	// Config and Client have every permission and no client-side rate limit.
	Config *rest.Config
	Client kubernetes.Interface
	// Kubeconfig is the path of a file that holds Config's credentials.
	Kubeconfig string

	env *envtest.Environment
	dir string
	log *os.File
}

// Start returns a cluster that lasts until the test ends. Starting takes
// seconds, so let subtests share one, each in its own [Cluster.Namespace].
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// New is [Start] for a TestMain. The caller calls [Cluster.Stop].
func New(opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "lbkit-e2e-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := c.configure(opts); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := c.start(); err != nil {
		err = fmt.Errorf("starting the control plane: %w\n%s", err, tail(c.log.Name()))
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) configure(opts Options) error {
	etcdPath, err := tethered(c.dir, "etcd")
	if err != nil {
		return err
	}
	apiPath, err := tethered(c.dir, "kube-apiserver")
	if err != nil {
		return err
	}
	if c.log, err = os.Create(filepath.Join(c.dir, "control-plane.log")); err != nil {
		return err
	}
	etcd := &envtest.Etcd{Path: etcdPath, DataDir: filepath.Join(c.dir, "etcd"), Out: c.log, Err: c.log}
	// A fixed CertDir keeps clients valid across a restart.
	api := &envtest.APIServer{Path: apiPath, CertDir: c.dir, Out: c.log, Err: c.log}
	flags := api.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("shutdown-send-retry-after", "true") // Else an open watch delays stopping by a minute.
	for name, value := range opts.Flags {
		flags.Set(name, value)
	}
	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: api, Etcd: etcd},
		CRDs:                     opts.CRDs,
		CRDDirectoryPaths:        opts.CRDPaths,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		ErrorIfCRDPathMissing:    true,
		UseExistingCluster:       new(false), // Whatever the environment says.
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	return nil
}

func (c *Cluster) start() (err error) {
	if c.Config, err = c.env.Start(); err != nil {
		return err
	}
	c.Config.QPS = -1
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

// Stop ends the API server and etcd and removes their files.
func (c *Cluster) Stop() error {
	return errors.Join(c.env.Stop(), c.log.Close(), os.RemoveAll(c.dir))
}

// RestartAPIServer stops the API server, which breaks every watch, calls
// whileDown unless it is nil, and starts the server again with the same
// address, credentials and data.
func (c *Cluster) RestartAPIServer(t testing.TB, whileDown func()) {
	t.Helper()
	api := c.env.ControlPlane.APIServer
	if err := api.Stop(); err != nil {
		t.Fatalf("stopping the API server: %v", err)
	}
	if whileDown != nil {
		whileDown()
	}
	if err := api.Start(); err != nil {
		t.Fatalf("starting the API server again: %v\n%s", err, tail(c.log.Name()))
	}
	Eventually(t, func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
}

// Controllers runs kube-controller-manager with only the named controllers,
// such as "endpointslice-controller", until the test ends. It does not wait
// for them to start.
func (c *Cluster) Controllers(t testing.TB, names ...string) *Process {
	t.Helper()
	return Run(t, "kube-controller-manager",
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(names, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
}

// Package scale_test measures expose.Client on a real API server, each
// benchmark beside what the same work costs with client-go alone. Its tests hold
// the counts, which do not depend on the machine.
package scale_test

import (
	"context"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

func TestMain(m *testing.M) {
	log.SetLogger(klog.Logger{}) // Else envtest prints a stack among the figures.
	m.Run()
}

// world is a cluster of its own with one pod for each Spec, and the in-memory cloud.
type world struct {
	testing.TB
	ctx     context.Context
	cluster *testbed.Cluster
	cloud   *exposetest.Sandbox
	// specs each have a reserved address and one name. Those of a namespace are adjacent.
	specs []expose.Spec
	// config is for the code being measured. Its requests pass the meter.
	config *rest.Config
	meter  *meter
}

// A controller starts the cloud, and whatever gives Services their status.
type controller func(*world) *exposetest.Sandbox

// usual works as Kubernetes' service controller does by default: on one Service
// at a time, writing a finalizer, the status and an event.
func usual(w *world) *exposetest.Sandbox {
	return w.sandbox(exposetest.Options{Config: w.cluster.Config})
}

// absent leaves the status to the caller.
func absent(w *world) *exposetest.Sandbox { return w.sandbox(exposetest.Options{}) }

func newWorld(tb testing.TB, start controller, namespaces, appsEach int) *world {
	// Informers and watches log when they are cut off.
	ctx := klog.NewContext(tb.Context(), klog.Logger{})
	w := &world{TB: tb, ctx: ctx, cluster: testbed.Start(tb, testbed.Options{}), meter: &meter{}}
	w.config = rest.CopyConfig(w.cluster.Config)
	w.config.Wrap(w.meter.wrap)
	for range namespaces {
		namespace := w.cluster.Namespace(tb)
		for range appsEach {
			name := fmt.Sprint("app-", len(w.specs))
			w.specs = append(w.specs, expose.Spec{
				Namespace: namespace, Name: name, Scope: expose.Public, Selector: map[string]string{"app": name},
				Ports:    []expose.Port{{Port: 80, TargetPort: intstr.FromString("http")}},
				StaticIP: &expose.StaticIP{Reserve: name},
				DNS:      &expose.DNS{Names: []string{name + "." + exposetest.Domain}},
			})
		}
	}
	w.each(16, func(_ int, spec expose.Spec) error {
		_, err := w.cluster.Client.CoreV1().Pods(spec.Namespace).Create(ctx, podOf(spec), metav1.CreateOptions{})
		return err
	})
	w.cloud = start(w)
	return w
}

func podOf(spec expose.Spec) *corev1.Pod {
	ready := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromString("http")}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Labels: spec.Selector},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "app", ReadinessProbe: &corev1.Probe{ProbeHandler: ready},
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		}}},
	}
}

func (w *world) sandbox(o exposetest.Options) *exposetest.Sandbox {
	s, err := exposetest.New(o)
	w.check(err)
	w.Cleanup(s.Close)
	return s
}

// client has the default poll interval, so that no figure is owed to polling.
func (w *world) client(cache expose.Cache) *expose.Client {
	client, err := expose.New(w.config, w.cloud.Provider(), expose.Options{Owner: "scale", Cache: cache})
	w.check(err)
	return client
}

func (w *world) bare() kubernetes.Interface { return kubernetes.NewForConfigOrDie(w.config) }

// each works on every Spec, on at most atOnce at a time.
func (w *world) each(atOnce int, work func(int, expose.Spec) error) {
	w.Helper()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, spec := range w.specs {
		group.Go(func() error { return work(i, spec) })
	}
	w.check(group.Wait())
}

func (w *world) ensureAll(client *expose.Client, atOnce int) {
	w.Helper()
	w.each(atOnce, func(_ int, spec expose.Spec) error {
		status, err := client.Ensure(w.ctx, spec)
		if err == nil && (status.Endpoint.String() != spec.DNS.Names[0] || status.Checks[0].Check.Path != "/ready") {
			err = fmt.Errorf("%s is %s with the checks %v", spec.Key(), status, status.Checks)
		}
		return err
	})
}

// awaitWatches returns once that many watches are open.
func (w *world) awaitWatches(want int) {
	w.Helper()
	testbed.Eventually(w, func() error {
		if open := w.meter.read().watching; open != want {
			return fmt.Errorf("%d watches are open; want %d", open, want)
		}
		return nil
	})
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

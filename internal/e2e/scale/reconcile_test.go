package scale_test

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

// settled returns a world whose one exposure is ready, and a cache that knows it.
func settled(tb testing.TB) (*world, expose.Cache) {
	w := newWorld(tb, usual, 1, 1)
	w.ensureAll(w.client(nil), 1)
	w.awaitWatches(0)
	return w, w.newCache()
}

func (w *world) reconcileUnchanged(client *expose.Client) {
	if status, err := client.Reconcile(w.ctx, w.specs[0]); err != nil || !status.Ready || len(status.Changes) > 0 {
		w.Fatalf("Reconcile = %s with the changes %v, %v; want it ready, with none", status, status.Changes, err)
	}
}

func TestNothingToChangeAsksOnlyTheCloud(t *testing.T) {
	w, cache := settled(t)
	w.meter.reset()
	w.cloud.ResetCalls()

	w.reconcileUnchanged(w.client(cache))

	if kube, cloud := w.meter.read(), w.cloud.Calls(); kube.requests > 0 || cloud != (exposetest.Calls{CloudReads: 2}) {
		t.Errorf("made the requests %v and %+v; want two cloud reads and nothing else", kube.kinds, cloud)
	}
}

// BenchmarkReconcile has nothing to change. Its baseline only reads the Service,
// the address and the name, and compares nothing.
func BenchmarkReconcile(b *testing.B) {
	w, cache := settled(b)
	spec, provider := w.specs[0], w.cloud.Provider()
	run := func(name string, op func(*world)) {
		b.Run(name, func(b *testing.B) {
			w := *w
			w.TB = b
			w.meter.reset()
			w.cloud.ResetCalls()
			b.ReportAllocs()
			for b.Loop() {
				op(&w)
			}
			cloud, n := w.cloud.Calls(), float64(b.N)
			b.ReportMetric(float64(w.meter.read().requests)/n, "kube-requests/op")
			b.ReportMetric(float64(cloud.CloudReads)/n, "cloud-reads/op")
			b.ReportMetric(float64(cloud.CloudWrites)/n, "cloud-writes/op")
		})
	}
	services, direct, cached := w.bare().CoreV1().Services(spec.Namespace), w.client(nil), w.client(cache)
	run("bare", func(w *world) {
		_, serviceErr := services.Get(w.ctx, spec.Name, metav1.GetOptions{})
		_, addressErr := provider.Addresses.FindAddresses(w.ctx, expose.Query{Name: spec.StaticIP.Reserve})
		_, nameErr := provider.Records.FindNames(w.ctx, expose.NameQuery{Name: spec.DNS.Names[0]})
		w.check(errors.Join(serviceErr, addressErr, nameErr))
	})
	run("uncached", func(w *world) { w.reconcileUnchanged(direct) })
	run("cached", func(w *world) { w.reconcileUnchanged(cached) })
}

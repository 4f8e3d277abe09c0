package scale_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/expose"
)

const someAddress = "203.0.113.7"

func (w *world) createService(spec expose.Spec) (*corev1.Service, error) {
	return w.cluster.Client.CoreV1().Services(spec.Namespace).Create(w.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
}

func (w *world) assign(key types.NamespacedName, ip string) error {
	patch := fmt.Appendf(nil, `{"status":{"loadBalancer":{"ingress":[{"ip":%q}]}}}`, ip)
	_, err := w.cluster.Client.CoreV1().Services(key.Namespace).Patch(w.ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (w *world) wait(client *expose.Client, spec expose.Spec, opts ...expose.CallOption) error {
	status, err := client.Wait(w.ctx, expose.Ref{Namespace: spec.Namespace, Name: spec.Name}, opts...)
	if err == nil && status.Endpoint.String() != someAddress {
		err = fmt.Errorf("%s is %s", spec.Key(), status)
	}
	return err
}

func assigned(svc *corev1.Service) bool { return len(svc.Status.LoadBalancer.Ingress) > 0 }

// BenchmarkWait times from sending the status to the waiter's having it, for
// Wait and for a bare watch in turn. The clock cannot start at the write's reply,
// which often comes after the watch event.
func BenchmarkWait(b *testing.B) {
	w := newWorld(b, absent, 1, 1)
	spec, client := w.specs[0], w.client(nil)
	services := w.bare().CoreV1().Services(spec.Namespace)
	var bare, waited []time.Duration
	for b.Loop() {
		bare = append(bare, w.latency(1, func(svc *corev1.Service, seen func()) error {
			watch, err := services.Watch(w.ctx, metav1.SingleObject(svc.ObjectMeta))
			if err != nil {
				return err
			}
			defer watch.Stop()
			for event := range watch.ResultChan() {
				if svc, ok := event.Object.(*corev1.Service); ok && assigned(svc) {
					seen()
					return nil
				}
			}
			return errors.New("the watch ended")
		}))
		waited = append(waited, w.latency(2, func(_ *corev1.Service, seen func()) error {
			defer seen()
			return w.wait(client, spec)
		}))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(bare), "bare-median-µs")
	b.ReportMetric(median(waited), "wait-median-µs")
	b.ReportMetric(median(waited)/median(bare), "x-bare")
}

// latency writes the status of a new Service once the waiter has its watches open.
func (w *world) latency(watches int, waiter func(svc *corev1.Service, seen func()) error) time.Duration {
	spec := w.specs[0]
	svc, err := w.createService(spec)
	w.check(err)
	var end time.Time
	done := make(chan error, 1)
	go func() { done <- waiter(svc, func() { end = time.Now() }) }()
	w.awaitWatches(watches)
	start := time.Now()
	w.check(w.assign(spec.Key(), someAddress))
	w.check(<-done)
	w.awaitWatches(0)
	w.check(w.cluster.Client.CoreV1().Services(spec.Namespace).Delete(w.ctx, spec.Name, metav1.DeleteOptions{}))
	return end.Sub(start)
}

func median(samples []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(samples))[len(samples)/2]) / float64(time.Microsecond)
}

func TestWaitersShareTheirWatches(t *testing.T) {
	const waiters, watches = 100, 4
	w := newWorld(t, absent, 1, waiters)
	w.each(16, func(_ int, spec expose.Spec) error { _, err := w.createService(spec); return err })
	client := w.client(nil)
	waiting, done := make(chan struct{}, waiters), make(chan error, waiters)
	for _, spec := range w.specs {
		pending := expose.OnProgress(func(p expose.Progress) {
			if p.Status != nil && p.Status.State == expose.StatePending {
				waiting <- struct{}{}
			}
		})
		go func() { done <- w.wait(client, spec, pending) }()
	}
	for range waiters {
		select {
		case <-waiting:
		case err := <-done:
			t.Fatalf("Wait returned before there was an address: %v", err)
		}
	}
	w.awaitWatches(watches)

	w.each(16, func(_ int, spec expose.Spec) error { return errors.Join(w.assign(spec.Key(), someAddress), <-done) })

	if most := w.meter.read().mostWatching; most != watches {
		t.Errorf("%d waiters had %d watches open at once; want %d", waiters, most, watches)
	}
	w.awaitWatches(0)
}

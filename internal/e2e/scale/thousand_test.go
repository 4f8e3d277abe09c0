package scale_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

// A contender sets up untimed, and returns the work of exposing every Spec.
type contender func(w *world, atOnce int) (work func())

// BenchmarkThousand makes 1,000 exposures in ten namespaces, each time on a new
// cluster. The heap is that of the whole process, cloud and controller included.
func BenchmarkThousand(b *testing.B) {
	for _, c := range []struct {
		name   string
		start  controller
		atOnce int
	}{{"usual", usual, 16}, {"usual", usual, 1000}, {"instant", instant, 16}} {
		b.Run(fmt.Sprintf("%s/at-once=%d", c.name, c.atOnce), func(b *testing.B) {
			var baseline time.Duration
			run := func(name string, prepare contender) (took time.Duration) {
				b.Run(name, func(b *testing.B) {
					if took = measure(b, c.start, c.atOnce, prepare); baseline > 0 {
						b.ReportMetric(float64(took)/float64(baseline), "x-bare")
					}
				})
				return took
			}
			baseline = run("bare", applyAndWatch)
			run("uncached", func(w *world, atOnce int) func() {
				return func() { w.ensureAll(w.client(nil), atOnce) }
			})
			run("cached", func(w *world, atOnce int) func() {
				cache := w.newCache()
				return func() { w.ensureAll(w.client(cache), atOnce) }
			})
		})
	}
}

func measure(b *testing.B, start controller, atOnce int, prepare contender) time.Duration {
	if b.N > 1 {
		b.Fatal("each run needs a new cluster: use -benchtime=1x, and -count to repeat")
	}
	w := newWorld(b, start, 10, 100)
	work := prepare(w, atOnce)
	w.meter.reset()
	cpu := w.serverCPU()
	heap := peakHeap(func() {
		b.ResetTimer()
		work()
		b.StopTimer()
	})
	counts := w.meter.read()
	if testing.Verbose() {
		b.Log(counts.kinds)
	}
	b.ReportMetric(float64(counts.requests)/float64(len(w.specs)), "requests/exposure")
	b.ReportMetric(float64(counts.mostWatching), "watches")
	b.ReportMetric(w.serverCPU()-cpu, "server-cpu-s")
	b.ReportMetric(float64(heap)/1e6, "heap-MB")
	return b.Elapsed()
}

// applyAndWatch is the baseline. Addresses, checks and rendered Services are
// ready beforehand, and no name is published: it makes one apply for each
// Service, and one watch for all.
func applyAndWatch(w *world, atOnce int) func() {
	client, core := w.client(nil), w.bare().CoreV1()
	configs, ready := make([][]byte, len(w.specs)), map[string]chan struct{}{}
	w.each(16, func(i int, spec expose.Spec) error {
		prepared, err := client.Prepare(w.ctx, spec)
		if err != nil {
			return err
		}
		rendered, err := client.Render(w.ctx, spec, prepared)
		if err == nil {
			configs[i], err = json.Marshal(rendered.Service)
		}
		return err
	})
	for _, spec := range w.specs {
		ready[spec.Name] = make(chan struct{})
	}
	return func() {
		seen := map[string]bool{}
		watching := w.follow(core.Services(""), func(_ watch.EventType, svc *corev1.Service) {
			if assigned(svc) && !seen[svc.Name] {
				seen[svc.Name] = true
				close(ready[svc.Name])
			}
		})
		w.each(atOnce, func(i int, spec expose.Spec) error {
			_, err := core.Services(spec.Namespace).Patch(w.ctx, spec.Name, types.ApplyPatchType, configs[i], metav1.PatchOptions{FieldManager: "bare"})
			if err != nil {
				return err
			}
			select {
			case <-ready[spec.Name]:
				return nil
			case <-watching.Done():
				return context.Cause(watching)
			}
		})
	}
}

// instant is the cheapest controller there can be, so that its work hides none
// of the client's: it answers every new Service at once, with one status write.
func instant(w *world) *exposetest.Sandbox {
	cloud := absent(w)
	var running sync.WaitGroup
	w.Cleanup(running.Wait)
	w.follow(w.cluster.Client.CoreV1().Services(""), func(event watch.EventType, svc *corev1.Service) {
		if event != watch.Added || svc.Spec.Type != corev1.ServiceTypeLoadBalancer {
			return
		}
		running.Go(func() {
			key := types.NamespacedName{Namespace: svc.Namespace, Name: svc.Name}
			if err := w.assign(key, cloud.Provider().Target.Wanted(svc).Addrs[0].String()); err != nil && w.ctx.Err() == nil {
				w.Error(err)
			}
		})
	})
	return cloud
}

// follow watches until the benchmark ends, or an error ends the returned context.
// A busy server drops a watch that falls behind, so it resumes, without a pause.
func (w *world) follow(services typedv1.ServiceInterface, changed func(watch.EventType, *corev1.Service)) context.Context {
	ctx, fail := context.WithCancelCause(w.ctx)
	var running sync.WaitGroup
	w.Cleanup(running.Wait)
	running.Go(func() {
		for version := "0"; ctx.Err() == nil; {
			changes, err := services.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
			if err != nil {
				fail(err)
				return
			}
			for event := range changes.ResultChan() {
				if svc, ok := event.Object.(*corev1.Service); ok {
					version = svc.ResourceVersion
					changed(event.Type, svc)
				} else {
					fail(apierrors.FromObject(event.Object))
				}
			}
			changes.Stop()
		}
	})
	return ctx
}

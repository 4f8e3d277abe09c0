package expose_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

func ref(name string) expose.Ref { return expose.Ref{Namespace: "shop", Name: name} }

func TestWaitSurvives(t *testing.T) {
	tests := []struct {
		name           string
		before, during func(*world)
		note           bool
	}{
		{name: "nothing"},
		{name: "a dropped watch", during: func(w *world) { w.cluster.DropWatches() }},
		{name: "an expired watch", during: func(w *world) { w.cluster.ExpireWatches() }},
		{name: "a restart", during: func(w *world) {
			w.cluster.SetDown(true)
			w.cluster.ExpireWatches()
			w.cluster.SetDown(false)
		}},
		{name: "the object made anew", during: func(w *world) {
			w.ok(w.Kube().CoreV1().Services("shop").Delete(w.ctx, "helm", metav1.DeleteOptions{}))
			_ = w.Settle(w.ctx)
			w.theirService("helm", nil)
		}},
		{name: "a forbidden watch", before: func(w *world) { w.cluster.Forbid("watch", "*") }, note: true},
		{name: "a forbidden list", before: func(w *world) { w.cluster.Forbid("list", "services") }, note: true},
		{name: "forbidden events", before: func(w *world) { w.cluster.Forbid("*", "events") }, note: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t, exposetest.Options{})
			key := types.NamespacedName{Namespace: "shop", Name: "helm"}
			w.Script(key, exposetest.NeverAssigned)
			if tt.before != nil {
				tt.before(w)
			}
			var status expose.Status
			var err error
			var reason atomic.Value
			var done sync.WaitGroup
			done.Go(func() {
				status, err = w.newClient(expose.Provider{}, expose.Options{}).Wait(w.ctx, ref("helm"), expose.OnProgress(func(p expose.Progress) {
					if p.Status != nil {
						reason.Store(p.Status.Reason)
					}
				}))
			})
			w.eventually("the object absent", func() bool { return reason.Load() == expose.ReasonAbsent })
			w.theirService("helm", nil)
			w.eventually("the object pending", func() bool { return reason.Load() == expose.ReasonNoAddress })
			if tt.during != nil {
				tt.during(w)
			}
			w.Script(key, exposetest.Normal)
			done.Wait()
			if err != nil || !status.Ready || status.Endpoint.String() != w.service("helm").Status.LoadBalancer.Ingress[0].IP {
				t.Errorf("Wait = %v, %v; want the Service's address", status, err)
			}
			if hasNote(status.Notes, expose.NoteForbidden) != tt.note {
				t.Errorf("notes are %v", status.Notes)
			}
		})
	}
}

func TestWaitTakesOnlyTheExpectedAddress(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	w.theirService("helm", nil)
	ctx, progress := w.until(func(p expose.Progress) bool { return p.Status != nil && p.Status.State == expose.StateStale })
	_, err := w.client.Wait(ctx, ref("helm"), progress, expose.Expect(netip.MustParseAddr("192.0.2.1")))
	wantError(t, err, context.Canceled, "stale", "192.0.2.1")
}

func TestWaitDoesNotRetryAForbiddenRead(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	w.cluster.Forbid("*", "services")
	_, err := w.client.Wait(w.ctx, ref("helm"))
	wantError(t, err, expose.ErrPermission)
	if n := w.cluster.Requests("*", "services"); n != 1 {
		t.Errorf("made %d requests; want 1", n)
	}
}

func TestWaitersShareWatchesAndLeaveNothingBehind(t *testing.T) {
	const waiters = 50
	w := newWorld(t, exposetest.Options{})
	ctx, cancel := context.WithCancel(w.ctx)
	var waiting atomic.Int32
	var done sync.WaitGroup
	for i := range waiters {
		done.Go(func() {
			_, err := w.client.Wait(ctx, ref(fmt.Sprint("s", i)), expose.OnProgress(func(expose.Progress) { waiting.Add(1) }))
			if !errors.Is(err, context.Canceled) {
				t.Errorf("Wait = %v; want it cancelled", err)
			}
		})
	}
	w.eventually("all waiting", func() bool { return waiting.Load() == waiters && w.cluster.Watches() >= 4 })
	if n := w.cluster.Requests("watch", "*"); n != 4 {
		t.Errorf("%d waiters opened %d watches; want 4", waiters, n)
	}
	cancel()
	done.Wait()
	stacks := make([]byte, 1<<22)
	w.eventually("the watches end", func() bool {
		return w.cluster.Watches() == 0 && !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "lbkit/internal/feed")
	})
}

package expose_test

import (
	"context"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

// snapshot is a cache that is stuck at one moment, and ignores all selectors.
type snapshot struct {
	services *corev1.ServiceList
	lists    []runtime.Object
}

func (w *world) snapshot() *snapshot {
	core, all := w.Kube().CoreV1(), metav1.ListOptions{}
	return &snapshot{must(core.Services("shop").List(w.ctx, all)), []runtime.Object{must(core.Pods("shop").List(w.ctx, all)), must(core.Events("shop").List(w.ctx, all))}}
}

func (s *snapshot) Get(_ context.Context, key types.NamespacedName, into expose.Object) error {
	for _, svc := range s.services.Items {
		if out, ok := into.(*corev1.Service); ok && svc.Name == key.Name {
			svc.DeepCopyInto(out)
			out.ManagedFields = nil
			return nil
		}
	}
	return apierrors.NewNotFound(corev1.Resource("services"), key.Name)
}

func (s *snapshot) List(_ context.Context, _ expose.CacheQuery, into runtime.Object) error {
	for _, list := range s.lists {
		if reflect.TypeOf(list) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(list).Elem())
		}
	}
	return nil
}

func TestCacheSparesEveryRequest(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), fullSpec()
	w.ensure(spec)
	client := w.newClient(w.Provider(), expose.Options{Owner: "test", Cache: w.snapshot()})
	before := w.cluster.Requests("*", "*")
	w.ResetCalls()
	status := must(client.Reconcile(w.ctx, spec))
	if n := w.cluster.Requests("*", "*") - before; !status.Ready || n != 0 || w.Calls() != (exposetest.Calls{CloudReads: 2}) {
		t.Errorf("%v after %d requests and %+v; want ready after two cloud reads", status, n, w.Calls())
	}
}

func TestStaleCacheCausesNoWriteAndNoRefusal(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), fullSpec()
	caches := []*snapshot{w.snapshot()}
	w.ensure(spec)
	caches = append(caches, w.snapshot())
	spec.StaticIP.Reserve = "second"
	w.ensure(spec, expose.Allow(expose.ChangesAddress))
	for _, cache := range caches {
		w.unwritten(func() {
			status, err := w.newClient(w.Provider(), expose.Options{Owner: "test", Cache: cache}).Reconcile(w.ctx, spec)
			if err != nil || !status.Ready {
				t.Errorf("Reconcile = %v, %v; want ready", status, err)
			}
		})
	}
}

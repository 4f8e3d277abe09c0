package expose_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

func TestAddressOutlivesTheService(t *testing.T) {
	for _, tt := range []struct {
		cloud exposetest.Options
		kept  []string
	}{
		{exposetest.Options{}, []string{"address shop"}},
		{exposetest.Options{Balancers: true}, []string{"address shop", "balancer shop.public"}},
	} {
		w, spec := newWorld(t, tt.cloud), fullSpec()
		first := w.ensure(spec)
		if removal := must(w.client.Delete(w.ctx, spec.Key())); !hasNote(removal.Notes, expose.NoteKept) {
			t.Errorf("%+v does not say what it kept", removal)
		}
		w.holds(tt.kept...)
		if again := w.ensure(spec); !slices.Equal(again.Addrs, first.Addrs) {
			t.Errorf("came back at %v; want %v", again.Addrs, first.Addrs)
		}
	}
}

func TestBorrowedAddressIsNeverReleased(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), fullSpec()
	theirs := must(w.Provider().Addresses.ReserveAddress(w.ctx, expose.AddressRequest{Name: "theirs", Family: "IPv4", Scope: expose.Public}))
	spec.StaticIP = &expose.StaticIP{IDs: []string{theirs.ID}}
	if status := w.ensure(spec); status.Addrs[0] != theirs.Addr {
		t.Errorf("exposed at %v; want %v", status.Addrs, theirs.Addr)
	}
	must(w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses()))
	w.holds("address theirs")
}

func TestDeleteGoesInOrder(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), fullSpec()
	w.ensure(spec)
	w.patch(spec.Name, "someone", `{"metadata":{"finalizers":["example.com/hold","service.kubernetes.io/load-balancer-cleanup"]}}`)
	for range 2 {
		if removal := must(w.client.ReconcileDelete(w.ctx, spec.Key(), expose.ReleaseAddresses())); removal.Done || removal.RequeueAfter == 0 {
			t.Fatalf("%+v; want it to wait for the finalizer", removal)
		}
		w.ok(w.Settle(w.ctx))
		w.holds("address shop")
	}
	w.unwritten(func() {
		if status := must(w.client.Reconcile(w.ctx, spec)); status.Reason != expose.ReasonDeleting {
			t.Errorf("reconciling meanwhile: %v", status)
		}
	})
	w.patch(spec.Name, "someone", `{"metadata":{"finalizers":null}}`)
	must(w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses()))
	w.holds()
}

func TestDeleteOfAnotherOwner(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	w.ensure(fullSpec())
	w.unwritten(func() {
		_, err := w.newClient(w.Provider(), expose.Options{Owner: "staging"}).Delete(w.ctx, fullSpec().Key(), expose.ReleaseAddresses())
		wantError(t, err, expose.ErrNotOwned)
	})
}

func TestDeleteNeedsOnlyThePermissionsThatWereUsed(t *testing.T) {
	for _, spec := range []expose.Spec{plainSpec(), fullSpec()} {
		w := newWorld(t, exposetest.Options{})
		w.ensure(spec)
		w.Intercept(func(string) error { return expose.ErrPermission })
		removal, err := w.client.Delete(w.ctx, spec.Key())
		if usedDNS := spec.DNS != nil; errors.Is(err, expose.ErrPermission) != usedDNS || !usedDNS && !hasNote(removal.Notes, expose.NoteForbidden) {
			t.Errorf("with names %v: %+v, %v", spec.DNS, removal, err)
		}
	}
}

func TestOrphans(t *testing.T) {
	w := newWorld(t, exposetest.Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }})
	list := func() (names []string) {
		w.unwritten(func() {
			for _, o := range must(w.client.Orphans(w.ctx)) {
				names = append(names, string(o.Kind)+" "+o.Name)
				if o.Kind == expose.KindAddress && o.Age < time.Hour {
					t.Errorf("%s is %v old; want an hour", o.Name, o.Age)
				}
			}
		})
		return names
	}
	spec := fullSpec()
	for _, step := range []struct {
		name string
		do   func()
		want []string
	}{
		{"all in use", func() { w.ensure(spec) }, nil},
		{"an address replaced", func() {
			spec.StaticIP.Reserve = "second"
			w.ensure(spec, expose.Allow(expose.ChangesAddress))
		}, []string{"address shop"}},
		{"the Service deleted by hand", func() {
			w.ok(w.Kube().CoreV1().Services("shop").Delete(w.ctx, spec.Name, metav1.DeleteOptions{}))
			w.ok(w.Settle(w.ctx))
		}, []string{"address second", "address shop", "name " + apiName}},
		{"deleted", func() { must(w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses())) }, nil},
	} {
		step.do()
		if got := list(); !slices.Equal(got, step.want) {
			t.Errorf("%s: orphans are %q; want %q", step.name, got, step.want)
		}
	}
	w.holds()
}

package expose_test

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/healthprobe"
)

func adoptSpec() expose.Spec {
	return expose.Spec{Namespace: "shop", Name: "public", Adopt: true, Scope: expose.Public}
}

func TestWithdrawalLeavesTheBalancerInUse(t *testing.T) {
	w := newWorld(t, exposetest.Options{Balancers: true})
	prepared := must(w.client.Prepare(w.ctx, plainSpec()))
	w.theirService("public", must(w.client.Render(w.ctx, plainSpec(), prepared)).Service.Annotations)
	w.ensure(adoptSpec())
	if removal := must(w.client.ReconcileDelete(w.ctx, adoptSpec().Key(), expose.Allow(expose.ChangesAddress))); removal.Done {
		t.Errorf("%+v; want it to wait for their Service", removal)
	}
	w.holds("balancer shop.public")
}

func TestAdoptFollowsTheOwnersPorts(t *testing.T) {
	for ports, want := range map[string]string{
		`[{"port":80,"name":"http"}]`:    "http",
		`[{"port":8000,"name":"other"}]`: "other",
	} {
		w, spec := newWorld(t, exposetest.Options{}), adoptSpec()
		apply := func(ports string) {
			config := `{"apiVersion":"v1","kind":"Service","metadata":{"name":"public"},"spec":{"type":"LoadBalancer","selector":{"app":"api"},"ports":` + ports + `}}`
			must(w.Kube().CoreV1().Services("shop").Patch(w.ctx, "public", types.ApplyPatchType, []byte(config), metav1.PatchOptions{FieldManager: "flux", Force: new(true)}))
		}
		apply(`[{"port":80}]`)
		spec.Ports = []expose.Port{{Port: 81}}
		w.ensure(spec)
		apply(ports)
		w.ensure(spec, expose.Allow(expose.Disruptive))
		w.settled(spec)
		if got := w.service("public").Spec.Ports; len(got) != 2 || got[0].Name != want && got[1].Name != want {
			t.Errorf("after they applied %s, ports are %v", ports, got)
		}
	}
}

func TestCanaryDoesNotSetTheCheckOfTheirService(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	w.theirService("public", nil)
	old := must(w.Kube().CoreV1().Pods("shop").List(w.ctx, metav1.ListOptions{})).Items[0]
	canary := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "zz", Labels: old.Labels}, Spec: old.Spec}
	canary.Spec.Containers[0].ReadinessProbe.HTTPGet.Path = "/new"
	must(w.Kube().CoreV1().Pods("shop").Create(w.ctx, canary, metav1.CreateOptions{}))
	for _, check := range []healthprobe.Result{must(w.client.Render(w.ctx, plainSpec(), expose.Prepared{})).Checks[0], w.ensure(adoptSpec()).Checks[0]} {
		if check.Check.Protocol != healthprobe.TCP || !check.HasNote(healthprobe.PodsDisagree) {
			t.Errorf("check is %+v; want TCP while the pods disagree", check)
		}
	}
}

func TestPublishRefusesAServiceLeftOpen(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), plainSpec()
	spec.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	w.theirService("public", nil)
	must(w.client.Wait(w.ctx, ref("public")))
	_, err := w.client.Publish(w.ctx, spec)
	wantError(t, err, expose.ErrInvalid, "loadBalancerSourceRanges")
	w.patch("public", "helm", `{"spec":{"loadBalancerSourceRanges":["192.0.2.0/24"]}}`)
	must(w.client.Publish(w.ctx, spec))
}

func TestAdoptAndWithdraw(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	theirs := w.theirService("public", map[string]string{"theirs": "x"})
	must(w.client.Wait(w.ctx, expose.Ref{Namespace: "shop", Name: "public"}))
	spec := fullSpec()
	spec.From, spec.Adopt, spec.Ports = "", true, []expose.Port{{Port: 81, TargetPort: intstr.FromInt32(8080)}}

	_, err := w.client.Ensure(w.ctx, spec)
	wantError(t, err, expose.ErrNeedsConsent, "ChangesAddress")
	w.ensure(spec, expose.Allow(expose.ChangesAddress))
	w.settled(spec)
	if ports := w.service("public").Spec.Ports; len(ports) != 2 || ports[0].NodePort != theirs.Spec.Ports[0].NodePort {
		t.Errorf("ports are %v; want theirs and ours", ports)
	}

	w.unwritten(func() {
		_, err = w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses())
		wantError(t, err, expose.ErrNeedsConsent)
	})
	must(w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses(), expose.Allow(expose.ChangesAddress)))
	after := w.service("public")
	if !reflect.DeepEqual(after.Spec, theirs.Spec) || !maps.Equal(after.Annotations, theirs.Annotations) || len(after.Labels) > 0 {
		t.Errorf("after withdrawing: %v\nwant %v", after, theirs)
	}
	w.holds("balancer shop/public")
}

func TestServiceInstalledByOthers(t *testing.T) {
	for _, cloud := range []exposetest.Options{{}, {Hostnames: true}, {Balancers: true}} {
		w, spec := newWorld(t, cloud), fullSpec()
		_, err := w.client.Publish(w.ctx, spec)
		wantError(t, err, expose.ErrNotFound, "Prepare")
		prepared := must(w.client.Prepare(w.ctx, spec))
		_, err = w.client.Publish(w.ctx, spec)
		wantError(t, err, expose.ErrTransient, "Wait")
		if n := w.cluster.Writes(); n != 0 {
			t.Errorf("%+v: %d writes to the cluster", cloud, n)
		}

		w.theirService(spec.Name, must(w.client.Render(w.ctx, spec, prepared)).Service.Annotations)
		must(w.client.Wait(w.ctx, expose.Ref{Namespace: "shop", Name: spec.Name}, expose.Expect(prepared.Addrs()...)))
		status := must(w.client.Publish(w.ctx, spec))
		if got := must(w.LookupNetIP(w.ctx, "ip", status.Endpoint.String())); !status.Ready || !slices.Equal(got, prepared.Addrs()) {
			t.Errorf("%+v: %v resolves to %v; want %v", cloud, status, got, prepared.Addrs())
		}

		if removal := must(w.client.ReconcileDelete(w.ctx, spec.Key(), expose.ReleaseAddresses())); removal.Done {
			t.Errorf("%+v: done while their Service still uses the address", cloud)
		}
		w.ok(w.Kube().CoreV1().Services("shop").Delete(w.ctx, spec.Name, metav1.DeleteOptions{}))
		must(w.client.Delete(w.ctx, types.NamespacedName{Namespace: "shop", Name: spec.Name}, expose.ReleaseAddresses()))
		w.holds()
	}
}

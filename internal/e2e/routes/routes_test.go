package routes_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/ingressnginx"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

// The subtests share a cluster, which gains the CRDs as they go.
func TestRoutes(t *testing.T) {
	cluster := testbed.Start(t, testbed.Options{})

	t.Run("without cert-manager", func(t *testing.T) { testMissingCRD(newWorld(t, cluster), expose.AtIngress, "cert-manager.io/v1") })
	certManager.install(t, cluster)
	t.Run("without the Gateway API", func(t *testing.T) {
		testMissingCRD(newWorld(t, cluster), expose.AtGateway, "gateway.networking.k8s.io/v1")
	})
	gatewayAPI.install(t, cluster)

	t.Run("TLS at an Ingress", func(t *testing.T) { testLife(newWorld(t, cluster), expose.AtIngress, "Ingress") })
	t.Run("TLS at a Gateway", func(t *testing.T) {
		testLife(newWorld(t, cluster), expose.AtGateway, "Gateway", "HTTPRoute", "HTTPRoute")
	})
	t.Run("from an Ingress to a Gateway", func(t *testing.T) { testMove(newWorld(t, cluster)) })
	t.Run("TCP and UDP routes", func(t *testing.T) { testStreams(newWorld(t, cluster)) })
}

func testMissingCRD(w *world, at expose.Termination, version string) {
	w.writesNothing(func() {
		_, err := w.client.Ensure(w.ctx, w.spec(at))
		if !errors.Is(err, expose.ErrUnsupported) || !strings.Contains(err.Error(), "install the CRD") || !strings.Contains(err.Error(), version) {
			w.t.Errorf("Ensure: %v; want ErrUnsupported, naming the CRD of %s", err, version)
		}
	})
}

func testLife(w *world, at expose.Termination, kinds ...string) {
	t, spec, before := w.t, w.spec(at), w.API.Snapshot()

	w.Controllers[0].Pause()
	if status := w.reconcile(spec); status.State != expose.StatePending {
		t.Fatalf("with no address yet: %s; want pending", status)
	}
	w.holds(kinds...)

	w.Controllers[0].Resume()
	must(t, w.Settle(w.ctx))
	if status := w.reconcile(spec); status.Ready || status.Reason != expose.ReasonCertificatePending {
		t.Fatalf("with no certificate yet: %s; want CertificatePending", status)
	}
	w.holds(append(kinds, "Certificate")...)

	w.issue()
	w.writesNothing(func() {
		if status := w.reconcile(spec); !status.Ready || len(status.Changes) > 0 {
			t.Errorf("once issued: %s with the changes %v; want it ready, with none", status, status.Changes)
		}
	})

	_, err := w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses())
	must(t, err)
	w.holds()
	if _, err := w.Kube.CoreV1().Services(w.edge).Get(w.ctx, spec.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("getting the Service after Delete: %v; want NotFound", err)
	}
	if after := w.API.Snapshot(); !slices.Equal(after, before) {
		t.Errorf("the cloud holds %q; want %q", after, before)
	}
}

func testMove(w *world) {
	spec := w.spec(expose.AtIngress)
	w.reconcile(spec)
	must(w.t, w.Settle(w.ctx))
	w.reconcile(spec)
	w.holds("Ingress", "Certificate")

	spec = w.spec(expose.AtGateway)
	spec.Ports[1].Port = 8443
	w.reconcile(spec, expose.Allow(expose.Disruptive))
	w.holds("Gateway", "HTTPRoute", "HTTPRoute", "Certificate")

	spec.Ports[1].TLS.Route.RedirectHTTP = false
	w.reconcile(spec, expose.Allow(expose.Disruptive))
	w.holds("Gateway", "HTTPRoute", "Certificate")
	w.writesNothing(func() { w.reconcile(spec) })

	_, err := w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses())
	must(w.t, err)
	w.holds()
}

func testStreams(w *world) {
	t := w.t
	objects, err := ingressnginx.Controller{
		Spec: expose.Spec{Namespace: w.edge},
		Ports: []ingressnginx.Port{
			{Port: 7687, Namespace: w.app, Service: "graph"},
			{Port: 53, Namespace: w.app, Service: "dns"},
			{Port: 53, Protocol: corev1.ProtocolUDP, Namespace: w.app, Service: "dns"},
		},
	}.Gateway("streams", "edge")
	must(t, err)
	create := func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return w.objects(obj.GetKind(), obj.GetNamespace()).Create(w.ctx, obj, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	for _, obj := range objects {
		misspelt := obj.DeepCopy()
		must(t, unstructured.SetNestedField(misspelt.Object, "x", "spec", "noSuchField"))
		if _, err := create(misspelt); !apierrors.IsBadRequest(err) {
			t.Fatalf("a %s with an unknown field: %v; want it refused, or else this test shows nothing", obj.GetKind(), err)
		}
		stored, err := create(obj)
		must(t, err)
		if diff := cmp.Diff(obj.Object["spec"], stored.Object["spec"]); diff != "" {
			t.Errorf("the server changed the %s (-ours +stored):\n%s", obj.GetKind(), diff)
		}
	}
	if tcp, udp := len(w.list("TCPRoute")), len(w.list("UDPRoute")); tcp != 2 || udp != 1 {
		t.Errorf("%d TCPRoutes and %d UDPRoutes; want 2 and 1", tcp, udp)
	}
}

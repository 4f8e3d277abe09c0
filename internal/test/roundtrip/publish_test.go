package roundtrip

import (
	"errors"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/route"
	"github.com/lbkit/lbkit/providers/gce/gcetarget"
)

// Publish refuses an installation that lacks a rendered setting, and so must take one that
// has them all. No controller runs here, so it then says to wait.
func TestPublishTakesWhatWasRendered(t *testing.T) {
	for _, target := range targets() {
		t.Run(target.Traits().Name, func(t *testing.T) {
			d, compared := newDice(target, *seed), 0
			for range 4 * *specs {
				spec, pod := d.spec(), d.pod()
				if spec.StaticIP, spec.DNS = nil, nil; spec.Annotations == nil {
					spec.Annotations = pick(d, d.extras...)
				}
				rendered, err := render(target, spec, nil, pod)
				if err != nil {
					continue
				}
				switch err := publish(t, target, spec, rendered); {
				case errors.Is(err, expose.ErrInvalid):
					t.Fatalf("%s: %v", show(spec), err)
				case errors.Is(err, expose.ErrTransient):
					compared++
				}
			}
			if compared == 0 {
				t.Error("no Spec came as far as the comparison")
			}
		})
	}
}

func publish(t *testing.T, target expose.Target, spec expose.Spec, rendered expose.Rendered) error {
	typed, custom := []runtime.Object{rendered.Service}, []runtime.Object{}
	for _, obj := range rendered.Others {
		if ingress := new(networkingv1.Ingress); obj.GetKind() == "Ingress" && route.Decode(obj, ingress) == nil {
			typed = append(typed, ingress)
		} else {
			custom = append(custom, obj)
		}
	}
	if target.Traits().Name == "hetzner" { // It would otherwise need an adapter to make the load balancer.
		spec.Adopt, spec.Selector = true, nil
		for i := range spec.Ports {
			spec.Ports[i].AppProtocol = ""
		}
	}
	client, err := expose.NewForClients(fake.NewSimpleClientset(typed...), dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), custom...),
		expose.Provider{Target: target}, expose.Options{Owner: "test"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Publish(t.Context(), spec)
	return err
}

// gce-ingress refuses port 443 without TLS, so there is no opposite to compare with.
func TestPublishMissesACertificateThatCannotBeLeftOut(t *testing.T) {
	const key = "ingress.gcp.kubernetes.io/pre-shared-cert"
	target, spec := gcetarget.Ingress(gcetarget.Config{}), expose.Spec{
		Namespace: "shop", Name: "web", Scope: expose.Public, Selector: map[string]string{"app": "web"},
		Ports: []expose.Port{{Port: 443, TargetPort: intstr.FromInt32(8080), TLS: &expose.TLS{At: expose.AtLoadBalancer, Certificate: "shop"}}},
	}
	rendered, err := render(target, spec, nil, probedPod())
	if err != nil {
		t.Fatal(err)
	}
	for _, obj := range rendered.Others {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", key)
	}
	if err := publish(t, target, spec, rendered); !errors.Is(err, expose.ErrInvalid) || !strings.Contains(err.Error(), key) {
		t.Errorf("Publish: %v; want it to miss %s", err, key)
	}
}

package live

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

// The program applies all that Render returns, but its first run comes before the pods.
func TestAWholeRenderedServiceComesToCheckTheProbesPort(t *testing.T) {
	each(t, []string{"azure"}, func(w *world) {
		labels := map[string]string{"app": "late"}
		spec := expose.Spec{Namespace: "shop", Name: "public", Scope: expose.Public, Selector: labels, Ports: []expose.Port{{Name: "http", Port: 80}}}
		first := must(w.client.Render(w.ctx, spec, expose.Prepared{}))
		w.install(first.Service, first.Service.Annotations)
		probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ping", Port: intstr.FromInt32(8081)}}}
		w.ok(w.Load(w.ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "late", Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "late", ReadinessProbe: probe}}},
		}))
		var path string
		for range 2 {
			rendered, svc := must(w.client.Render(w.ctx, spec, expose.Prepared{})), w.service()
			svc.Annotations, svc.Spec.Ports, path = rendered.Service.Annotations, rendered.Service.Spec.Ports, rendered.Checks[0].Check.Path
			if len(svc.Spec.Ports) != 2 || svc.Annotations["service.beta.kubernetes.io/port_8081_no_lb_rule"] != "true" {
				w.t.Fatalf("rendered the ports %v with %v; want the probe's port, closed", svc.Spec.Ports, svc.Annotations)
			}
			must(w.Kube.CoreV1().Services("shop").Update(w.ctx, svc, metav1.UpdateOptions{FieldManager: "helm"}))
		}
		if path != "/ping" {
			w.t.Errorf("the check asks for %q; want the probe's path", path)
		}
	})
}

func TestPublishTakesAServiceThatIsInternalInItsOwnWords(t *testing.T) {
	each(t, []string{"gce-l4"}, func(w *world) {
		spec := w.spec("api")
		spec.Scope, spec.StaticIP = expose.Internal, nil
		w.install(must(w.client.Render(w.ctx, spec, expose.Prepared{})).Service, map[string]string{"cloud.google.com/load-balancer-type": "Internal"})
		for key, value := range must(w.client.Render(w.ctx, spec, expose.Prepared{})).Service.Annotations {
			w.annotate(key, value)
		}
		w.settle()
		if status, err := w.client.Publish(w.ctx, spec); err != nil || !status.Ready {
			w.t.Errorf("Publish = %v, %v; want it ready", status, err)
		}
	})
}

// otherNodePorts shows load balancers that forward to another cluster's copy of the Service.
type otherNodePorts struct{ expose.Balancers }

func (o otherNodePorts) FindBalancers(ctx context.Context, q expose.Query) ([]expose.Balancer, error) {
	found, err := o.Balancers.FindBalancers(ctx, q)
	for i := range found {
		found[i].NodePorts = map[int32]int32{80: 1}
	}
	return found, err
}

func TestNamesGoFirstWhereTheStatusShowsNoAddress(t *testing.T) {
	each(t, []string{"hetzner"}, func(w *world) {
		p, spec := w.Provider, w.spec("api")
		p.Target = hetznertarget.New(hetznertarget.Config{Location: "fsn1", HostnameInStatus: true})
		client := w.newClient("prod", p, 0)
		svc := must(client.Render(w.ctx, spec, must(client.Prepare(w.ctx, spec)))).Service
		w.install(svc, svc.Annotations)
		must(client.Publish(w.ctx, spec))
		w.serves("http://api.example.com")
		cloned := p
		cloned.Balancers = otherNodePorts{p.Balancers}
		if removal, err := w.newClient("prod", cloned, 0).ReconcileDelete(w.ctx, spec.Key()); err != nil || !w.hasRecord("api.example.com") {
			w.t.Fatalf("ReconcileDelete for a copy of the Service = %v, %v; want the name left", removal, err)
		}
		removal, err := client.ReconcileDelete(w.ctx, spec.Key())
		if err != nil || w.hasRecord("api.example.com") || !strings.Contains(removal.Waiting, "to be uninstalled") {
			w.t.Errorf("ReconcileDelete = %v, %v; want the name gone, and a wait for the chart", removal, err)
		}
	})
}

// inspecting is an Inspector that goes by the object, as the contract allows.
type inspecting func(expose.Inspection)

func (f inspecting) Inspect(_ context.Context, in expose.Inspection) (expose.View, error) {
	f(in)
	return expose.View{}, expose.ErrNotFound
}

func TestAnInspectorGetsAnObjectAfterTheServiceIsGone(t *testing.T) {
	each(t, []string{"aws-classic"}, func(w *world) {
		spec, p := w.spec("api"), w.Provider
		hostname := w.ensure(spec).Endpoints.Hostnames()[0]
		w.deleteByHand()
		var got string
		p.Inspector = inspecting(func(in expose.Inspection) {
			svc := in.Object.(*corev1.Service)
			got = svc.Namespace + "/" + svc.Name
			for _, entry := range svc.Status.LoadBalancer.Ingress {
				got += " " + entry.Hostname
			}
		})
		if removal, err := w.deleteSoon(w.newClient("prod", p, 0), spec.Key()); !removal.Done || got != "shop/public "+hostname {
			w.t.Errorf("the deletion is %v, %v, and inspected %q; want it done, and the Service as it was", removal, err, got)
		}
	})
}

func TestPublishLeavesAChartItsOwnSettings(t *testing.T) {
	t.Parallel()
	for target, own := range map[string]map[string]string{
		"hetzner":        {"load-balancer.hetzner.cloud/http-redirect-http": "true"},
		"aws-legacy-nlb": {awsKey + "target-group-attributes": "preserve_client_ip.enabled=true"},
	} {
		t.Run(target, func(t *testing.T) {
			w := newWorld(t, target, "example.com")
			w.issue()
			spec := withTLS(w.spec("api"), expose.TLS{Secret: "tls"})
			prepared := must(w.client.Prepare(w.ctx, spec))
			svc := must(w.client.Render(w.ctx, spec, prepared)).Service
			w.install(svc, labels.Merge(svc.Annotations, own))
			if status, err := w.client.Publish(w.ctx, spec); err != nil || !status.Ready {
				t.Errorf("Publish = %v, %v; want it ready", status, err)
			}
			if again := must(w.client.Render(w.ctx, spec, prepared)).Service; !maps.Equal(again.Annotations, svc.Annotations) {
				t.Errorf("rendered %v, then %v", svc.Annotations, again.Annotations)
			}
		})
	}
}

func TestPublishForAnAdoptedServiceAsksOnlyForWhatRenderGives(t *testing.T) {
	each(t, []string{"aws-nlb-ip"}, func(w *world) {
		spec := w.handMade(map[string]string{awsKey + "type": "external", awsKey + "nlb-target-type": "ip", awsKey + "scheme": "internet-facing"})
		for key, value := range must(w.client.Render(w.ctx, spec, expose.Prepared{})).Service.Annotations {
			w.annotate(key, value)
		}
		w.settle()
		if status, err := w.client.Publish(w.ctx, spec); err != nil || !status.Ready {
			w.t.Errorf("Publish = %v, %v; want it ready", status, err)
		}
	})
}

func TestPrepareTakesAPortsNameFromItsSource(t *testing.T) {
	each(t, []string{"aws-nlb-ip"}, func(w *world) {
		spec := w.spec()
		spec.Ports, spec.Annotations = []expose.Port{{Port: 80}}, map[string]string{awsKey + "ssl-ports": "http"}
		prepared, err := w.client.Prepare(w.ctx, spec)
		w.ok(err)
		must(w.client.Render(w.ctx, spec, prepared))
		spec.Annotations[awsKey+"ssl-ports"] = "other"
		_, err = w.client.Prepare(w.ctx, spec)
		w.refused(err, expose.ErrInvalid, "other")
	})
}

func TestPrepareGoesOnForAnIngressThatIsLiveInAGroup(t *testing.T) {
	each(t, []string{"aws-alb"}, func(w *world) {
		spec := w.spec()
		rendered := must(w.client.Render(w.ctx, spec, expose.Prepared{}))
		spec.Annotations = map[string]string{"alb.ingress.kubernetes.io/group.name": "shared"}
		_, err := w.client.Prepare(w.ctx, spec)
		w.refused(err, expose.ErrUnsupported, "shared")
		for _, obj := range []runtime.Object{rendered.Service, rendered.Others[0]} {
			w.ok(w.Load(w.ctx, obj))
			_, err = w.client.Prepare(w.ctx, spec)
			w.refused(err, expose.ErrUnsupported, "shared")
		}
		patch := []byte(`{"metadata":{"annotations":{"alb.ingress.kubernetes.io/group.name":"shared"}}}`)
		must(w.Kube.NetworkingV1().Ingresses("shop").Patch(w.ctx, "public", types.MergePatchType, patch, metav1.PatchOptions{}))
		_, err = w.client.Prepare(w.ctx, spec)
		w.ok(err)
	})
}

func TestPublishReadsTheScopeByItsMeaning(t *testing.T) {
	t.Parallel()
	tags := map[string]string{"service.beta.kubernetes.io/azure-pip-tags": "service=shop"}
	for _, tt := range []struct {
		target       string
		theirs, ours map[string]string
		ready        bool
	}{
		{"aws-classic", map[string]string{awsKey + "internal": "0.0.0.0/0", awsKey + "subnets": "subnet-1a"}, nil, true},
		{"azure", tags, tags, false}, // Only the live Service makes this Spec acceptable.
	} {
		t.Run(tt.target, func(t *testing.T) {
			w := newWorld(t, tt.target, "example.com")
			w.handMade(tt.theirs)
			spec := w.spec("api")
			spec.Scope, spec.StaticIP, spec.Annotations = expose.Internal, nil, tt.ours
			status, err := w.client.Publish(w.ctx, spec)
			if status.Ready != tt.ready || errors.Is(err, expose.ErrInvalid) == tt.ready || !tt.ready && status.Reason != expose.ReasonMismatch {
				t.Errorf("Publish = %v, %v; want ready = %t", status, err, tt.ready)
			}
		})
	}
}

package expose_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
	"github.com/lbkit/lbkit/providers/azure/azuretarget"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

func chartSpec() expose.Spec {
	spec := fullSpec()
	spec.From, spec.InstalledAs, spec.Ports = "", "chart", []expose.Port{{Port: 80, TargetPort: intstr.FromInt32(8080)}}
	spec.DNS.Names = []string{apiName, wwwName}
	return spec
}

// installChart goes as far as Publish.
func (w *world) installChart(spec expose.Spec, edit func(map[string]string)) {
	prepared := must(w.client.Prepare(w.ctx, spec))
	rendered := must(w.client.Render(w.ctx, spec, prepared))
	edit(rendered.Service.Annotations)
	w.theirService(rendered.Service.Name, rendered.Service.Annotations)
	must(w.client.Wait(w.ctx, spec.Ref(), expose.Expect(prepared.Addrs()...)))
}

func noted(notes []expose.Note, words string) bool {
	return slices.ContainsFunc(notes, func(n expose.Note) bool { return strings.Contains(n.Message, words) })
}

func TestInstalledUnderAnotherName(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{Balancers: true}), chartSpec()
	plans := func(want string) {
		t.Helper()
		w.unwritten(func() {
			if plan := must(w.client.Plan(w.ctx, spec)); !strings.Contains(fmt.Sprint(plan.Changes), want) {
				t.Errorf("planned %v; want %s", plan.Changes, want)
			}
		})
	}
	plans("[+ address shop")
	plans("+ name www.example.com]")
	_, err := w.client.Reconcile(w.ctx, spec)
	wantError(t, err, expose.ErrInvalid, "installedAs")
	w.installChart(spec, func(map[string]string) {})
	must(w.client.Publish(w.ctx, spec))
	plans("[]")
	if orphans := must(w.client.Orphans(w.ctx)); len(orphans) > 0 {
		t.Errorf("orphans %v; want none", orphans)
	}
	w.lists(types.NamespacedName{}, "public  Assigned 4")

	spec.DNS.Names = spec.DNS.Names[:1]
	plans("[- name www.example.com [Disruptive]]")
	w.unwritten(func() {
		if status := must(w.client.Publish(w.ctx, spec)); !status.Ready || !noted(status.Notes, wwwName) {
			t.Errorf("without consent: %v, %v; want a note", status, status.Notes)
		}
	})
	if status := must(w.client.Publish(w.ctx, spec, expose.Allow(expose.Disruptive))); len(status.Changes) != 1 || noted(status.Notes, wwwName) {
		t.Errorf("with consent: %v, %v", status.Changes, status.Notes)
	}
	plans("[]")

	removal := must(w.client.ReconcileDelete(w.ctx, spec.Key(), expose.ReleaseAddresses()))
	if left := w.Resources(); !strings.Contains(removal.Waiting, "shop/chart") || len(left) != 2 {
		t.Errorf("%v, leaving %q; want the name gone and the rest kept for the Service", removal, left)
	}
	w.ok(w.Kube().CoreV1().Services("shop").Delete(w.ctx, "chart", metav1.DeleteOptions{}))
	must(w.client.Delete(w.ctx, spec.Key(), expose.ReleaseAddresses()))
	w.holds()
}

func TestInstalledMustNameItsExposure(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), chartSpec()
	w.installChart(spec, func(a map[string]string) { delete(a, "lbkit/exposure") })
	w.unwritten(func() {
		_, err := w.client.Publish(w.ctx, spec)
		wantError(t, err, expose.ErrInvalid, `lbkit/exposure is "", not "test/public"`)
		if plan := must(w.client.Plan(w.ctx, spec)); !noted(plan.Notes, "lbkit/exposure") {
			t.Errorf("the plan notes %v", plan.Notes)
		}
	})
}

// unrenderable is a target that fails to render anything.
type unrenderable struct{ expose.Target }

func (unrenderable) Render(expose.Input) (expose.Objects, error) {
	return expose.Objects{}, errors.New("no annotations today")
}

func TestPublishSaysWhatItCouldNotCompare(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), chartSpec()
	w.installChart(spec, func(map[string]string) {})
	if status := must(w.client.Publish(w.ctx, spec)); noted(status.Notes, "not compared") {
		t.Errorf("the notes are %v; want all compared", status.Notes)
	}
	provider := w.Provider()
	provider.Target = unrenderable{provider.Target}
	if status := must(w.newClient(provider, expose.Options{Owner: "test"}).Publish(w.ctx, spec)); !noted(status.Notes, "not compared with the spec: no annotations today") {
		t.Errorf("the notes are %v; want the comparison owned up to", status.Notes)
	}
}

func probedElsewhere() *corev1.PodTemplateSpec {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ping", Port: intstr.FromInt32(10254)}}}
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "gateway"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Ports: []corev1.ContainerPort{{ContainerPort: 8080}}, ReadinessProbe: probe}}},
	}
}

func TestRenderNamesNoPortThatTheChartLacks(t *testing.T) {
	w, spec, template := newWorld(t, exposetest.Options{Target: azuretarget.New(azuretarget.Config{})}), chartSpec(), probedElsewhere()
	spec.StaticIP, spec.Selector = nil, template.Labels
	plain := spec
	plain.Name, plain.InstalledAs = "chart", ""
	render := func(spec expose.Spec, opts ...expose.CallOption) expose.Rendered {
		return must(w.client.Render(w.ctx, spec, expose.Prepared{}, opts...))
	}
	all := func() []expose.Rendered {
		return []expose.Rendered{render(plain), render(spec), render(spec, expose.PodTemplate(template))}
	}
	first := all()
	w.theirService("chart", first[0].Service.Annotations)
	w.ok(w.Load(w.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "gateway", Labels: template.Labels}, Spec: template.Spec}))
	for i, second := range all() {
		if says := []string{"until the Service has the port {name: lbkit-probe-10254", "template", "{name: lbkit-hc-10254"}[i]; !noted(second.Notes, says) {
			t.Errorf("%d: the notes are %v; want %q", i, second.Notes, says)
		}
		if i == 0 { // It keeps the port closed once the chart has it.
			first[i].Service.Annotations["service.beta.kubernetes.io/port_10254_no_lb_rule"] = "true"
		}
		if !maps.Equal(first[i].Service.Annotations, second.Service.Annotations) {
			t.Errorf("%d: rendered %v, then %v", i, first[i].Service.Annotations, second.Service.Annotations)
		}
	}

	w.ok(w.Kube().CoreV1().Services("shop").Delete(w.ctx, "chart", metav1.DeleteOptions{}))
	w.ok(w.Settle(w.ctx))
	w.theirService("chart", first[2].Service.Annotations)
	must(w.client.Wait(w.ctx, spec.Ref()))
	_, err := w.client.Publish(w.ctx, spec)
	wantError(t, err, expose.ErrInvalid, "lbkit-hc-10254, which the Service lacks")

	w.patch("chart", "helm", `{"spec":{"ports":[{"name":"web","port":80,"targetPort":8080},{"name":"lbkit-probe-10254","port":10254}]}}`)
	if check := render(plain).Checks[0].Check; check.Path != "/ping" {
		t.Errorf("once the chart has the port, the check is %+v", check)
	}
	spec.Selector = map[string]string{"app": "other"}
	_, err = w.client.Render(w.ctx, spec, expose.Prepared{}, expose.PodTemplate(template))
	wantError(t, err, expose.ErrInvalid, "do not match")
}

func TestInfrastructureFitsAGateway(t *testing.T) {
	const arn = "arn:aws:acm:eu-west-1:123456789012:certificate/12345678-1234-1234-1234-123456789012"
	nlb := awstarget.NLBIP(awstarget.Config{PublicSubnets: []string{"subnet-0123456789abcdef0"}})
	for _, tt := range []struct {
		name        string
		target      expose.Target
		certificate string
		ports       int32
		trimmed     bool
		err         error
	}{
		{"AWS with TLS and an Elastic IP", nlb, arn, 2, true, nil},
		{"Hetzner with TLS", hetznertarget.New(hetznertarget.Config{Location: "fsn1", Type: "lb11"}), "7", 1, true, nil},
		{"Azure with two ports", azuretarget.New(azuretarget.Config{}), "", 2, false, nil},
		{"Azure with five ports", azuretarget.New(azuretarget.Config{}), "", 5, true, nil},
		{"Azure with nine ports", azuretarget.New(azuretarget.Config{}), "", 9, true, expose.ErrUnsupported},
	} {
		t.Run(tt.name, func(t *testing.T) {
			spec := chartSpec()
			spec.Ports, spec.StaticIP = nil, nil
			for i := range tt.ports {
				check := &healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/ping", IntervalSeconds: 15, TimeoutSeconds: 3}
				spec.Ports = append(spec.Ports, expose.Port{Port: 443 + i, TargetPort: intstr.FromInt32(8443), Check: check})
			}
			if tt.certificate != "" {
				spec.Ports[0].TLS = &expose.TLS{At: expose.AtLoadBalancer, Certificate: tt.certificate}
			}
			if tt.certificate == arn {
				spec.StaticIP = &expose.StaticIP{Reserve: "edge"}
			}
			in := must(expose.Resolve(spec, nil, nil))
			in.Owner, in.Prepared.Addresses = "test", []expose.Address{{Resource: expose.Resource{ID: "eipalloc-0123456789abcdef0"}}}
			if spec.StaticIP == nil {
				in.Prepared.Addresses = nil
			}
			if tt.certificate == "7" {
				in.Prepared.Balancer = &expose.Balancer{Resource: expose.Resource{Name: "edge"}}
			}
			rendered := must(expose.Render(tt.target, in))
			got, notes, err := rendered.Infrastructure()
			if !errors.Is(err, tt.err) || err == nil && (len(got) > 16 || noted(notes, "intervals") != tt.trimmed) {
				t.Fatalf("%d of %d annotations, %v, %v", len(got), len(rendered.Service.Annotations), notes, err)
			}
			for key, value := range rendered.Service.Annotations {
				timing := slices.ContainsFunc([]string{"interval", "timeout", "threshold", "retries", "num-of-probe", "own-checks"}, func(w string) bool { return strings.Contains(key, w) })
				if err == nil && got[key] != value && (!timing || !tt.trimmed) {
					t.Errorf("%s is lost", key)
				}
			}
		})
	}
}

package expose_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

func TestResolvePorts(t *testing.T) {
	source := &corev1.Service{Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": "api"},
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("web"), NodePort: 30080}, {Name: "metrics", Port: 9090, AppProtocol: new("https")}},
	}}
	tests := []struct {
		name  string
		adopt bool
		ports []expose.Port
		want  string
	}{
		{"from takes all", false, nil, "http:80>web metrics:9090>9090(https)"},
		{"the Spec's appProtocol wins", false, []expose.Port{{Port: 9090, AppProtocol: "http"}}, "metrics:9090>9090(http)"},
		{"from takes only those listed", false, []expose.Port{{Port: 80}}, "http:80>web"},
		{"from adds and names", false, []expose.Port{{Port: 80}, {Port: 443, TargetPort: intstr.FromInt32(8443)}}, "http:80>web tcp-443:443>8443"},
		{"adopt keeps theirs", true, []expose.Port{{Port: 443}}, "http:80>web metrics:9090>9090 tcp-443:443>443"},
	}
	for _, tt := range tests {
		spec := plainSpec()
		if spec.Ports, spec.Adopt = tt.ports, tt.adopt; tt.adopt {
			spec.From = ""
		}
		var got []string
		for _, p := range must(expose.Resolve(spec, source, nil)).Spec.Ports {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s:%d>%s(%s)", p.Name, p.Port, p.TargetPort.String(), p.AppProtocol), "()"))
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: ports are %v; want %s", tt.name, got, tt.want)
		}
	}
}

func TestRenderNeedsWhatWasPrepared(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	_, err := w.client.Render(w.ctx, fullSpec(), expose.Prepared{})
	wantError(t, err, expose.ErrInvalid, "Prepare")
}

func TestAppProtocolReachesTheService(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	spec := plainSpec()
	spec.Ports = []expose.Port{{Port: 80, AppProtocol: "https"}}
	got := must(w.client.Render(w.ctx, spec, expose.Prepared{})).Service.Spec.Ports[0]
	if got.AppProtocol == nil || *got.AppProtocol != "https" {
		t.Errorf("the port is %v; want appProtocol https", &got)
	}
}

func TestMutateAddsAndTakesBack(t *testing.T) {
	w := newWorld(t, exposetest.Options{})
	small, large := plainSpec(), plainSpec()
	large.Ports, large.Annotations = []expose.Port{{Port: 80}, {Port: 81}}, map[string]string{"extra": "1"}
	large.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	mutate := func(svc *corev1.Service, spec expose.Spec) *corev1.Service {
		svc = svc.DeepCopy()
		must(w.client.Render(w.ctx, spec, expose.Prepared{})).Mutate(svc)
		return svc
	}
	theirs := w.theirService("theirs", map[string]string{"theirs": "x"})
	theirs.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	grown := mutate(theirs, large)
	if got := *grown.Spec.IPFamilyPolicy; got != corev1.IPFamilyPolicyPreferDualStack {
		t.Errorf("their family policy became %s", got)
	}
	if len(grown.Spec.Ports) != 2 || len(grown.Spec.LoadBalancerSourceRanges) != 1 || grown.Annotations["extra"] != "1" || grown.Annotations["theirs"] != "x" {
		t.Fatalf("merged: %v", grown)
	}
	grown.Spec.Ports[1].NodePort = 30081
	if again := mutate(grown, large); !reflect.DeepEqual(again, grown) {
		t.Errorf("a repeat gives %v\nwant %v", again, grown)
	}
	if shrunk, want := mutate(grown, small), mutate(theirs, small); !reflect.DeepEqual(shrunk, want) {
		t.Errorf("taking back gives %v\nwant %v", shrunk, want)
	}
}

func TestPlanCannotForgeLines(t *testing.T) {
	w, spec := newWorld(t, exposetest.Options{}), plainSpec()
	spec.Annotations = map[string]string{"note": "a\n- Service shop/api\x1b[2J"}
	if text := must(w.client.Plan(w.ctx, spec)).String(); strings.Contains(text, "\n- Service") || strings.Contains(text, "\x1b") || !strings.Contains(text, "note: a") {
		t.Errorf("the plan prints as %q", text)
	}
}

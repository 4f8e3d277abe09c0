package matrix

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
)

// install makes Service shop/web by hand, with annotations given as key=value.
func (w *world) install(pairs string) *corev1.Service {
	w.t.Helper()
	svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": "app"},
		Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromString("http")}},
	}}
	short := strings.NewReplacer("aws/", "service.beta.kubernetes.io/aws-load-balancer-", "azure/", "service.beta.kubernetes.io/", "hetzner/", "load-balancer.hetzner.cloud/")
	for pair := range strings.FieldsSeq(short.Replace(pairs)) {
		key, value, _ := strings.Cut(pair, "=")
		metav1.SetMetaDataAnnotation(&svc.ObjectMeta, key, value)
	}
	svc, err := w.Kube.CoreV1().Services("shop").Create(w.ctx, svc, metav1.CreateOptions{FieldManager: "helm"})
	w.ok(err)
	_, err = w.client.Wait(w.ctx, plainSpec().Ref())
	w.ok(err)
	w.ok(w.Settle(w.ctx))
	return svc
}

// imported returns the Spec of shop/web, and requires that it edits nothing.
func (w *world) imported() expose.Spec {
	w.t.Helper()
	spec, err := w.client.Import(w.ctx, plainSpec().Key())
	w.ok(err)
	plan, err := w.client.Plan(w.ctx, spec)
	w.ok(err)
	if slices.ContainsFunc(plan.Changes, func(c expose.Change) bool { return c.Action != expose.ActionUpdate || len(c.Edits) > 0 }) {
		w.t.Errorf("the imported Spec plans\n%s", plan)
	}
	return spec
}

const azureWholeCheck = "azure/azure-load-balancer-health-probe-protocol=http azure/azure-load-balancer-health-probe-request-path=/name"

func TestTakingOverChangesNothing(t *testing.T) {
	const check = " aws/healthcheck-protocol=http aws/healthcheck-path=/name"
	for target, annotations := range map[string]string{
		"aws-nlb-ip":       "aws/type=external aws/nlb-target-type=ip aws/healthcheck-port=8080" + check,
		"aws-nlb-instance": "aws/type=external aws/nlb-target-type=instance aws/scheme=internet-facing" + check,
		"aws-legacy-nlb":   "aws/type=nlb aws/internal=0.0.0.0/0",
		"aws-classic":      "aws/connection-idle-timeout=120" + check,
		"azure":            azureWholeCheck + " azure/azure-dns-label-name=shop",
		"gce-l4":           "cloud.google.com/load-balancer-type=Internal",
		"hetzner":          "hetzner/health-check-protocol=HTTP hetzner/health-check-http-path=/name hetzner/http-status-codes=200,302",
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			w := start(t, target)
			theirs := w.install(annotations)
			before, spec := w.API.Snapshot(), w.imported()
			w.serves(w.ensure(spec).Endpoint.String(), "app")
			w.writesNothing("a second pass", func() { _, _ = w.client.Reconcile(w.ctx, spec) })
			if diff := cmp.Diff(before, w.API.Snapshot()); diff != "" {
				t.Errorf("the cloud differs (-before +after):\n%s", diff)
			}
			_, err := w.client.Delete(w.ctx, spec.Key(), expose.Allow(expose.Disruptive))
			w.ok(err)
			after, err := w.Kube.CoreV1().Services("shop").Get(w.ctx, "web", metav1.GetOptions{})
			w.ok(err)
			reported := cmpopts.IgnoreMapEntries(func(key, _ string) bool { return strings.HasPrefix(key, "service.kubernetes.io/") })
			if diff := cmp.Diff([]any{theirs.Annotations, theirs.Spec}, []any{after.Annotations, after.Spec}, reported); diff != "" {
				t.Errorf("after withdrawing the Service differs (-before +after):\n%s", diff)
			}
		})
	}
}

func TestImportingOurOwnExposureChangesNothing(t *testing.T) {
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			w, spec := start(t, target), plainSpec()
			if spec.DNS = (&expose.DNS{Names: []string{host}}); target != "aws-alb" && target != "aws-classic" {
				spec.StaticIP = &expose.StaticIP{Reserve: "shop"}
			}
			w.ensure(spec)
			if got := w.imported(); got.Adopt || got.Ports[0].Check != nil || !cmp.Equal(got.StaticIP, spec.StaticIP) || !cmp.Equal(got.DNS, spec.DNS) {
				t.Errorf("imported %+v; want the Spec's address and names, and the probe's check", got)
			}
		})
	}
}

func TestReplacingAHandWrittenCheckIsNoted(t *testing.T) {
	w := start(t, "azure")
	w.install(azureWholeCheck)
	plan, err := w.client.Plan(w.ctx, expose.Spec{Namespace: "shop", Name: "web", Adopt: true, Scope: expose.Public})
	if err != nil || !strings.Contains(plan.String(), "/name, gives way to") {
		t.Errorf("the plan is\n%s\n%v; want a note on the check", plan, err)
	}
}

// A target derives the addresses' names from the reserved one, and Import must undo just that.
func TestImportKeepsTheReservedName(t *testing.T) {
	v4, v6 := corev1.IPv4Protocol, corev1.IPv6Protocol
	for _, tt := range []struct {
		target, reserve string
		families        []corev1.IPFamily
	}{
		{"aws-nlb-ip", "shop-ipv6", nil},
		{"azure", "shop-ipv6", nil},
		{"azure", "shop", []corev1.IPFamily{v6, v4}},
		{"azure", "shop-ipv6", []corev1.IPFamily{v6, v4}},
		{"gce-l4", "shop-ipv6", nil},
		{"gce-ingress", "shop", []corev1.IPFamily{v6}},
		{"gce-ingress", "shop-ipv6", []corev1.IPFamily{v6}},
		{"gce-ingress", strings.Repeat("a", 58), []corev1.IPFamily{v6}},
		{"gce-gateway", "shop-ipv6", nil},
		{"hetzner", "shop-ipv6", []corev1.IPFamily{v4, v6}},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			t.Parallel()
			w, spec := start(t, tt.target), plainSpec()
			spec.IPFamilies, spec.StaticIP = tt.families, &expose.StaticIP{Reserve: tt.reserve}
			w.ensure(spec)
			if got := w.imported().StaticIP; got == nil || got.Reserve != tt.reserve {
				t.Errorf("imported %+v; want the reserved name %s", got, tt.reserve)
			}
		})
	}
}

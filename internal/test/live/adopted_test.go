package live

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
)

const awsKey = "service.beta.kubernetes.io/aws-load-balancer-"

// handMade installs shop/public with only these annotations, and returns a Spec that adopts it.
func (w *world) handMade(annotations map[string]string, edits ...func(*corev1.Service)) expose.Spec {
	svc := &corev1.Service{Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": "app"},
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
	svc.Name = "public"
	for _, edit := range edits {
		edit(svc)
	}
	w.install(svc, annotations)
	return expose.Spec{Namespace: "shop", Name: "public", Adopt: true, Scope: expose.Public}
}

func TestAnAdoptedServiceChangesItsStaticIP(t *testing.T) {
	each(t, []string{"azure", "gce-l4"}, func(w *world) {
		spec := w.handMade(nil)
		spec.StaticIP = &expose.StaticIP{Reserve: "first"}
		first := w.ensure(spec, anything).Endpoint
		spec.StaticIP = &expose.StaticIP{Reserve: "second"}
		if second := w.ensure(spec, anything).Endpoint; second == first {
			w.t.Errorf("the address is still %s", first)
		}
	})
}

func TestAnotherStaticIPIsNoSynonymOfTheOwners(t *testing.T) {
	each(t, []string{"azure"}, func(w *world) {
		made := w.spec()
		spec := w.handMade(must(w.client.Render(w.ctx, made, must(w.client.Prepare(w.ctx, made)))).Service.Annotations)
		spec.StaticIP = &expose.StaticIP{Reserve: "second"}
		_, err := w.client.Plan(w.ctx, spec)
		w.refused(err, expose.ErrConflict, "azure-pip-name")
	})
}

func TestAdoptedElasticIPsCannotBeSwapped(t *testing.T) {
	each(t, []string{"aws-nlb-ip"}, func(w *world) {
		made := w.spec()
		rendered := must(w.client.Render(w.ctx, made, must(w.client.Prepare(w.ctx, made)))).Service
		spec := w.handMade(rendered.Annotations, func(svc *corev1.Service) { svc.Spec.LoadBalancerClass = rendered.Spec.LoadBalancerClass })
		spec.StaticIP = made.StaticIP
		w.ensure(spec)
		must(w.client.Prepare(w.ctx, expose.Spec{Namespace: "shop", Name: "public", Scope: expose.Public, StaticIP: &expose.StaticIP{Reserve: "second"}}))
		spec.StaticIP = &expose.StaticIP{Reserve: "second"}
		_, err := w.client.Reconcile(w.ctx, spec, anything, expose.TakeFields())
		w.refused(err, expose.ErrNeedsRecreate, "eip-allocations")
	})
}

func TestAPortAddedToAnAdoptedServiceGetsItsAnnotations(t *testing.T) {
	each(t, []string{"aws-nlb-ip"}, func(w *world) {
		w.handMade(map[string]string{awsKey + "type": "external", awsKey + "nlb-target-type": "ip", awsKey + "scheme": "internet-facing"})
		spec := must(w.client.Import(w.ctx, w.spec().Key()))
		w.ensure(spec)
		udp := spec.Ports[0]
		udp.Name, udp.Protocol = "udp", corev1.ProtocolUDP
		spec.Ports = append(spec.Ports, udp)
		must(w.client.Reconcile(w.ctx, spec, anything))
		if got := w.service().Annotations; got[awsKey+"enable-tcp-udp-listener"] != "true" {
			w.t.Errorf("the annotations are %v; want the listener for both protocols", got)
		}
		w.settle()
		w.unwritten(func() { must(w.client.Reconcile(w.ctx, spec)) })
	})
}

// Each of these is odd, but serves traffic, and the Spec asks for no more than it has.
func TestWhatServesIsAdopted(t *testing.T) {
	t.Parallel()
	dualStack := func(svc *corev1.Service) {
		svc.Spec.IPFamilies, svc.Spec.IPFamilyPolicy = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}, new(corev1.IPFamilyPolicyRequireDualStack)
	}
	for _, tt := range []struct {
		name, target string
		scope        expose.Scope
		theirs, ours map[string]string
		edits        []func(*corev1.Service)
	}{
		{name: "internal by the older key", target: "gce-l4", scope: expose.Internal, edits: []func(*corev1.Service){dualStack},
			theirs: map[string]string{"cloud.google.com/load-balancer-type": "Internal"}},
		{name: "a tag that the controller skips", target: "azure", scope: expose.Public,
			theirs: map[string]string{"service.beta.kubernetes.io/azure-pip-tags": "service=shop"}, ours: map[string]string{"service.beta.kubernetes.io/azure-pip-tags": "service=shop"}},
		{name: "ranges beside security groups", target: "aws-nlb-ip", scope: expose.Public, theirs: map[string]string{
			awsKey + "type": "external", awsKey + "nlb-target-type": "ip", awsKey + "scheme": "internet-facing",
			awsKey + "security-groups": "sg-0123456789abcdef0", corev1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24",
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t, tt.target, "example.com")
			spec := w.handMade(tt.theirs, tt.edits...)
			spec.Scope, spec.Annotations = tt.scope, tt.ours
			if _, err := w.client.Plan(w.ctx, spec); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnAdoptingSpecMayRepeatItself(t *testing.T) {
	each(t, []string{"gce-l4"}, func(w *world) {
		spec := w.handMade(map[string]string{"networking.gke.io/load-balancer-type": "Internal"})
		spec.Scope, spec.Annotations = expose.Internal, map[string]string{"networking.gke.io/internal-load-balancer-allow-global-access": "true"}
		w.ensure(spec, anything)
		w.unwritten(func() { w.ensure(spec) })
	})
}

func TestTheSameAddressMayBeSpeltInAnotherCase(t *testing.T) {
	each(t, []string{"azure"}, func(w *world) {
		const key = "service.beta.kubernetes.io/azure-load-balancer-resource-group"
		made := w.spec()
		theirs := must(w.client.Render(w.ctx, made, must(w.client.Prepare(w.ctx, made)))).Service.Annotations
		theirs[key] = strings.ToUpper(theirs[key])
		spec := w.handMade(theirs)
		spec.StaticIP = made.StaticIP
		if w.ensure(spec); theirs[key] == "" || w.service().Annotations[key] != theirs[key] {
			w.t.Errorf("the resource group is %q; want the owner's %q", w.service().Annotations[key], theirs[key])
		}
	})
}

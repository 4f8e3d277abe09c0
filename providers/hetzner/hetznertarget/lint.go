package hetznertarget

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/providers/hetzner/internal/shared"
)

var _ lint.Rules = target{}

func (target) Lint(obj *lint.Object) lint.Report {
	if obj.Service == nil || obj.Service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return lint.Report{}
	}
	if !served(obj) {
		return lint.Report{Findings: lintClass(obj)}
	}
	return lint.Report{
		Findings: slices.Concat(table.Lint(obj), lintFields(obj), lintPorts(obj), lintName(obj), lintNetwork(obj),
			lintHTTP(obj), lintCertificates(obj), lintCheck(obj)),
		Listeners: listeners(obj),
	}
}

func served(obj *lint.Object) bool {
	svc := obj.Service
	return svc != nil && svc.Spec.Type == corev1.ServiceTypeLoadBalancer && svc.Spec.LoadBalancerClass == nil
}

func lintClass(obj *lint.Object) []lint.Finding {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(obj.Annotations)), table.Claims) {
		return nil
	}
	return []lint.Finding{obj.Field("spec.loadBalancerClass").Warning(lint.WrongClass,
		"the Service has Hetzner annotations, but that controller serves only Services without a class",
		lint.Fix{Advice: "Recreate the Service without spec.loadBalancerClass, or remove the annotations."})}
}

func lintFields(obj *lint.Object) (findings []lint.Finding) {
	spec := obj.Service.Spec
	if spec.LoadBalancerIP != "" {
		findings = append(findings, obj.Field("spec.loadBalancerIP").Warning(lint.IgnoredField,
			"the Hetzner controller does not read loadBalancerIP, so the Service gets another address",
			lint.Fix{Advice: "Create the load balancer with that Primary IP first and name it in " + name.Name() + ", as lbkit does for a staticIP."}))
	}
	const open = "the Hetzner controller does not read source ranges, so the load balancer admits everyone"
	fix := lint.Fix{Advice: "Remove the ranges. Filter in the pods, with PROXY protocol to see the client, or make the load balancer internal."}
	if slices.ContainsFunc(spec.LoadBalancerSourceRanges, restricts) {
		findings = append(findings, obj.Field("spec.loadBalancerSourceRanges").Error(lint.IgnoredField, open, fix))
	}
	if key := corev1.AnnotationLoadBalancerSourceRangesKey; restricts(obj.Annotations[key]) {
		findings = append(findings, obj.Annotation(key).Error(lint.IgnoredAnnotation, open, fix))
	}
	allocates := spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts
	if !allocates && slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 }) {
		const field = "spec.allocateLoadBalancerNodePorts"
		findings = append(findings, obj.Field(field).Error(lint.Unsupported,
			"a Hetzner load balancer forwards to node ports, and the Service has a port without one", lint.Fix{Fields: map[string]any{field: true}}))
	}
	return findings
}

func restricts(ranges string) bool {
	return !slices.Contains([]string{"", "0.0.0.0/0", "::/0", "0.0.0.0/0,::/0"}, ranges)
}

func tcpPorts(obj *lint.Object) []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(obj.Service.Spec.Ports), func(p corev1.ServicePort) bool { return p.Protocol != corev1.ProtocolTCP })
}

func lintPorts(obj *lint.Object) (findings []lint.Finding) {
	for i, p := range obj.Service.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP {
			findings = append(findings, obj.Field(fmt.Sprintf("spec.ports[%d].protocol", i)).Error(lint.Unsupported,
				fmt.Sprintf("Hetzner load balancers carry no %s: the controller skips port %d and still reports success", p.Protocol, p.Port),
				lint.Fix{Advice: "Move the port to a NodePort Service."}))
		}
	}
	n, chosen := len(tcpPorts(obj)), size.Or(obj.Annotations, shared.DefaultType)
	limit, known := maxPorts(chosen)
	if !known || n <= limit {
		return findings
	}
	at, message := obj.Field("spec.ports"), fmt.Sprintf("the Service has %d ports, and type %s has room for %d", n, chosen, limit)
	bigger := sizeFor(n)
	if bigger == "" {
		return append(findings, at.Error(lint.Unsupported, message, lint.Fix{Advice: "Split the ports over several Services."}))
	}
	fix := set(size.Name(), bigger)
	if size.In(obj.Annotations) {
		return append(findings, at.Error(lint.Unsupported, message, fix))
	}
	return append(findings, at.Warning(lint.MissingAnnotation, message+", unless the cluster has another default type", fix))
}

func set(key, value string) lint.Fix { return lint.Fix{Annotations: map[string]string{key: value}} }

func lintName(obj *lint.Object) []lint.Finding {
	mine, ok := name.Get(obj.Annotations)
	if !ok {
		return nil
	}
	for _, other := range obj.All("Service") {
		if other.Namespace == obj.Namespace && other.Name == obj.Name {
			return nil // only the later of two is reported
		}
		if other.Annotations[name.Name()] == mine && served(other) {
			return []lint.Finding{obj.Annotation(name.Name()).Error(lint.InvalidAnnotation,
				fmt.Sprintf("Service %s/%s names the same load balancer, and each will erase the other's listeners", other.Namespace, other.Name),
				set(name.Name(), mine+"-"+obj.Name))}
		}
	}
	return nil
}

func lintNetwork(obj *lint.Object) (findings []lint.Finding) {
	a := obj.Annotations
	if location.Or(a, "") != "" && networkZone.Or(a, "") != "" {
		findings = append(findings, ignored(obj, "the location wins over it", "", networkZone.Name())...)
	}
	if !disablePublic.Or(a, false) {
		return findings
	}
	if !usePrivateIP.Or(a, true) {
		findings = append(findings, obj.Annotation(usePrivateIP.Name()).Error(lint.InvalidAnnotation,
			"a load balancer without a public interface cannot reach the nodes' public addresses", set(usePrivateIP.Name(), "true")))
	}
	if disablePrivate.Or(a, false) && !hostname.In(a) {
		findings = append(findings, obj.Annotation(disablePrivate.Name()).Warning(lint.InvalidAnnotation,
			"with no public interface and the private address hidden, the Service's status stays empty", set(disablePrivate.Name(), "false")))
	}
	return findings
}

// ignored warns of each of the keys that is present.
func ignored(obj *lint.Object, why, advice string, keys ...string) (findings []lint.Finding) {
	for _, key := range keys {
		if _, ok := obj.Annotations[key]; ok {
			findings = append(findings, obj.Annotation(key).Warning(lint.IgnoredAnnotation,
				fmt.Sprintf("annotation %s has no effect: %s", key, why), lint.Fix{Advice: advice, Remove: []string{key}}))
		}
	}
	return findings
}

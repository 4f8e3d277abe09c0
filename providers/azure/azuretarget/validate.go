package azuretarget

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/fielddiff"
	"github.com/lbkit/lbkit/internal/refusal"
	"github.com/lbkit/lbkit/internal/targetkit"
)

func (t target) Validate(in expose.Input) (expose.Needs, error) {
	for _, check := range []func(expose.Input) error{checkFeatures, t.checkNodePorts, checkClass, checkLabel, checkAnnotations} {
		if err := check(in); err != nil {
			return expose.Needs{}, err
		}
	}
	switch {
	case in.Spec.StaticIP == nil:
		return expose.Needs{}, nil
	case in.Spec.Scope == expose.Internal:
		return expose.Needs{}, checkPrivateAddresses(in)
	}
	return publicAddresses(in)
}

func checkFeatures(in expose.Input) error {
	if in.Spec.ProxyProtocol {
		return place.Unsupported("the load balancer sends no PROXY header, except to clients of a private link service; " +
			"set trafficPolicy Local to keep client addresses")
	}
	if dns := in.Spec.DNS; dns != nil && dns.Alias && (in.Spec.StaticIP == nil || in.Spec.Scope == expose.Internal) {
		return place.Unsupported("an alias record needs a static public address to point at; ask for a staticIP, or leave dns.alias out")
	}
	for _, p := range in.Spec.Ports {
		if p.TLS != nil && p.TLS.At == expose.AtLoadBalancer {
			return place.Unsupported("port %d: the load balancer passes packets through and cannot end TLS; "+
				"end it at an Ingress or Gateway, or at the Backend", p.Port)
		}
	}
	return nil
}

// checkNodePorts lets a Service do without node ports where neither probes nor traffic use them.
func (t target) checkNodePorts(in expose.Input) error {
	spec := in.Spec
	needed := t.delegation(spec.TrafficPolicy, spec.Annotations) == "" || noFloatingIP.Or(spec.Annotations, false)
	if allocate := spec.AllocateLoadBalancerNodePorts; needed && allocate != nil && !*allocate {
		return place.Unsupported("the load balancer needs node ports, for its probes or for traffic without a floating IP; " +
			"allocate them, or set trafficPolicy Local")
	}
	return nil
}

func checkClass(in expose.Input) error {
	if in.Spec.Adopt && in.Live != nil && in.Live.Spec.LoadBalancerClass != nil {
		return place.Unsupported("Service %s has the load balancer class %q, which Azure's controller does not serve; "+
			"use From to expose its pods through a second Service", in.Spec.Key(), *in.Live.Spec.LoadBalancerClass)
	}
	return nil
}

func checkLabel(in expose.Input) error {
	if in.Spec.DNS == nil || in.Spec.DNS.Label == nil {
		return nil
	}
	label := *in.Spec.DNS.Label
	if in.Spec.Scope == expose.Internal {
		if label != "" {
			return place.Unsupported("only a public address takes a DNS label; use dns.names for an internal load balancer")
		}
		return nil
	}
	if _, err := labelSyntax.OrEmpty().Parse(label); err != nil || label != strings.ToLower(label) {
		return refusal.Invalid("DNS label %q: want 3 to 63 lower-case letters, digits and hyphens, "+
			"from a letter to a letter or digit, without the domain", label)
	}
	// The label of a static address is set through the API, and the controller
	// would set it back on each sync.
	if other, ok := foreignAnnotation(in, dnsLabel.Name()); ok && in.Spec.StaticIP != nil && !strings.EqualFold(other, label) {
		return refusal.Invalid("DNS label %q: annotation %s makes the controller set %q instead; remove the annotation, or ask for that label",
			label, dnsLabel.Name(), other)
	}
	return nil
}

// foreignAnnotation returns an annotation that the Service will have without
// the target writing it.
func foreignAnnotation(in expose.Input, key string) (string, bool) {
	if value, ok := in.Spec.Annotations[key]; ok || in.Live == nil {
		return value, ok
	}
	value, ok := in.Live.Annotations[key]
	return value, ok && fielddiff.Holder(in.Live.ManagedFields, fielddiff.Manager(in.Owner), "metadata.annotations["+key+"]") != ""
}

func checkAnnotations(in expose.Input) error {
	annotations := maps.Clone(in.Spec.Annotations)
	if key := pipTags.Name(); in.Live != nil && in.Live.Annotations[key] == annotations[key] {
		delete(annotations, key) // The controller only skips a tag of its own, so what is live goes on.
	}
	if err := table.Validate("Service", annotations); err != nil {
		return err
	}
	for _, key := range []string{ipv4.Name(), ipv6.Name(), pipPrefix.Name(), pipPrefixV6.Name()} {
		if in.Spec.StaticIP != nil && in.Spec.Annotations[key] != "" {
			return refusal.Invalid("annotation %s and staticIP both choose the address; keep one", key)
		}
	}
	for _, p := range in.Spec.Ports {
		if key := noRule.Port(p.Port); key.Or(in.Spec.Annotations, false) && !isHealthPort(p.Name) {
			return refusal.Invalid("annotation %s closes port %d, which the Spec exposes; leave the port out instead", key.Name(), p.Port)
		}
		if key := noProbe.Port(p.Port); key.Or(in.Spec.Annotations, false) && p.Check != nil {
			return refusal.Invalid("annotation %s switches off the check that port %d asks for; keep one", key.Name(), p.Port)
		}
	}
	return place.First(refusals(draft(in)))
}

// draft returns as much of the future Service as the refusals depend on.
func draft(in expose.Input) service {
	standing := map[string]string{}
	for _, key := range []string{allowedIPs.Name(), legacyRanges.Name(), noGroupRule.Name(), denyOthers.Name(), noFloatingIP.Name()} {
		if value, ok := foreignAnnotation(in, key); ok && len(in.Spec.SourceRanges) > 0 {
			standing[key] = value
		}
	}
	in.Spec.IPFamilies = families(in)
	svc := refusal.Draft(in.Spec, standing)
	internal.Set(svc.Annotations, in.Spec.Scope == expose.Internal)
	return service{svc}
}

// families returns the Service's IP families. AKS gives IPv4 unless told otherwise.
func families(in expose.Input) []corev1.IPFamily {
	switch {
	case len(in.Spec.IPFamilies) > 0:
		return in.Spec.IPFamilies
	case in.Spec.Adopt && in.Live != nil && len(in.Live.Spec.IPFamilies) > 0:
		return in.Live.Spec.IPFamilies
	}
	return []corev1.IPFamily{corev1.IPv4Protocol}
}

func checkPrivateAddresses(in expose.Input) error {
	static := in.Spec.StaticIP
	if len(static.Addresses) == 0 {
		return place.Unsupported("a private address is no resource that can be reserved or named; " +
			"put a free address of the subnet in staticIP.addresses")
	}
	left := slices.Clone(families(in))
	for _, addr := range static.Addresses {
		i := slices.Index(left, familyOf(addr))
		if i < 0 {
			return refusal.Invalid("address %s: the load balancer takes one address for each of its IP families, %v; "+
				"remove the address or set ipFamilies", addr, families(in))
		}
		left = slices.Delete(left, i, i+1)
	}
	return nil
}

func publicAddresses(in expose.Input) (needs expose.Needs, _ error) {
	static := in.Spec.StaticIP
	for _, id := range static.IDs {
		if groupOf(id) == "" {
			return needs, refusal.Invalid("address id %q: want /subscriptions/<id>/resourceGroups/<group>/providers/Microsoft.Network/publicIPAddresses/<name>", id)
		}
	}
	if n := len(static.IDs) + len(static.Addresses); n > 0 && n != len(families(in)) {
		return needs, refusal.Invalid("staticIP has %d addresses, and the load balancer takes one for each of its IP families, %v; "+
			"change the addresses or set ipFamilies", n, families(in))
	}
	needs.Addresses = targetkit.Addresses(static.Reserve, families(in))
	for _, request := range needs.Addresses {
		if _, err := nameSyntax.OrEmpty().Parse(request.Name); err != nil {
			return expose.Needs{}, refusal.Invalid("address name %q: %v", request.Name, err)
		}
	}
	return needs, nil
}

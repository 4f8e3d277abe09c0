package awstarget

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lbkit/lbkit/expose"
)

func (t target) Impact(e expose.Edit) expose.Impact {
	switch {
	case t.mode == alb:
		return ingressImpact(e)
	case e.Kind != "Service":
		return e.Impact
	case e.Annotation != "":
		return t.annotationImpact(e)
	case e.Field == "spec.externalTrafficPolicy" && t.mode == nlbIP:
		return expose.InPlace // Traffic goes to pods, and meets no node's policy.
	case e.Field == "spec.externalTrafficPolicy":
		return max(e.Impact, expose.Disruptive)
	}
	return e.Impact
}

func (t target) annotationImpact(e expose.Edit) expose.Impact {
	k := t.mode.keys()
	usual := k.table.Impact(e)
	if t.harmless(e) {
		return expose.InPlace
	}
	switch key := e.Annotation; {
	case key == k.certificates.Name() && (e.From == "" || e.To == ""):
		return expose.Disruptive
	case strings.HasPrefix(key, k.attributes.Name()) && proxyIn(e.From) != proxyIn(e.To):
		return expose.Disruptive
	case t.mode != legacyNLB:
	case key == k.subnets.Name():
		return expose.NeedsRecreate
	case key == k.check.protocol.Name() && !strings.EqualFold(cmp.Or(e.From, "TCP"), cmp.Or(e.To, "TCP")),
		key == k.check.interval.Name() && cmp.Or(e.From, "30") != cmp.Or(e.To, "30"):
		return expose.Disruptive // The target groups are replaced by unchecked ones.
	}
	return usual
}

// harmless reports an edit that only spells out a default, or only adds to what
// is there, though other edits of its key are not in place.
func (t target) harmless(e expose.Edit) bool {
	k := t.mode.keys()
	from, to := items(e.From), items(e.To)
	switch e.Annotation {
	case k.scheme.Name():
		return e.To == "" // A live load balancer keeps its scheme.
	case k.internal.Name():
		return t.mode.legacy() && legacyInternal(e.From) == legacyInternal(e.To)
	case k.targetType.Name():
		return cmp.Or(e.From, "instance") == cmp.Or(e.To, "instance")
	case k.ipType.Name():
		return e.From != dualStack
	case k.proxy.Name():
		return e.From == e.To
	case k.subnets.Name():
		return len(from) > 0 && containsAll(to, from) && (t.mode != legacyNLB || len(to) == len(from))
	case k.eips.Name(), k.privateIPs.Name(), k.ipv6s.Name():
		// The Load Balancer Controller gives a new subnet its address.
		return !t.mode.legacy() && len(from) > 0 && len(to) > len(from) && slices.Equal(to[:len(from)], from)
	}
	return false
}

func ingressImpact(e expose.Edit) expose.Impact {
	k := albKeys
	switch e.Annotation {
	case "":
		if e.Kind == "Ingress" && e.Field == "spec.ingressClassName" {
			return max(e.Impact, expose.ChangesAddress)
		}
		return e.Impact
	case k.ipType.Name():
		if cmp.Or(e.From, "ipv4") == "ipv4" && e.To != "dualstack-without-public-ipv4" {
			return expose.InPlace
		}
	case k.subnets.Name(), k.sourceRanges.Name():
		if e.From != "" && (containsAll(items(e.To), items(e.From)) || e.To == "" && e.Annotation == k.sourceRanges.Name()) {
			return expose.InPlace
		}
	case k.listeners.Name():
		if keepsListeners(e.From, e.To) {
			return expose.InPlace
		}
	}
	return k.table.Impact(e)
}

func keepsListeners(from, to string) bool {
	before, err := listenersSyntax().Parse(from)
	after, _ := listenersSyntax().Parse(to)
	for _, l := range before {
		for protocol, port := range l {
			if !after.has(protocol, port) {
				return false
			}
		}
	}
	return err == nil
}

func proxyIn(attributes string) bool {
	pairs, _ := pairsSyntax().Parse(attributes)
	return pairs[proxyAttribute] == "true"
}

func items(list string) []string {
	values, _ := namesSyntax().Parse(list)
	return values
}

func containsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

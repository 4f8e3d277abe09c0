package azuretarget

import (
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A refusal is a combination of settings that the controller fails on. Validate
// turns it into an error and Lint into a finding.
type refusal struct {
	// key is the annotation at fault, or else field is.
	key, field  string
	cause, way  string
	unsupported bool
}

func refusals(s service) []refusal {
	found := append(rangeRefusals(s), privateLinkRefusals(s)...)
	for i, p := range s.Spec.Ports {
		if p.Protocol == corev1.ProtocolSCTP && !s.internal() && !noRule.Port(p.Port).Or(s.Annotations, false) {
			found = append(found, refusal{
				field: fmt.Sprintf("spec.ports[%d].protocol", i), unsupported: true,
				cause: fmt.Sprintf("port %d: a public load balancer does not carry SCTP", p.Port), way: "use an internal one",
			})
		}
	}
	return found
}

func rangeRefusals(s service) (found []refusal) {
	for i, text := range s.Spec.LoadBalancerSourceRanges {
		if r, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && r != r.Masked() {
			found = append(found, refusal{
				field: fmt.Sprintf("spec.loadBalancerSourceRanges[%d]", i),
				cause: fmt.Sprintf("source range %s has host bits, so the controller drops it and shuts its clients out", r),
				way:   fmt.Sprintf("write %s", r.Masked()),
			})
		}
	}
	for _, key := range []string{allowedIPs.Name(), legacyRanges.Name()} {
		if s.Annotations[key] != "" && len(s.Spec.LoadBalancerSourceRanges) > 0 {
			found = append(found, refusal{
				key: key, cause: "the controller refuses source ranges together with annotation " + key, way: "list all ranges in one of the two",
			})
		}
	}
	return found
}

func privateLinkRefusals(s service) (found []refusal) {
	a := s.Annotations
	if !plsCreate.Or(a, false) {
		return nil
	}
	if !s.internal() && !noFloatingIP.Or(a, false) {
		found = append(found, refusal{
			key: plsCreate.Name(), cause: "a private link service cannot use a public load balancer with floating IP",
			way: "make it internal, or set " + noFloatingIP.Name(),
		})
	}
	if s.onlyIPv6() {
		found = append(found, refusal{
			key: plsCreate.Name(), unsupported: true, cause: "a private link service does not carry IPv6", way: "add the IPv4 family",
		})
	}
	if n := len(plsAddresses.Or(a, nil)); n > int(plsCount.Or(a, 1)) {
		found = append(found, refusal{
			key: plsAddresses.Name(), cause: fmt.Sprintf("the private link service has %d static addresses and room for fewer", n),
			way: fmt.Sprintf("set %s to %d", plsCount.Name(), n),
		})
	}
	return found
}

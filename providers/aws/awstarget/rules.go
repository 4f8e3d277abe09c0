package awstarget

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/annotation"
)

const (
	rangesField = "spec.loadBalancerSourceRanges"
	rangesKey   = "service.beta.kubernetes.io/load-balancer-source-ranges"
)

// controllerRules are those of the Load Balancer Controller that hold in Auto Mode too.
func controllerRules() []rule {
	return []rule{
		statesScheme, ignoresLoadBalancerIP, hasNodePorts, noSCTP, twinsShareListener, udpIsChecked, addressesFit, familiesFit, sourceNATFits,
		dualStackRoutingFits, groupsReplaceRanges, tlsPortsExist, quicNeedsUDP, mutualTLSNeedsTLS, proxySparesKubeProxy, nlbTimeoutFits, checkArrives,
	}
}

// ranges returns the source ranges that hold, and where they stand. The field wins.
func (r *serviceReview) ranges() (cidrs []string, at string) {
	if cidrs = r.svc.Spec.LoadBalancerSourceRanges; len(cidrs) > 0 || r.k.autoMode {
		return cidrs, rangesField
	}
	return items(r.a[rangesKey]), rangesKey
}

func statesScheme(r *serviceReview) {
	if k := r.k; k.autoMode && !k.scheme.In(r.a) {
		r.warnOfScheme(k.scheme, "no scheme is given, so EKS Auto Mode makes the load balancer internal")
	} else if !k.scheme.In(r.a) && !k.internal.In(r.a) {
		r.warnOfScheme(k.scheme, "no scheme is given: the AWS Load Balancer Controller makes the load balancer internal, where the cloud controller manager would make it public")
	}
}

func (r *review) warnOfScheme(key annotation.Key[string], cause string) {
	r.warn(lint.MissingAnnotation, key.Name(), "give one", "%s", cause).set(key.Name(), internal).Fix.Advice = "For a public load balancer, write " + internetFacing + "."
}

func ignoresLoadBalancerIP(r *serviceReview) {
	if r.svc.Spec.LoadBalancerIP != "" {
		r.warn(lint.IgnoredField, "spec.loadBalancerIP", r.useElasticIPs(), "the AWS Load Balancer Controller does not read loadBalancerIP")
	}
}

func (r *serviceReview) useElasticIPs() string {
	return "remove spec.loadBalancerIP. A Network Load Balancer takes Elastic IPs in " + r.k.eips.Name()
}

func legacyFields(r *serviceReview) {
	k, spec := r.k, r.svc.Spec
	if k.scheme.Or(r.a, "") == internal && k.statedScheme(r.a) != internal {
		r.fail(lint.MissingAnnotation, k.scheme.Name(), "make it internal", "the load balancer will be public: the cloud controller manager does not read the scheme").set(k.internal.Name(), "true")
	}
	if spec.LoadBalancerIP != "" {
		r.fail(lint.Unsupported, "spec.loadBalancerIP", r.useElasticIPs(), "the cloud controller manager refuses a Service with loadBalancerIP")
	}
	if field := "spec.sessionAffinity"; spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		r.fail(lint.Unsupported, field, "turn it off", "the cloud controller manager refuses session affinity").fix(lint.Fix{Fields: map[string]any{field: "None"}})
	}
}

func legacyNLBFails(r *serviceReview) {
	for field, p := range r.ports(corev1.ProtocolUDP) {
		if r.has(corev1.ProtocolTCP) {
			r.fail(lint.Unsupported, field, "use a Service for each protocol, or aws-nlb-ip", "the cloud controller manager refuses UDP (port %d) beside TCP", p.Port).unsupported()
		}
	}
	if key := r.k.extraGroups.Name(); hasKey(r.a, key) {
		r.fail(lint.InvalidAnnotation, key, "use "+r.k.securityGroups.Name(), "the cloud controller manager would fail the Service: a Network Load Balancer takes no extra security groups").unsupported().remove(key)
	}
}

func classicFails(r *serviceReview) {
	for field, p := range r.ports(corev1.ProtocolUDP) {
		r.fail(lint.Unsupported, field, "use TCP, or aws-nlb-ip", "a Classic Load Balancer cannot carry UDP (port %d)", p.Port).unsupported()
	}
	if key := r.k.attributes.Name(); hasKey(r.a, key) {
		r.fail(lint.InvalidAnnotation, key, "remove it, or use aws-nlb-ip", "the cloud controller manager refuses annotation %s on a Classic Load Balancer", key).unsupported().remove(key)
	}
	r.timeoutFits(r.k.check, 10, 5, 1)
}

func hasNodePorts(r *serviceReview) {
	const field = "spec.allocateLoadBalancerNodePorts"
	unpinned := slices.ContainsFunc(r.svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 })
	if allocate := r.svc.Spec.AllocateLoadBalancerNodePorts; r.toNodes && allocate != nil && !*allocate && unpinned {
		r.fail(lint.Unsupported, field, "allocate them", "the load balancer sends to node ports, and the Service will have none").fix(lint.Fix{Fields: map[string]any{field: true}})
	}
}

func noSCTP(r *serviceReview) {
	for field, p := range r.ports(corev1.ProtocolSCTP) {
		r.fail(lint.Unsupported, field, "use TCP or UDP", "no load balancer of AWS carries SCTP (port %d)", p.Port).unsupported()
	}
}

func twinsShareListener(r *serviceReview) {
	for field, p := range r.ports(corev1.ProtocolUDP) {
		switch tcp := portOf(r.svc, p.Port, corev1.ProtocolTCP); {
		case tcp == nil:
		case !r.k.tcpUDP.Or(r.a, false):
			r.fail(lint.MissingAnnotation, field, "turn that on", "TCP and UDP on port %d need one listener for both", p.Port).set(r.k.tcpUDP.Name(), "true")
		case tcp.TargetPort.IntVal != p.TargetPort.IntVal && tcp.TargetPort.IntVal != 0 && p.TargetPort.IntVal != 0:
			r.fail(lint.Unsupported, field, "give them the same", "TCP and UDP on port %d share one listener, but have different target ports", p.Port).unsupported().warnIf(r.toNodes)
		case r.k.tlsPorts.In(r.a) && r.k.endsTLS(r.a, *tcp):
			r.fail(lint.Unsupported, field, "end TLS at the backend, or use another number", "a listener for both TCP and UDP (port %d) cannot end TLS", p.Port).unsupported()
		}
	}
}

func udpIsChecked(r *serviceReview) {
	for field, p := range r.ports(corev1.ProtocolUDP) {
		if key := r.k.check.port; r.toNodes && !r.checksNodes() && portOf(r.svc, p.Port, corev1.ProtocolTCP) == nil && key.Or(r.a, trafficPort) == trafficPort {
			r.warn(lint.HealthCheckMismatch, field, "use traffic policy Local, or name a TCP port in "+key.Name(),
				"UDP port %d is checked over TCP on its own node port, which never answers", p.Port).unsupported().refused = r.legacy // Elsewhere the fitted check decides.
		}
	}
}

func addressesFit(r *serviceReview) {
	k, scheme := r.k, r.k.statedScheme(r.a)
	schemeKey, public, private := k.internal.Name(), "false", "true"
	if !r.legacy {
		schemeKey, public, private = k.scheme.Name(), internetFacing, internal
		r.oneForEachSubnet(k.ipv6s.Name(), k.subnets.Name())
	}
	r.oneForEachSubnet(k.eips.Name(), k.subnets.Name())
	r.oneForEachSubnet(k.privateIPs.Name(), k.subnets.Name())
	if k.eips.In(r.a) && scheme != internetFacing {
		r.fail(lint.InvalidAnnotation, k.eips.Name(), "make it public", "Elastic IPs need an internet-facing load balancer, and this one is internal").set(schemeKey, public)
	}
	if k.privateIPs.In(r.a) && scheme == internetFacing {
		r.fail(lint.InvalidAnnotation, k.privateIPs.Name(), "make it internal", "private addresses need an internal load balancer, and this one is public").set(schemeKey, private)
	}
}

func (r *review) oneForEachSubnet(key, subnetsKey string) {
	way := "list the subnets in " + subnetsKey + ", and one address for each, in the same order"
	switch addresses, subnets := len(items(r.a[key])), len(items(r.a[subnetsKey])); {
	case !hasKey(r.a, key):
	case subnets == 0:
		r.warn(lint.MissingAnnotation, key, way, "%s has %d addresses, and the controller fails unless it happens to discover as many subnets", key, addresses)
	case addresses != subnets:
		r.fail(lint.InvalidAnnotation, key, way, "%s has %d addresses for %d subnets; the counts must be equal", key, addresses, subnets).invalid()
	}
}

func isIPv6(cidr string) bool { return strings.Contains(cidr, ":") }

func noIPv6(r *serviceReview) {
	const way = "use aws-nlb-ip or aws-alb"
	if slices.Contains(r.svc.Spec.IPFamilies, corev1.IPv6Protocol) {
		r.warn(lint.Unsupported, "spec.ipFamilies", way, "the cloud controller manager makes no IPv6 load balancer").unsupported()
	} else if ranges, at := r.ranges(); slices.ContainsFunc(ranges, isIPv6) {
		r.warn(lint.Unsupported, at, "remove it, or "+way, "an IPv6 source range needs a dual-stack load balancer").unsupported()
	}
}

func (r *serviceReview) needsBothFamilies(at, what string) *fault {
	return r.fail(lint.MissingAnnotation, at, "remove it, or ask for both IP families", "%s needs a dual-stack load balancer", what).invalid().set(r.k.ipType.Name(), dualStack)
}

func familiesFit(r *serviceReview) {
	k, needsBoth := r.k, r.needsBothFamilies
	switch ranges, at := r.ranges(); {
	case k.ipType.Or(r.a, "") == dualStack:
		if r.has(corev1.ProtocolUDP) && k.natPrefix.Or(r.a, "") != "on" {
			r.fail(lint.MissingAnnotation, k.ipType.Name(), "ask for both IP families", "UDP on a dual-stack load balancer needs a source NAT prefix").invalid().set(k.natPrefix.Name(), "on")
		}
	case slices.Contains(r.svc.Spec.IPFamilies, corev1.IPv6Protocol):
		needsBoth("spec.ipFamilies", "a Service with IPv6")
	case k.ipv6s.In(r.a):
		needsBoth(k.ipv6s.Name(), "an IPv6 address")
	case slices.ContainsFunc(ranges, isIPv6):
		needsBoth(at, "an IPv6 source range").unsupported()
	}
}

func groupsReplaceRanges(r *serviceReview) {
	if ranges, at := r.ranges(); len(ranges) > 0 && at == rangesField {
		r.rangesBeside(r.k.securityGroups, lint.IgnoredField, at)
	} else if len(ranges) > 0 {
		r.rangesBeside(r.k.securityGroups, lint.IgnoredAnnotation, at)
	}
}

func (r *review) rangesBeside(groups annotation.Key[[]string], code lint.Code, at string) {
	if len(groups.Or(r.a, nil)) > 0 {
		r.warn(code, at, "put the ranges in those groups", "source ranges are ignored beside the security groups of %s", groups.Name()).unsupported().beside = groups.Name()
	}
}

const withoutGroup = "the source ranges do not hold without a security group on the load balancer: "

func rangesHoldWithoutGroup(r *serviceReview) {
	ranges, at := r.ranges()
	switch k := r.k; {
	case len(ranges) == 0 || !k.noSecurityGroup.Or(r.a, false):
	case !k.manageRules.Or(r.a, true):
		r.fail(lint.Unsupported, at, "remove annotation "+k.manageRules.Name(), withoutGroup+"the controller would write no rule").unsupported()
	case k.ipType.Or(r.a, "") == dualStack:
		r.fail(lint.Unsupported, at, "remove annotation "+k.noSecurityGroup.Name(), withoutGroup+"clients of the other IP family would pass").unsupported()
	default:
		rangesSeeClients(r)
	}
}

// rangesSeeClients holds where ranges are rules on the targets' groups, which must
// then see the client's address.
func rangesSeeClients(r *serviceReview) {
	ranges, at := r.ranges()
	for _, p := range r.ports(corev1.ProtocolTCP) {
		if len(ranges) > 0 && !r.k.preservesClient(r.a, p.Port, r.toNodes) {
			r.fail(lint.Unsupported, at, "set "+preserveAttribute+"=true in "+r.k.attributes.Name(), withoutGroup+"port %d would admit everyone", p.Port).unsupported()
			return
		}
	}
}

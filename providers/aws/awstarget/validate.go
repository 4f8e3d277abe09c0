package awstarget

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

func (t target) Validate(in expose.Input) (expose.Needs, error) {
	checks := []func(expose.Input) error{t.validateSubnets, t.validateProtocols, t.validateFamilies, t.validateTLS, t.validateStaticIP}
	if t.mode == alb {
		checks = append(checks, t.validateIngress)
	} else {
		checks = append(checks, t.validateAnnotations, t.validateLive, t.validateProxy, t.validateSourceRanges, t.validateInstances, t.validateLegacy)
	}
	for _, check := range checks {
		if err := check(in); err != nil {
			return expose.Needs{}, err
		}
	}
	return expose.Needs{Addresses: t.addressRequests(in.Spec), Certificates: len(tlsPorts(in.Spec)) > 0}, nil
}

func (t target) unsupported(what, wayOut string) error {
	return fmt.Errorf("%s is %w on %s; %s", what, expose.ErrUnsupported, t.mode, wayOut)
}

func (t target) invalid(what string, cause error) error {
	return fmt.Errorf("%s is %w on %s: %w", what, expose.ErrInvalid, t.mode, cause)
}

// addressRequests asks for one Elastic IP for each subnet. The first has the
// reserved name itself, so that it stays when a subnet is added.
func (t target) addressRequests(spec expose.Spec) (requests []expose.AddressRequest) {
	if spec.StaticIP == nil || spec.Scope == expose.Internal {
		return nil
	}
	for i := range t.config.PublicSubnets {
		name := spec.StaticIP.Reserve
		if i > 0 && name != "" {
			name = fmt.Sprintf("%s.%d", name, i+1)
		}
		requests = append(requests, expose.AddressRequest{Name: name, Family: corev1.IPv4Protocol})
	}
	return requests
}

func (t target) validateSubnets(in expose.Input) error {
	subnets, field := t.subnets(in.Spec.Scope)
	for i, subnet := range subnets {
		if parsed, _ := namesSyntax().Parse(subnet); len(parsed) != 1 || slices.Contains(subnets[:i], subnet) {
			return t.invalid("Config."+field, fmt.Errorf("item %q is blank, repeated or holds a comma; give each subnet once, as an item of its own", subnet))
		}
	}
	if t.mode == alb && len(subnets) == 1 {
		return t.unsupported("a single subnet", "give Config."+field+" one in each of two zones or more, or none")
	}
	return nil
}

func (t target) validateProtocols(in expose.Input) error {
	ports := in.Spec.Ports
	for _, p := range ports {
		what := fmt.Sprintf("%s port %d", p.Protocol, p.Port)
		twin, hasTwin := tcpTwin(ports, p)
		switch {
		case p.Protocol == corev1.ProtocolSCTP:
			return t.unsupported(what, "no load balancer of AWS carries SCTP, so use TCP or UDP")
		case p.Protocol != corev1.ProtocolUDP:
		case t.mode == alb || t.mode == classic:
			return t.unsupported(what, "use aws-nlb-ip")
		case t.mode == legacyNLB && slices.ContainsFunc(ports, isTCP):
			return t.unsupported(what+" beside a TCP port", "use a Service for each protocol, or aws-nlb-ip")
		case t.mode == legacyNLB && t.delegated(in.Spec.TrafficPolicy) == "":
			return t.unsupported(what+" with traffic policy Cluster", "it would be checked over TCP and never pass, so use policy Local")
		case hasTwin && twin.TargetPort != p.TargetPort && (twin.TargetPort.IntVal != 0 && p.TargetPort.IntVal != 0):
			return t.unsupported(what+" with another target port than its TCP twin", "they share one listener, so give them the same")
		case hasTwin && endsTLS(twin):
			return t.unsupported(what+" beside TLS on the same number", "end TLS at the backend, or use another number")
		}
	}
	return nil
}

func isTCP(p expose.Port) bool { return p.Protocol == corev1.ProtocolTCP }
func isUDP(p expose.Port) bool { return p.Protocol == corev1.ProtocolUDP }

// tcpTwin returns the TCP port that has the number of the UDP port p.
func tcpTwin(ports []expose.Port, p expose.Port) (expose.Port, bool) {
	for _, twin := range ports {
		if isUDP(p) && isTCP(twin) && twin.Port == p.Port {
			return twin, true
		}
	}
	return expose.Port{}, false
}

// wantsIPv6 reports whether the load balancer must be dual-stack: on request, or
// because the cluster gave the Service an IPv6 address by default.
func wantsIPv6(in expose.Input) bool {
	families := in.Spec.IPFamilies
	if len(families) == 0 && in.Live != nil && len(in.Live.Spec.IPFamilies) > 0 {
		families = in.Live.Spec.IPFamilies[:1]
	}
	return slices.Contains(families, corev1.IPv6Protocol)
}

func (t target) validateFamilies(in expose.Input) error {
	if t.mode.legacy() && wantsIPv6(in) {
		return t.unsupported("IPv6", "use aws-nlb-ip or aws-alb")
	}
	for _, r := range in.Spec.SourceRanges {
		if r.Addr().Is6() && !wantsIPv6(in) {
			return t.unsupported(fmt.Sprintf("source range %s on a load balancer without IPv6", r), "remove it, or ask for both IP families")
		}
	}
	return nil
}

func endsTLS(p expose.Port) bool { return p.TLS != nil && p.TLS.At == expose.AtLoadBalancer }

// tlsPorts returns the ports whose TLS ends at the load balancer.
func tlsPorts(spec expose.Spec) []expose.Port {
	return slices.DeleteFunc(slices.Clone(spec.Ports), func(p expose.Port) bool { return !endsTLS(p) })
}

func (t target) validateTLS(in expose.Input) error {
	ports := tlsPorts(in.Spec)
	for _, p := range ports {
		what, first := fmt.Sprintf("on port %d", p.Port), ports[0].TLS
		switch {
		case p.TLS.Managed:
			return t.unsupported("a managed certificate "+what, "request one in ACM and give its ARN as the certificate, or name a Secret")
		case p.TLS.Secret != first.Secret || p.TLS.Certificate != first.Certificate:
			return t.unsupported("a second certificate "+what, "all TLS ports share theirs, so use one that covers every name, or another exposure")
		case p.TLS.Certificate != "":
			if _, err := certificateSyntax().Parse(p.TLS.Certificate); err != nil {
				return t.invalid(fmt.Sprintf("certificate %q", p.TLS.Certificate), err)
			}
		}
	}
	return nil
}

func (t target) validateStaticIP(in expose.Input) error {
	spec, static := in.Spec, in.Spec.StaticIP
	if spec.DNS != nil && spec.DNS.Label != nil && *spec.DNS.Label != "" {
		return t.unsupported("a DNS label", "AWS names its load balancers itself, so use DNS names")
	}
	if static == nil {
		return nil
	}
	subnets, field := t.subnets(spec.Scope)
	given := len(static.IDs) + len(static.Addresses)
	switch {
	case t.mode == alb || t.mode == classic:
		return t.unsupported("a static IP", "use aws-nlb-ip, or a DNS name, which follows the load balancer")
	case spec.Scope == expose.Internal && len(static.Addresses) == 0:
		return t.unsupported("an Elastic IP on an internal load balancer", "give a free address of each subnet in StaticIP.Addresses")
	case len(subnets) == 0:
		return t.unsupported("a static IP with discovered subnets", "the controller needs one address for each, so name them in Config."+field)
	case given != 0 && given != len(subnets):
		return t.invalid("the static IP", fmt.Errorf("it has %d addresses and Config.%s has %d subnets; give one for each", given, field, len(subnets)))
	}
	for _, addr := range static.Addresses {
		if !addr.Is4() {
			return t.unsupported("static address "+addr.String(), "only IPv4 addresses can be fixed; a name with DNS.Alias follows the IPv6 ones")
		}
	}
	return nil
}

func (t target) validateAnnotations(in expose.Input) error {
	k, given := t.mode.keys(), in.Spec.Annotations
	if err := k.table.Validate("Service", given); err != nil {
		return t.invalid("an annotation", err)
	}
	switch {
	case t.mode == classic && k.lbType.In(given):
		return t.unsupported("annotation "+k.lbType.Name(), "choose the kind of load balancer by the target")
	case t.mode == classic && k.attributes.In(given):
		return t.unsupported("annotation "+k.attributes.Name(), "remove it, or use aws-nlb-ip")
	case t.mode != legacyNLB && len(in.Spec.SourceRanges) > 0 && len(k.securityGroups.Or(standing(in), nil)) > 0:
		return t.unsupported("a source range beside annotation "+k.securityGroups.Name(), "the controller would ignore it, so put it in those groups")
	}
	return nil
}

// validateLive refuses a Service that is, for life, another controller's.
func (t target) validateLive(in expose.Input) error {
	live := in.Live
	if live == nil || !in.Spec.Adopt && live.Spec.LoadBalancerClass == nil {
		return nil
	}
	served := t.servedAs(live)
	if served == t.mode || served.sibling(t.mode) || served == unserved && !t.mode.legacy() {
		return nil
	}
	wayOut := "expose its pods with a new Service, through From"
	if served != foreign && served != unserved {
		wayOut = "it is served as " + string(served) + ", so use that target, or " + wayOut
	} else if class := live.Spec.LoadBalancerClass; class != nil {
		wayOut = fmt.Sprintf("its class is %q, so %s", *class, wayOut)
	}
	return t.unsupported(fmt.Sprintf("Service %s/%s", live.Namespace, live.Name), wayOut)
}

func (t target) validateProxy(in expose.Input) error {
	spec, k := in.Spec, t.mode.keys()
	if spec.ProxyProtocol && t.mode != classic && t.delegated(spec.TrafficPolicy) != "" {
		return t.unsupported("the PROXY protocol with checks of kube-proxy",
			"the header would go to kube-proxy too and fail every node, so use aws-nlb-ip, or traffic policy Cluster without the shared probe")
	}
	effective := standing(in)
	t.renderProxy(effective, in)
	for _, p := range spec.Ports {
		if k.sendsProxy(effective, p.Port) != spec.ProxyProtocol {
			return t.invalid(fmt.Sprintf("ProxyProtocol %t", spec.ProxyProtocol), fmt.Errorf(
				"an annotation of the Spec or the Service says otherwise for port %d; make them agree, with %s=%t in %s",
				p.Port, proxyAttribute, spec.ProxyProtocol, k.attributes.Name()))
		}
	}
	return nil
}

func (t target) validateIngress(in expose.Input) error {
	spec := in.Spec
	if err := albKeys.table.Validate("Ingress", spec.Annotations); err != nil {
		return t.invalid("an annotation", err)
	}
	switch {
	case spec.Adopt:
		return t.unsupported("adopting a Service", "its load balancer belongs to an Ingress, so use From")
	case spec.TrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		return t.unsupported("traffic policy Local", "requests go straight to pods, so leave it out; the client's address is in X-Forwarded-For")
	case albKeys.backendVersion.Or(spec.Annotations, "") == "GRPC":
		return t.unsupported("a target group of version GRPC", "it takes only gRPC status codes for its check, so use HTTP2, or aws-nlb-ip")
	case spec.ProxyProtocol:
		return t.unsupported("the PROXY protocol", "read X-Forwarded-For, or use aws-nlb-ip")
	case len(spec.SourceRanges) > 0 && len(albKeys.securityGroups.Or(spec.Annotations, nil)) > 0:
		return t.unsupported("a source range beside annotation "+albKeys.securityGroups.Name(), "the controller would ignore it, so put it in those groups")
	}
	for _, p := range spec.Ports {
		switch {
		case p.TLS != nil && !endsTLS(p):
			return t.unsupported(fmt.Sprintf("passing TLS through on port %d", p.Port), "end it at the load balancer, or use aws-nlb-ip")
		case p.TargetPort != spec.Ports[0].TargetPort:
			return t.unsupported(fmt.Sprintf("a second target port (%s, on port %d)", p.TargetPort.String(), p.Port),
				"every listener leads to one backend, so give all ports the same, or use aws-nlb-ip")
		}
	}
	return nil
}

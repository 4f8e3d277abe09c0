package awstarget

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/annotation"
)

// Lint judges each object by the controller that will take it, which need not be
// the target's own: a cluster with Application Load Balancers has others too.
func (t target) Lint(obj *lint.Object) lint.Report {
	switch {
	case obj.Ingress != nil:
		return t.lintIngress(obj)
	case obj.Service == nil:
		return lint.Report{}
	}
	report := t.lintService(obj)
	report.Findings = append(report.Findings, albKeys.table.Lint(obj)...)
	return report
}

// review collects the findings on one object.
type review struct {
	obj *lint.Object
	a   map[string]string
	lint.Report
}

func (r *review) fail(code lint.Code, key string, fix lint.Fix, format string, args ...any) {
	r.Findings = append(r.Findings, r.at(key).Error(code, fmt.Sprintf(format, args...), fix))
}

func (r *review) warn(code lint.Code, key string, fix lint.Fix, format string, args ...any) {
	r.Findings = append(r.Findings, r.at(key).Warning(code, fmt.Sprintf(format, args...), fix))
}

// at takes the path of a field, or the key of an annotation.
func (r *review) at(key string) lint.Place {
	if strings.HasPrefix(key, "spec.") {
		return r.obj.Field(key)
	}
	return r.obj.Annotation(key)
}

func set(key, value string) lint.Fix { return lint.Fix{Annotations: map[string]string{key: value}} }
func remove(keys ...string) lint.Fix { return lint.Fix{Remove: keys} }
func advise(advice string) lint.Fix  { return lint.Fix{Advice: advice} }

// serviceReview reviews a Service under the mode that serves it.
type serviceReview struct {
	review
	target
	k   *serviceKeys
	svc *corev1.Service
}

func (t target) lintService(obj *lint.Object) lint.Report {
	r := &serviceReview{review: review{obj: obj, a: obj.Annotations}, target: t, svc: obj.Service}
	if !r.selectController() {
		return r.Report
	}
	r.k = r.mode.keys()
	r.lintKeys()
	r.lintFields()
	r.lintProtocols()
	r.lintAddresses()
	r.lintFamilies()
	r.lintTLS()
	r.lintProxy()
	r.lintCheck()
	r.describeListeners()
	return r.Report
}

// selectController sets the mode to the one that will serve the Service, and
// reports whether there is one.
func (r *serviceReview) selectController() bool {
	k, wanted, served := controllerKeys, r.mode, r.servedAs(r.svc)
	if class := r.svc.Spec.LoadBalancerClass; class != nil && *class == autoModeClass && served == foreign {
		return false
	}
	switch lbType := k.lbType.Name(); {
	case r.svc.Spec.Type != corev1.ServiceTypeLoadBalancer:
		if served.sibling(nlbIP) && k.lbType.In(r.a) && (served == nlbIP || r.svc.Spec.Type == corev1.ServiceTypeNodePort) {
			r.warn(lint.WrongClass, lbType, remove(lbType, k.targetType.Name()),
				"the Service is not of type LoadBalancer, but these annotations still make the AWS Load Balancer Controller keep a load balancer for it")
		}
		return false
	case served == foreign:
		if slices.ContainsFunc(k.table.Names(), func(key string) bool { _, ok := r.a[key]; return ok && strings.HasPrefix(key, servicePrefix) }) {
			r.warn(lint.WrongClass, "spec.loadBalancerClass", advise("Use the class "+nlbClass+", or set Config.Class. A class cannot change on a live Service."),
				"the Service has annotations of AWS, but no controller of AWS serves its class %q", *r.svc.Spec.LoadBalancerClass)
		}
		return false
	case served == unserved:
		r.fail(lint.WrongClass, lbType, set(k.targetType.Name(), wanted.targetType()),
			`type "external" turns the cloud controller manager away, and without a target type or a class the AWS Load Balancer Controller does not take the Service either`)
		served = nlbInstance
	case served == classic && !wanted.legacy():
		served = nlbInstance // The controller's webhook gives a new Service its class.
		if k.targetType.Or(r.a, "") == "ip" {
			served = nlbIP
		}
	case served != wanted && (served.legacy() || wanted.legacy()) && wanted != alb:
		r.warn(lint.WrongClass, lbType, r.selectingFix(), "the Service will be served as %s, not as %s", served, wanted)
	}
	r.mode = served
	return true
}

func (t target) selectingFix() lint.Fix {
	const advice = "On a live Service this cannot change: make a new one."
	k := controllerKeys
	switch t.mode {
	case classic:
		return lint.Fix{Advice: advice + " Give it no class.", Remove: []string{k.lbType.Name()}}
	case legacyNLB:
		return lint.Fix{Advice: advice + " Give it no class.", Annotations: map[string]string{k.lbType.Name(): "nlb"}}
	}
	a := map[string]string{k.lbType.Name(): "external", k.targetType.Name(): t.mode.targetType()}
	return lint.Fix{Advice: advice, Annotations: a}
}

// lintKeys checks each annotation by itself, and the scheme.
func (r *serviceReview) lintKeys() {
	k := r.k
	r.Findings = append(r.Findings, k.table.Lint(r.obj)...)
	switch scheme := k.statedScheme(r.a); {
	case r.mode.legacy() && k.scheme.Or(r.a, "") == internal && scheme != internal:
		r.fail(lint.MissingAnnotation, k.scheme.Name(), set(k.internal.Name(), "true"),
			"the load balancer will be public: the cloud controller manager does not read the scheme")
	case scheme == "" && !k.scheme.In(r.a) && !k.internal.In(r.a):
		r.warn(lint.MissingAnnotation, k.scheme.Name(), schemeFix(k.scheme),
			"no scheme is given: the AWS Load Balancer Controller makes the load balancer internal, where the cloud controller manager would make it public")
	}
	if extra := legacyNLBKeys.extraGroups.Name(); r.mode == legacyNLB && hasKey(r.a, extra) {
		r.fail(lint.InvalidAnnotation, extra, remove(extra), "the cloud controller manager refuses extra security groups on a Network Load Balancer")
	}
	if r.mode == classic && k.attributes.In(r.a) {
		r.fail(lint.InvalidAnnotation, k.attributes.Name(), remove(k.attributes.Name()), "the cloud controller manager refuses target group attributes on a Classic Load Balancer")
	}
}

func hasKey(a map[string]string, key string) bool {
	_, ok := a[key]
	return ok
}

func schemeFix(key annotation.Key[string]) lint.Fix {
	fix := set(key.Name(), internal)
	fix.Advice = "For a public load balancer, write " + internetFacing + "."
	return fix
}

func (r *serviceReview) lintFields() {
	spec := r.svc.Spec
	useEIPs := advise("Remove spec.loadBalancerIP. A Network Load Balancer takes Elastic IPs in " + r.k.eips.Name() + ".")
	switch {
	case spec.LoadBalancerIP == "":
	case r.mode.legacy():
		r.fail(lint.Unsupported, "spec.loadBalancerIP", useEIPs, "the cloud controller manager refuses a Service with loadBalancerIP")
	default:
		r.warn(lint.IgnoredField, "spec.loadBalancerIP", useEIPs, "the AWS Load Balancer Controller does not read loadBalancerIP")
	}
	if r.mode.legacy() && spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		r.fail(lint.Unsupported, "spec.sessionAffinity", lint.Fix{Fields: map[string]any{"spec.sessionAffinity": "None"}},
			"the cloud controller manager refuses session affinity")
	}
	unpinned := slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 })
	if allocate := spec.AllocateLoadBalancerNodePorts; r.mode.toNodes() && allocate != nil && !*allocate && unpinned {
		r.fail(lint.Unsupported, "spec.allocateLoadBalancerNodePorts", lint.Fix{Fields: map[string]any{"spec.allocateLoadBalancerNodePorts": true}},
			"the load balancer sends to node ports, and the Service will have none")
	}
	if r.mode != legacyNLB && len(spec.LoadBalancerSourceRanges) > 0 && len(r.k.securityGroups.Or(r.a, nil)) > 0 {
		r.warn(lint.IgnoredField, "spec.loadBalancerSourceRanges", advise("Put the ranges in those security groups."),
			"source ranges are ignored beside %s", r.k.securityGroups.Name())
	}
}

func (r *serviceReview) lintProtocols() {
	ports := r.svc.Spec.Ports
	for i, p := range ports {
		field := fmt.Sprintf("spec.ports[%d].protocol", i)
		twin := slices.ContainsFunc(ports, func(o corev1.ServicePort) bool { return o.Protocol == corev1.ProtocolTCP && o.Port == p.Port })
		switch {
		case p.Protocol == corev1.ProtocolTCP:
		case p.Protocol != corev1.ProtocolUDP || r.mode == classic:
			r.fail(lint.Unsupported, field, advise("Use TCP, or UDP on a Network Load Balancer."), "the load balancer cannot carry %s (port %d)", p.Protocol, p.Port)
		case r.mode == legacyNLB && r.hasPort(corev1.ProtocolTCP):
			r.fail(lint.Unsupported, field, advise("Use a Service for each protocol, or the AWS Load Balancer Controller."),
				"the cloud controller manager refuses UDP (port %d) beside TCP", p.Port)
		case twin && !r.k.tcpUDP.Or(r.a, false):
			r.fail(lint.MissingAnnotation, field, set(r.k.tcpUDP.Name(), "true"), "TCP and UDP on port %d need one listener for both", p.Port)
		case !twin && r.mode.toNodes() && !r.checksNodes() && r.k.check.port.Or(r.a, trafficPort) == trafficPort:
			r.warn(lint.HealthCheckMismatch, field, advise("Use externalTrafficPolicy Local, or name a TCP port in "+r.k.check.port.Name()+"."),
				"UDP port %d is checked over TCP on its own node port, which never answers", p.Port)
		}
	}
}

func (r *serviceReview) hasPort(protocol corev1.Protocol) bool {
	return slices.ContainsFunc(r.svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Protocol == protocol })
}

func (r *serviceReview) lintAddresses() {
	if r.mode == classic {
		return
	}
	k, scheme := r.k, r.k.statedScheme(r.a)
	schemeKey, public, private := k.scheme.Name(), internetFacing, internal
	if r.mode.legacy() {
		schemeKey, public, private = k.internal.Name(), "false", "true"
	} else {
		r.countAgainstSubnets(k.ipv6s.Name(), k.subnets.Name())
	}
	r.countAgainstSubnets(k.eips.Name(), k.subnets.Name())
	r.countAgainstSubnets(k.privateIPs.Name(), k.subnets.Name())
	if k.eips.In(r.a) && scheme != internetFacing {
		r.fail(lint.InvalidAnnotation, k.eips.Name(), set(schemeKey, public), "Elastic IPs need an internet-facing load balancer, and this one is internal")
	}
	if k.privateIPs.In(r.a) && scheme == internetFacing {
		r.fail(lint.InvalidAnnotation, k.privateIPs.Name(), set(schemeKey, private), "private addresses need an internal load balancer, and this one is public")
	}
}

// countAgainstSubnets checks that a list of addresses has one for each subnet.
func (r *review) countAgainstSubnets(key, subnetsKey string) {
	addresses, subnets := len(items(r.a[key])), len(items(r.a[subnetsKey]))
	fix := advise("List the subnets in " + subnetsKey + ", and one address for each, in the same order.")
	switch {
	case !hasKey(r.a, key):
	case subnets == 0:
		r.warn(lint.MissingAnnotation, key, fix, "%s has %d addresses, and the controller fails unless it happens to discover as many subnets", key, addresses)
	case addresses != subnets:
		r.fail(lint.InvalidAnnotation, key, fix, "%s has %d addresses for %d subnets; the counts must be equal", key, addresses, subnets)
	}
}

func (r *serviceReview) lintFamilies() {
	k := r.k
	dual := !r.mode.legacy() && k.ipType.Or(r.a, "") == dualStack
	fix := set(k.ipType.Name(), dualStack)
	ipv6 := slices.Contains(r.svc.Spec.IPFamilies, corev1.IPv6Protocol)
	switch {
	case r.mode.legacy():
		if ipv6 {
			r.warn(lint.Unsupported, "spec.ipFamilies", advise("Use the AWS Load Balancer Controller."), "the cloud controller manager makes no IPv6 load balancer")
		}
	case !dual && ipv6:
		r.fail(lint.MissingAnnotation, "spec.ipFamilies", fix, "a Service with IPv6 needs a dual-stack load balancer")
	case !dual && k.ipv6s.In(r.a):
		r.fail(lint.MissingAnnotation, k.ipv6s.Name(), fix, "IPv6 addresses need a dual-stack load balancer")
	case !dual && slices.ContainsFunc(r.svc.Spec.LoadBalancerSourceRanges, func(s string) bool { return strings.Contains(s, ":") }):
		r.fail(lint.MissingAnnotation, "spec.loadBalancerSourceRanges", fix, "an IPv6 source range needs a dual-stack load balancer")
	case dual && r.hasPort(corev1.ProtocolUDP) && k.natPrefix.Or(r.a, "") != "on":
		r.fail(lint.MissingAnnotation, k.ipType.Name(), set(k.natPrefix.Name(), "on"), "UDP on a dual-stack load balancer needs a source NAT prefix")
	}
}

func (r *serviceReview) lintTLS() {
	k, ports := r.k, r.svc.Spec.Ports
	if r.a[k.certificates.Name()] == "" {
		if len(items(r.a[k.tlsPorts.Name()])) > 0 {
			r.warn(lint.IgnoredAnnotation, k.tlsPorts.Name(), advise("Give the certificate's ARN in "+k.certificates.Name()+"."),
				"TLS ports are listed, but without a certificate they stay plain")
		}
		return
	}
	listed, valid := k.tlsPorts.Get(r.a)
	for _, ref := range listed {
		if (ref != "*" || len(listed) > 1) && !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return names(p, ref) }) {
			report := r.fail
			if r.mode.legacy() {
				report = r.warn // It skips what it does not know.
			}
			report(lint.PortNotFound, k.tlsPorts.Name(), advise("List the Service's own ports, by number or name."), "TLS port %q is not a port of the Service", ref)
		}
	}
	if k.tlsPorts.In(r.a) && (!valid || len(listed) > 0) {
		return
	}
	var others []string
	plain := false
	for _, p := range ports {
		if p.Port == 80 {
			plain = p.Protocol == corev1.ProtocolTCP
		} else if p.Protocol == corev1.ProtocolTCP {
			others = append(others, strconv.Itoa(int(p.Port)))
		}
	}
	if plain {
		fix := advise("Add a port 443, and list it in " + k.tlsPorts.Name() + ".")
		if len(others) > 0 {
			fix = set(k.tlsPorts.Name(), strings.Join(others, ","))
		}
		r.warn(lint.MissingAnnotation, k.certificates.Name(), fix, "a certificate without a list of ports turns every port to TLS, port 80 too")
	}
}

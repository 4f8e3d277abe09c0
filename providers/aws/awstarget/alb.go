package awstarget

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/refusal"
	"github.com/lbkit/lbkit/internal/route"
)

// alb is an Application Load Balancer, made from an Ingress.
type alb struct{ base }

func newALB(c Config) alb {
	b := newBase("aws-alb", c)
	b.front, b.class, b.maxRSABits = expose.KindIngress, cmp.Or(c.Class, albClass), 0
	// Its gRPC check passes on the call's status and never reads the answer,
	// so it would take NOT_SERVING for healthy.
	b.checks.Protocols = []healthprobe.Protocol{healthprobe.HTTP, healthprobe.HTTPS}
	b.checks.StatusCodes.Max, b.checks.TimeoutRule, b.checks.UDP = 499, healthprobe.TimeoutBelowInterval, healthprobe.UDPUnsupported
	return alb{b}
}

func (t alb) Validate(in expose.Input) (expose.Needs, error) {
	spec, r := in.Spec, &ingressReview{review: review{a: t.annotations(in)}}
	maps.Copy(r.a, spec.Annotations)
	r.balancerFits()
	group, joins := albKeys.group.Or(spec.Annotations, ""), in.Live == nil // Review judges a live one whose Ingress is yet to be read.
	if in.Front != nil {
		joins = albKeys.group.Or(in.Front.GetAnnotations(), "") != group
	}
	if group != "" && joins {
		return expose.Needs{}, t.refuseGroup(group, "remove annotation "+albKeys.group.Name())
	}
	return t.needs(spec, cmp.Or(t.refuseStaticIP(spec), t.validateSpec(spec, albKeys.table), t.validateShape(spec), t.First(r.refusals(spec))))
}

// validateShape refuses a Spec that no Ingress can express.
func (t alb) validateShape(spec expose.Spec) error {
	switch {
	case spec.Adopt:
		return t.Unsupported("adopting a Service; its load balancer belongs to an Ingress, so use From")
	case spec.TrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		return t.Unsupported("traffic policy Local; requests go straight to pods, so leave it out, and read the client's address from X-Forwarded-For")
	case albKeys.backendVersion.Or(spec.Annotations, "") == "GRPC":
		return t.Unsupported("a target group of version GRPC; it takes only gRPC status codes for its check, so use HTTP2, or aws-nlb-ip")
	case spec.ProxyProtocol:
		return t.Unsupported("the PROXY protocol; read X-Forwarded-For, or use aws-nlb-ip")
	}
	for _, p := range spec.Ports {
		switch {
		case p.Protocol != corev1.ProtocolTCP:
			return t.Unsupported("%s port %d; use TCP, or UDP on aws-nlb-ip", p.Protocol, p.Port)
		case p.TLS != nil && !endsTLS(p):
			return t.Unsupported("passing TLS through on port %d; end it at the load balancer, or use aws-nlb-ip", p.Port)
		case p.TargetPort != spec.Ports[0].TargetPort:
			return t.Unsupported("a second target port (%s, on port %d); every listener leads to one backend, so give all ports the same, or use aws-nlb-ip", p.TargetPort.String(), p.Port)
		}
	}
	return nil
}

func (t alb) annotations(in expose.Input) map[string]string {
	k, spec, a := albKeys, in.Spec, map[string]string{}
	k.scheme.Set(a, schemeOf(spec.Scope))
	k.targetType.Set(a, "ip")
	var all listeners
	for _, p := range spec.Ports {
		protocol := "HTTP"
		if endsTLS(p) {
			protocol = "HTTPS"
		}
		all = append(all, map[string]int32{protocol: p.Port})
	}
	k.listeners.Set(a, all)
	if subnets, _ := t.subnets(spec.Scope); len(subnets) > 0 {
		k.subnets.Set(a, subnets)
	}
	if len(spec.SourceRanges) > 0 {
		k.sourceRanges.Set(a, spec.SourceRanges)
	}
	if wantsIPv6(in) {
		k.ipType.Set(a, dualStack)
	} else if len(spec.IPFamilies) > 0 || !k.ipType.In(spec.Annotations) {
		k.ipType.Set(a, "ipv4")
	}
	if all.has("HTTPS", 0) && !k.tlsPolicy.In(spec.Annotations) {
		k.tlsPolicy.Set(a, t.tlsPolicy)
	}
	return a
}

// backendPort returns the index of the port to which every listener leads. All have
// the same target, but the target group is named after this one, and replaced with it.
func backendPort(in expose.Input) int {
	live, _ := in.Front.(*networkingv1.Ingress)
	if live == nil {
		return 0
	}
	backends := route.Backends(live)
	return max(0, slices.IndexFunc(in.Spec.Ports, func(p expose.Port) bool { return len(backends) > 0 && p.Port == backends[0].Port.Number }))
}

// Render sends every request of every listener to one port.
func (t alb) Render(in expose.Input) (expose.Objects, error) {
	k, spec, a := albKeys, in.Spec, t.annotations(in)
	if len(spec.Ports) == 0 {
		return expose.Objects{}, refusal.Invalid("a Spec without ports on %s; give one", t.Place)
	}
	var check healthprobe.Result
	if len(in.Checks) > 0 {
		check = in.Checks[0]
	}
	if !k.backendProtocol.In(spec.Annotations) {
		k.backendProtocol.Set(a, "HTTP")
		if protocol, _ := route.ProtocolOf(check, spec.Ports[0].AppProtocol); protocol.TLS {
			k.backendProtocol.Set(a, "HTTPS")
		}
	}
	err := t.renderPrepared(a, in, k.certificates, k.check)
	ingress := route.Ingress{Name: spec.Name, Class: t.class, Annotations: a, Backend: route.Backend{Service: spec.Name, Port: spec.Ports[backendPort(in)].Port}}
	return expose.Objects{SingleStack: true, Others: []*unstructured.Unstructured{ingress.Object()}}, err
}

func (alb) Impact(e expose.Edit) expose.Impact {
	switch k, key := albKeys, e.Annotation; {
	case e.Kind == "Ingress" && e.Field == "spec.ingressClassName":
		return max(e.Impact, expose.ChangesAddress)
	case e.Kind == "Ingress" && e.Field == "spec.defaultBackend":
		return max(e.Impact, expose.Disruptive)
	case key == k.ipType.Name() && cmp.Or(e.From, "ipv4") == "ipv4" && e.To != "dualstack-without-public-ipv4",
		key == k.subnets.Name() && widens(e),
		key == k.sourceRanges.Name() && (widens(e) || e.To == ""),
		key == k.listeners.Name() && keepsListeners(e.From, e.To):
		return expose.InPlace
	}
	return albKeys.table.Impact(e)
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

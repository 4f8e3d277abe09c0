package awstarget

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/route"
)

func (t target) Render(in expose.Input) (expose.Objects, error) {
	certificate, err := certificateOf(in)
	if err != nil {
		return expose.Objects{}, err
	}
	if t.mode == alb {
		return t.renderIngress(in, certificate)
	}
	a := map[string]string{}
	if err := t.renderAddresses(a, in); err != nil {
		return expose.Objects{}, err
	}
	t.renderController(a, in)
	t.renderScheme(a, in)
	t.renderProxy(a, in)
	t.renderTLS(a, in.Spec, certificate)
	t.renderCheck(a, t.mode.keys().check, in.Checks)
	objects := expose.Objects{Annotations: a, LoadBalancerClass: t.class()}
	if !t.mode.legacy() {
		objects.SingleStack = t.renderFamilies(a, in)
	}
	return objects, nil
}

// renderController selects the controller by annotation as well as by class, so
// that the annotations alone serve a Service that a chart makes.
func (t target) renderController(a map[string]string, in expose.Input) {
	k := t.mode.keys()
	lbType := "external"
	switch t.mode {
	case classic:
		return
	case legacyNLB:
		lbType = "nlb"
	default:
		k.targetType.Set(a, t.mode.targetType())
	}
	// An adopted Service has its controller already, and the key is fixed for life.
	if !in.Spec.Adopt {
		k.lbType.Set(a, lbType)
	}
}

func schemeOf(scope expose.Scope) string {
	if scope == expose.Internal {
		return internal
	}
	return internetFacing
}

func (t target) renderScheme(a map[string]string, in expose.Input) {
	k, theirs, scheme := t.mode.keys(), standing(in), schemeOf(in.Spec.Scope)
	spelled := strconv.FormatBool(scheme == internal)
	agrees := k.internal.In(theirs) && k.statedScheme(theirs) == scheme
	switch {
	case t.mode.legacy() && (!agrees || theirs[k.internal.Name()] == spelled):
		k.internal.Set(a, spelled)
	case !t.mode.legacy() && (!agrees || k.scheme.In(theirs) || !in.Spec.Adopt):
		k.scheme.Set(a, scheme)
	}
	// Otherwise the Service says the same in other words, and keeps them.
}

func (t target) renderAddresses(a map[string]string, in expose.Input) error {
	k, spec := t.mode.keys(), in.Spec
	subnets, _ := t.subnets(spec.Scope)
	// An adopted load balancer stays where it is, unless it needs addresses.
	if len(subnets) > 0 && (!spec.Adopt || spec.StaticIP != nil) {
		k.subnets.Set(a, subnets)
	}
	switch {
	case spec.StaticIP == nil:
	case spec.Scope == expose.Internal:
		k.privateIPs.Set(a, spec.StaticIP.Addresses)
	case len(in.Prepared.Addresses) != len(subnets):
		return t.invalid("the prepared data", fmt.Errorf("it has %d addresses for %d subnets; call Prepare with the same Config", len(in.Prepared.Addresses), len(subnets)))
	default:
		var ids []string
		for _, address := range in.Prepared.Addresses {
			ids = append(ids, address.ID)
		}
		k.eips.Set(a, ids)
	}
	return nil
}

// renderFamilies reports whether the Service can keep the cluster's own family.
// A dual-stack load balancer translates for TCP, but UDP needs IPv6 targets.
func (t target) renderFamilies(a map[string]string, in expose.Input) (singleStack bool) {
	k, ports := t.mode.keys(), in.Spec.Ports
	udp := slices.ContainsFunc(ports, isUDP)
	switch {
	case wantsIPv6(in):
		k.ipType.Set(a, dualStack)
		if udp {
			k.natPrefix.Set(a, "on")
		}
	case len(in.Spec.IPFamilies) > 0 && !in.Spec.Adopt || standing(in)[k.ipType.Name()] != dualStack:
		k.ipType.Set(a, "ipv4")
	default:
		// The Service's families need not be the load balancer's, so an annotation
		// that chose dual stack stands.
		k.ipType.Set(a, dualStack)
	}
	if slices.ContainsFunc(ports, func(p expose.Port) bool { _, ok := tcpTwin(ports, p); return ok }) {
		k.tcpUDP.Set(a, true)
	}
	return len(in.Spec.IPFamilies) == 2 && !udp
}

// renderProxy writes the PROXY setting, on or off. The attributes key is a list
// with one owner, so it is left to whoever has put more than that into it.
func (t target) renderProxy(a map[string]string, in expose.Input) {
	k, on := t.mode.keys(), in.Spec.ProxyProtocol
	if t.mode == classic {
		k.proxy.Set(a, "")
		if on {
			k.proxy.Set(a, "*")
		}
		return
	}
	theirs := k.attributes.Or(standing(in), nil)
	_, hasProxy := theirs[proxyAttribute]
	if !k.attributes.In(in.Spec.Annotations) && (len(theirs) == 0 || len(theirs) == 1 && hasProxy) {
		k.attributes.Set(a, map[string]string{proxyAttribute: strconv.FormatBool(on)})
	}
}

// certificateOf returns the ARN for all TLS listeners, or "" if there are none.
func certificateOf(in expose.Input) (string, error) {
	ports := tlsPorts(in.Spec)
	if len(ports) == 0 {
		return "", nil
	}
	p := ports[0]
	arn := cmp.Or(in.Prepared.Certificates[p.Port].ID, p.TLS.Certificate)
	if arn == "" {
		return "", fmt.Errorf("the prepared data is %w: it has no certificate for port %d; call Prepare, which imports Secret %q", expose.ErrInvalid, p.Port, p.TLS.Secret)
	}
	return arn, nil
}

// renderTLS always lists the ports, because a certificate alone turns all to TLS.
func (t target) renderTLS(a map[string]string, spec expose.Spec, certificate string) {
	if certificate == "" {
		return
	}
	k := t.mode.keys()
	var ports []string
	for _, p := range tlsPorts(spec) {
		ports = append(ports, strconv.Itoa(int(p.Port)))
	}
	k.certificates.Set(a, []string{certificate})
	k.tlsPorts.Set(a, ports)
	if !k.tlsPolicy.In(spec.Annotations) {
		k.tlsPolicy.Set(a, t.tlsPolicy())
	}
}

// renderCheck writes the one check that all ports share, unless it is delegated.
func (t target) renderCheck(a map[string]string, k checkKeys, results []healthprobe.Result) {
	if len(results) == 0 || results[0].Fidelity == healthprobe.Delegated {
		return
	}
	check := results[0].Check
	k.protocol.Set(a, check.Protocol)
	k.port.Set(a, trafficPort)
	if i := slices.IndexFunc(results, func(r healthprobe.Result) bool { return !r.OnTrafficPort() }); i >= 0 {
		k.port.Set(a, strconv.Itoa(int(results[i].Check.Port)))
	}
	if check.Protocol.IsHTTP() {
		k.path.Set(a, check.Path)
		if !t.mode.legacy() {
			k.codes.Set(a, check.StatusCodes.String())
		}
	}
	k.interval.Set(a, check.IntervalSeconds)
	k.healthy.Set(a, check.HealthyThreshold)
	k.unhealthy.Set(a, check.UnhealthyThreshold)
	if check.TimeoutSeconds != 0 {
		k.timeout.Set(a, check.TimeoutSeconds)
	}
}

// renderIngress sends every request of every listener to the first port.
func (t target) renderIngress(in expose.Input, certificate string) (expose.Objects, error) {
	k, spec, a := albKeys, in.Spec, map[string]string{}
	if len(spec.Ports) == 0 {
		return expose.Objects{}, fmt.Errorf("a Spec without ports is %w on %s; give one", expose.ErrInvalid, t.mode)
	}
	k.scheme.Set(a, schemeOf(spec.Scope))
	k.targetType.Set(a, "ip")
	k.listeners.Set(a, listenersOf(spec))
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
	if certificate != "" {
		k.certificates.Set(a, []string{certificate})
		if !k.tlsPolicy.In(spec.Annotations) {
			k.tlsPolicy.Set(a, t.tlsPolicy())
		}
	}
	if !k.backendProtocol.In(spec.Annotations) {
		k.backendProtocol.Set(a, backendProtocol(in))
	}
	t.renderCheck(a, k.check, in.Checks)
	ingress := route.Ingress{Name: spec.Name, Class: t.class(), Annotations: a, Backend: route.Backend{Service: spec.Name, Port: spec.Ports[0].Port}}
	return expose.Objects{SingleStack: true, Others: []*unstructured.Unstructured{ingress.Object()}}, nil
}

func listenersOf(spec expose.Spec) (all listeners) {
	for _, p := range spec.Ports {
		protocol := "HTTP"
		if endsTLS(p) {
			protocol = "HTTPS"
		}
		all = append(all, map[string]int32{protocol: p.Port})
	}
	return all
}

// backendProtocol returns what the first port's pods speak.
func backendProtocol(in expose.Input) string {
	var check healthprobe.Result
	if len(in.Checks) > 0 {
		check = in.Checks[0]
	}
	if protocol, _ := route.ProtocolOf(check, in.Spec.Ports[0].AppProtocol); protocol.TLS {
		return "HTTPS"
	}
	return "HTTP"
}

package hetznertarget

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/refusal"
	"github.com/lbkit/lbkit/internal/targetkit"
	"github.com/lbkit/lbkit/providers/hetzner/internal/shared"
)

const hetzner refusal.Place = "Hetzner"

const (
	httpPort  = 80
	httpsPort = 443
)

func (t target) Validate(in expose.Input) (expose.Needs, error) {
	in.Spec.IPFamilies = askedFamilies(in)
	err := cmp.Or(t.validateSettings(in.Spec), validateAddresses(in), hetzner.First(refusals(t.draft(in))),
		t.validateTurnover(in), validateTLS(in.Spec), validateRedirect(in), validateLive(in))
	if err != nil {
		return expose.Needs{}, err
	}
	needs := expose.Needs{Certificates: slices.ContainsFunc(in.Spec.Ports, endsAtBalancer)}
	// The controller could order one too, but it would never update or delete it.
	needs.Issue = slices.ContainsFunc(in.Spec.Ports, func(p expose.Port) bool { return p.TLS != nil && p.TLS.Managed })
	if makesBalancer(in) {
		needs.Balancer = balancerName(in.Mark())
	}
	if ip := in.Spec.StaticIP; ip != nil {
		families := []corev1.IPFamily{corev1.IPv4Protocol}
		if wantsIPv6(in.Spec) {
			families = append(families, corev1.IPv6Protocol)
		}
		needs.Addresses = targetkit.Addresses(ip.Reserve, families)
	}
	return needs, nil
}

// makesBalancer reports whether lbkit makes the load balancer, and not the controller.
func makesBalancer(in expose.Input) bool { return in.Owner != "" && !in.Spec.Adopt }

// balancerName hashes the whole mark: the controller takes over any load
// balancer of the name, and two Services on one erase each other's listeners.
func balancerName(m expose.Mark) string {
	const readable = 40
	sum := sha256.Sum256([]byte(m.Owner + "/" + m.Namespace + "/" + m.Name))
	words := m.Namespace + "-" + m.Name
	return fmt.Sprintf("lbkit-%s-%x", strings.TrimRight(words[:min(len(words), readable)], "-"), sum[:8])
}

// askedFamilies leaves out what an adopted Service has anyway. Its families are
// those of its cluster IP, and say nothing of the load balancer's.
func askedFamilies(in expose.Input) []corev1.IPFamily {
	if in.Spec.Adopt && in.Live != nil && slices.Equal(in.Spec.IPFamilies, in.Live.Spec.IPFamilies) {
		return nil
	}
	return in.Spec.IPFamilies
}

func wantsIPv6(spec expose.Spec) bool { return slices.Contains(spec.IPFamilies, corev1.IPv6Protocol) }

func endsAtBalancer(p expose.Port) bool { return p.TLS != nil && p.TLS.At == expose.AtLoadBalancer }

func (t target) validateSettings(spec expose.Spec) error {
	if _, err := typeName.OrEmpty().Parse(t.config.Type); err != nil {
		return fmt.Errorf("the Hetzner Config.Type %q is %w: %w", t.config.Type, expose.ErrInvalid, err)
	}
	if _, err := placeName.OrEmpty().Parse(t.config.Location); err != nil {
		return fmt.Errorf("the Hetzner Config.Location %q is %w: %w", t.config.Location, expose.ErrInvalid, err)
	}
	return table.Validate("Service", spec.Annotations)
}

func validateAddresses(in expose.Input) error {
	switch spec := in.Spec; {
	case makesBalancer(in) && !running(in) && (primaryIPv4.In(spec.Annotations) || primaryIPv6.In(spec.Annotations)):
		return hetzner.Unsupported("naming a Primary IP by annotation: lbkit makes the load balancer before the controller reads that; list it in staticIP.ids")
	case spec.DNS != nil && spec.DNS.Label != nil && *spec.DNS.Label != "":
		return hetzner.Unsupported("dns.label: there is no domain for its addresses; use dns.names in a zone of your own")
	case wantsIPv6(spec) && spec.Scope == expose.Internal:
		return hetzner.Unsupported("IPv6 with scope Internal: private networks carry IPv4 only; leave ipFamilies out")
	case wantsIPv6(spec) && !slices.Contains(spec.IPFamilies, corev1.IPv4Protocol):
		return hetzner.Unsupported("IPv6 alone: a load balancer always has an IPv4 address; list both families")
	case spec.StaticIP == nil:
		return nil
	case spec.Scope == expose.Internal:
		return hetzner.Unsupported("staticIP with scope Internal: Primary IPs are public; choose the private address with the annotation %s", privateIPv4.Name())
	case spec.Adopt && (len(spec.StaticIP.IDs) == 0 || !primaryIPv4.In(liveAnnotations(in))):
		return hetzner.Unsupported("staticIP with adopt: a load balancer gets its Primary IPs only when it is created; " +
			"use from, which makes a new one beside this Service")
	}
	return nil
}

// draft returns as much of the future Service as its refusals depend on.
func (t target) draft(in expose.Input) *corev1.Service {
	svc := refusal.Draft(in.Spec, nil)
	delete(svc.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey) // running exposures may carry it
	renderListeners(svc.Annotations, in)
	disablePublic.Set(svc.Annotations, in.Spec.Scope == expose.Internal)
	// The cluster's default type has room for the ports that a running Service has.
	if t.size(in) != "" || !running(in) || len(in.Spec.Ports) > len(in.Live.Spec.Ports) {
		size.Set(svc.Annotations, cmp.Or(t.size(in), shared.DefaultType))
	}
	return svc
}

func running(in expose.Input) bool {
	return in.Live != nil && len(in.Live.Status.LoadBalancer.Ingress) > 0
}

// validateTurnover refuses a change for which the old and the new ports do not
// fit together. The controller resizes first, then adds listeners, and removes
// the old ones last, so it would fail at every attempt.
func (t target) validateTurnover(in expose.Input) error {
	if !running(in) {
		return nil
	}
	ports := map[int32]bool{}
	for _, p := range tcpPorts(in.Live) {
		ports[p.Port] = true
	}
	if len(ports) > maxPorts(size.Or(in.Live.Annotations, shared.DefaultType)) {
		return nil // the Service does not tell what the load balancer has
	}
	for _, p := range in.Spec.Ports {
		ports[p.Port] = true
	}
	chosen := cmp.Or(t.size(in), shared.DefaultType)
	if room := maxPorts(chosen); len(ports) > room {
		return hetzner.Unsupported("making this change in one step: the controller removes old ports last, and type %s has room for %d, not %d; "+
			"first only remove ports, then add the new ones or change the type", chosen, room, len(ports))
	}
	return nil
}

// size returns the type that someone chose, or "". A live Service keeps its
// own, so that dropping the setting shrinks nothing.
func (t target) size(in expose.Input) string {
	return cmp.Or(t.config.Type, size.Or(in.Spec.Annotations, ""), size.Or(liveAnnotations(in), ""))
}

func liveAnnotations(in expose.Input) map[string]string {
	if in.Live == nil {
		return nil
	}
	return in.Live.Annotations
}

func validateTLS(spec expose.Spec) error {
	i := slices.IndexFunc(spec.Ports, endsAtBalancer)
	if i < 0 {
		return nil
	}
	first := spec.Ports[i]
	for _, p := range spec.Ports {
		switch {
		case p.Port == httpPort && p.TLS == nil && first.Port == httpsPort:
			return hetzner.Unsupported("TLS at the load balancer on port %d but not on port %d: one protocol serves all ports; "+
				"leave port 80 out and set tls.redirectHTTP, or end TLS at an Ingress, a Gateway or the backend", first.Port, p.Port)
		case !endsAtBalancer(p):
			return hetzner.Unsupported("TLS at the load balancer on port %d but not on port %d: one protocol serves all ports; "+
				"give each kind a Spec of its own, or end TLS at an Ingress, a Gateway or the backend", first.Port, p.Port)
		case p.TLS.Secret != first.TLS.Secret || p.TLS.Certificate != first.TLS.Certificate:
			return hetzner.Unsupported("a different certificate on ports %d and %d: all ports share their certificates; "+
				"use one for both, or give each port a Spec of its own", first.Port, p.Port)
		}
	}
	return nil
}

// validateRedirect also refuses a change that gives port 80 from a listener to the
// redirect, or back. The controller adds before it removes, and would always fail.
func validateRedirect(in expose.Input) error {
	spec := in.Spec
	typed := slices.ContainsFunc(spec.Ports, func(p expose.Port) bool { return p.TLS != nil && p.TLS.RedirectHTTP })
	if typed && (len(spec.Ports) > 1 || spec.Ports[0].Port != httpsPort) {
		return hetzner.Unsupported("tls.redirectHTTP with any port but 443: every listener would redirect, and only one can have port 80; expose port 443 alone")
	}
	if !running(in) {
		return nil
	}
	will := typed || redirectHTTP.Or(spec.Annotations, false) && slices.ContainsFunc(spec.Ports, endsAtBalancer)
	had80 := slices.ContainsFunc(tcpPorts(in.Live), func(p corev1.ServicePort) bool { return p.Port == httpPort })
	switch wants80 := slices.ContainsFunc(spec.Ports, func(p expose.Port) bool { return p.Port == httpPort }); {
	case will && had80:
		return hetzner.Unsupported("making this change in one step: the controller removes port 80 last, and the redirect needs it; first go to port 443 without the redirect")
	case wants80 && !had80 && redirects(in.Live.Annotations):
		return hetzner.Unsupported("making this change in one step: the redirect holds port 80; first turn the redirect off, then add that port")
	}
	return nil
}

func redirects(a map[string]string) bool {
	return protocol.Or(a, tcp) == https && redirectHTTP.Or(a, false)
}

func validateLive(in expose.Input) error {
	if !in.Spec.Adopt || in.Live == nil {
		return nil
	}
	if class := in.Live.Spec.LoadBalancerClass; class != nil {
		return hetzner.Unsupported("adopting a Service of class %q: the controller serves only Services without a class; "+
			"use from, which makes a new Service", *class)
	}
	// Only the status shows that the controller's own default has turned PROXY on.
	if showsProxy(in.Live) && !in.Spec.ProxyProtocol && !proxyProtocol.In(in.Live.Annotations) {
		return hetzner.Unsupported("adopting this Service without proxyProtocol: the controller's default sends its pods a PROXY header, "+
			"which would stop; set proxyProtocol, or first annotate the Service with %s: \"false\"", proxyProtocol.Name())
	}
	return nil
}

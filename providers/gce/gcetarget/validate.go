package gcetarget

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

const (
	httpPort  = 80
	httpsPort = 443

	maxManagedDomains      = 100
	maxManagedDomainLength = 63
)

func unsupported(wayOut, format string, args ...any) error {
	return fmt.Errorf("%s is %w; %s", fmt.Sprintf(format, args...), expose.ErrUnsupported, wayOut)
}

func invalid(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s is %w: %w", what, expose.ErrInvalid, cause)
}

func validName(what, name string) error {
	_, err := resourceName.Parse(name)
	return invalid(fmt.Sprintf("%s %q", what, name), err)
}

// validate refuses what none of the three targets can do.
func (b base) validate(spec expose.Spec, front expose.Kind) error {
	switch {
	case b.Tier != "" && b.Tier != Premium && b.Tier != Standard:
		return fmt.Errorf("network tier %q is %w; use %s or %s", b.Tier, expose.ErrInvalid, Premium, Standard)
	case spec.ProxyProtocol:
		return unsupported("gce-l4 keeps the client's address under traffic policy Local, and the other targets send X-Forwarded-For", "PROXY protocol on GKE")
	case spec.DNS != nil && spec.DNS.Label != nil && *spec.DNS.Label != "":
		return unsupported("ask for a name in a zone of your own with dns.names", "a DNS label on a Google Cloud address")
	}
	if b.Subnet != "" {
		if err := validName("subnet", b.subnetName()); err != nil {
			return err
		}
	}
	return invalid("spec.annotations", table.Validate(string(front), spec.Annotations))
}

func (b base) subnetName() string { return path.Base(b.Subnet) }

func hasIPv6(spec expose.Spec) bool { return slices.Contains(spec.IPFamilies, corev1.IPv6Protocol) }

// addresses asks for one address of each family. An IPv6 address has the same
// name with or without an IPv4 one beside it, so that it survives that change.
func (b base) addresses(spec expose.Spec, fromSubnet bool) ([]expose.AddressRequest, error) {
	if spec.StaticIP == nil {
		return nil, nil
	}
	reserving := spec.StaticIP.Reserve != ""
	if reserving && fromSubnet && b.Subnet == "" {
		return nil, fmt.Errorf("reserving %q without a subnet is %w: internal and regional IPv6 addresses come from one; set the target's Config.Subnet",
			spec.StaticIP.Reserve, expose.ErrInvalid)
	}
	families := spec.IPFamilies
	if len(families) == 0 {
		families = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	requests := make([]expose.AddressRequest, len(families))
	for i, family := range families {
		requests[i].Family = family
		if !reserving {
			continue
		}
		requests[i].Name = spec.StaticIP.Reserve
		if family == corev1.IPv6Protocol {
			requests[i].Name += "-ipv6"
		}
		if err := validName("address name", requests[i].Name); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

func (t l4) Validate(in expose.Input) (expose.Needs, error) {
	spec := in.Spec
	if err := cmp.Or(t.validate(spec, expose.KindService), validatePassthrough(spec.Ports), validateLive(in), validateRanges(spec), t.validateAddresses(in)); err != nil {
		return expose.Needs{}, err
	}
	addresses, err := t.addresses(spec, spec.Scope == expose.Internal || hasIPv6(spec))
	return expose.Needs{Addresses: addresses}, err
}

func validatePassthrough(ports []expose.Port) error {
	for _, p := range ports {
		switch {
		case p.Protocol == corev1.ProtocolSCTP:
			return unsupported("use TCP or UDP", "port %d: SCTP on gce-l4", p.Port)
		case p.Protocol != ports[0].Protocol:
			return unsupported("make one exposure for each protocol; they can share a static address", "port %d: TCP beside UDP on gce-l4", p.Port)
		case p.TLS != nil && p.TLS.At == expose.AtLoadBalancer:
			return unsupported("it passes bytes through. End TLS at an Ingress or Gateway in the cluster or at the Backend, or use the target gce-ingress or gce-gateway",
				"port %d: ending TLS at the gce-l4 load balancer", p.Port)
		}
	}
	return nil
}

func validateRanges(spec expose.Spec) error {
	if family, nobody := unlimitedFamily(spec.IPFamilies, spec.SourceRanges); family != "" {
		return fmt.Errorf("sourceRanges without an %[1]s range is %[2]w: GKE would admit every %[1]s client; add one, such as %[3]s to admit none",
			family, expose.ErrInvalid, nobody)
	}
	return nil
}

// unlimitedFamily returns a family that ranges leave open, if any, and a range
// that closes it. The controller admits everyone in a family that has no range.
func unlimitedFamily(families []corev1.IPFamily, ranges []netip.Prefix) (family corev1.IPFamily, nobody string) {
	has := func(ipv6 bool) bool {
		return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is6() == ipv6 })
	}
	switch {
	case len(ranges) == 0:
	case !has(false) && (len(families) == 0 || slices.Contains(families, corev1.IPv4Protocol)):
		return corev1.IPv4Protocol, "192.0.2.0/32"
	case !has(true) && slices.Contains(families, corev1.IPv6Protocol):
		return corev1.IPv6Protocol, "2001:db8::/128"
	}
	return "", ""
}

// validateLive refuses a Service whose class, which is for life, contradicts the Spec.
func validateLive(in expose.Input) error {
	class := classOf(in.Live)
	if class == "" {
		return nil
	}
	scope, ours := scopeOfClass(class)
	if !ours {
		return unsupported("expose its pods with a new Service, using from", "serving a Service of class %q with gce-l4", class)
	}
	if scope != in.Spec.Scope {
		return fmt.Errorf("scope %s %w: the Service's class %q makes it %s and cannot be changed; expose its pods with a new Service, using from",
			in.Spec.Scope, expose.ErrNeedsRecreate, class, scope)
	}
	return nil
}

func (t l4) validateAddresses(in expose.Input) error {
	spec := in.Spec
	public := spec.Scope == expose.Public
	switch {
	case spec.StaticIP != nil && addressNames.In(spec.Annotations):
		return fmt.Errorf("annotation %s beside staticIP is %w: it would override that address; keep one of them", addressNames.Name(), expose.ErrInvalid)
	case subnet.In(spec.Annotations):
		return fmt.Errorf("annotation %s is %w here: reserved addresses must follow it; set the target's Config.Subnet", subnet.Name(), expose.ErrInvalid)
	case public && in.Live != nil && classOf(in.Live) == "" && !balancerType.In(in.Live.Annotations) && isInternal(in.Live):
		return unsupported("have its owner change or remove that annotation first", "making a Service public against its annotation %s", oldBalancerType.Name())
	case public && hasIPv6(spec) && t.Tier == Standard:
		return unsupported("use the Premium tier", "IPv6 in the Standard tier")
	case public && hasIPv6(spec) && !t.usesBackendService(in.Live):
		return unsupported("it needs a load balancer that was created with a backend service; make a new exposure, without Config.TargetPools", "IPv6 on a target pool")
	}
	return nil
}

func classOf(svc *corev1.Service) string {
	if svc == nil || svc.Spec.LoadBalancerClass == nil {
		return ""
	}
	return *svc.Spec.LoadBalancerClass
}

func scopeOfClass(class string) (expose.Scope, bool) {
	switch class {
	case l4ClassInternal, l4ClassInternalLegacy:
		return expose.Internal, true
	case l4ClassExternal, l4ClassExternalLegacy:
		return expose.Public, true
	}
	return "", false
}

// isInternal decides as the controllers do: the class, then the newer key.
func isInternal(svc *corev1.Service) bool {
	if scope, ok := scopeOfClass(classOf(svc)); ok {
		return scope == expose.Internal
	}
	if value, ok := svc.Annotations[balancerType.Name()]; ok {
		return saysInternal(value)
	}
	return saysInternal(svc.Annotations[oldBalancerType.Name()])
}

func saysInternal(value string) bool { return value == typeInternal || value == "internal" }

// usesBackendService reports whether a public load balancer for live has, or
// will have, a backend service. One that has a target pool keeps it, and its
// controller removes any annotation that says otherwise.
func (t l4) usesBackendService(live *corev1.Service) bool {
	if class := classOf(live); class != "" {
		return class == l4ClassExternal
	}
	if live == nil || live.Spec.Type != corev1.ServiceTypeLoadBalancer || isInternal(live) {
		return !t.TargetPools
	}
	return hasBackendService(live)
}

func hasBackendService(svc *corev1.Service) bool {
	return svc.Annotations[backendService.Name()] == enabled || classOf(svc) == l4ClassExternal ||
		slices.Contains(svc.Finalizers, "gke.networking.io/l4-netlb-v2") || slices.Contains(svc.Finalizers, "gke.networking.io/l4-netlb-v3")
}

// validateProxy refuses what neither HTTP load balancer can do, and says what
// they need.
func (b base) validateProxy(spec expose.Spec, traits expose.Traits) (expose.Needs, error) {
	if err := cmp.Or(b.validate(spec, traits.Front), b.validateProxySpec(spec, traits.Name)); err != nil {
		return expose.Needs{}, err
	}
	for _, p := range spec.Ports {
		if err := validateProxyPort(p, traits.Name); err != nil {
			return expose.Needs{}, fmt.Errorf("port %d: %w", p.Port, err)
		}
	}
	addresses, err := b.addresses(spec, spec.Scope == expose.Internal)
	// The controllers read Secrets themselves, so nothing is ever uploaded.
	return expose.Needs{Addresses: addresses}, err
}

func (b base) validateProxySpec(spec expose.Spec, name string) error {
	switch {
	case len(spec.SourceRanges) > 0:
		return unsupported("use a Cloud Armor policy, or gce-l4", "limiting source ranges on %s", name)
	case spec.TrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		return unsupported("leave it out: traffic goes straight to the pods", "traffic policy Local on %s", name)
	case b.Tier == Standard && spec.Scope == expose.Public:
		return unsupported("its global load balancer is always Premium; leave the tier out, or use gce-l4", "the Standard tier on %s", name)
	case hasIPv6(spec) && spec.Scope == expose.Internal:
		return unsupported("use IPv4, or gce-l4", "internal IPv6 on %s", name)
	case hasIPv6(spec) && spec.StaticIP == nil:
		return unsupported("the controller allocates only IPv4; set staticIP", "IPv6 without a static address on %s", name)
	}
	return nil
}

func validateProxyPort(p expose.Port, name string) error {
	switch {
	case p.Protocol != corev1.ProtocolTCP:
		return unsupported("it is an HTTP proxy; use gce-l4", "%s on %s", p.Protocol, name)
	case p.TLS == nil:
		return nil
	case p.TLS.At != expose.AtLoadBalancer:
		return unsupported("it is an HTTP proxy; end TLS at the LoadBalancer, or pass it through with gce-l4", "ending TLS at the %s behind %s", p.TLS.At, name)
	case p.TLS.Certificate != "":
		return validName("certificate", p.TLS.Certificate)
	}
	return nil
}

func (t ingress) Validate(in expose.Input) (expose.Needs, error) {
	spec := in.Spec
	needs, err := t.validateProxy(spec, t.Traits())
	switch {
	case err != nil:
	case len(spec.IPFamilies) > 1:
		err = unsupported("an Ingress has one address; make one exposure for each family, or use gce-gateway", "dual stack on gce-ingress")
	case spec.Scope == expose.Internal && len(spec.Ports) > 1 && spec.StaticIP == nil:
		err = unsupported("set staticIP, or expose only one of them", "serving both HTTP and HTTPS on an internal Ingress without a static address")
	}
	for _, p := range spec.Ports {
		err = cmp.Or(err, validateIngressPort(spec, p))
	}
	return needs, cmp.Or(err, validateKeepsAddress(in))
}

// validateKeepsAddress refuses a change of ports that moves an ephemeral address.
// That belongs to port 80's forwarding rule, or else to port 443's, and the
// controller reserves it only once both exist. Its events do not tell when such
// a move is over, so the old address would pass for the new one.
func validateKeepsAddress(in expose.Input) error {
	live := in.Live
	if in.Spec.StaticIP != nil || len(in.Spec.Ports) == 0 || live == nil || len(live.Spec.Ports) != 1 || !neg.Or(live.Annotations, negSetting{}).Ingress {
		return nil
	}
	wantsHTTP := slices.ContainsFunc(in.Spec.Ports, func(p expose.Port) bool { return p.Port == httpPort })
	switch port := live.Spec.Ports[0].Port; {
	case port == httpsPort && wantsHTTP:
		return fmt.Errorf("adding port 80 to an Ingress without a static address %w: the controller would give it another address; set staticIP",
			expose.ErrNeedsRecreate)
	case port == httpPort && !wantsHTTP:
		return fmt.Errorf("replacing port 80 of an Ingress without a static address %w: the controller would give it another address; "+
			"set staticIP or, if it is public, expose both ports first", expose.ErrNeedsRecreate)
	}
	return nil
}

func validateIngressPort(spec expose.Spec, p expose.Port) error {
	first := spec.Ports[0]
	switch {
	case p.Port != httpPort && p.Port != httpsPort:
		return unsupported(fmt.Sprintf("it listens on 80 and 443 only. Expose port 80 with targetPort %s, or use gce-gateway or gce-l4", &p.TargetPort),
			"port %d on gce-ingress", p.Port)
	case p.Port == httpPort && p.TLS != nil:
		return unsupported("use port 443", "TLS on port 80 of gce-ingress")
	case p.Port == httpsPort && p.TLS == nil:
		return unsupported("give the port tls at the LoadBalancer, or pass it through with gce-l4", "port 443 without a certificate on gce-ingress")
	case p.TargetPort != first.TargetPort:
		return unsupported("both lead to one backend. Give them the same targetPort, or use gce-gateway", "a targetPort for port 443 that differs from port 80's on gce-ingress")
	case p.Check != nil && first.Check != nil && *p.Check != *first.Check:
		return unsupported("both lead to one backend; give the check once", "a check for port 443 that differs from port 80's on gce-ingress")
	case p.TLS != nil && p.TLS.Managed:
		return validateManaged(spec)
	}
	return nil
}

func validateManaged(spec expose.Spec) error {
	const wayOut = "use a Secret or a pre-shared certificate"
	switch {
	case spec.Scope == expose.Internal:
		return unsupported(wayOut, "a managed certificate on an internal Ingress")
	case spec.DNS == nil || len(spec.DNS.Names) == 0:
		return fmt.Errorf("a managed certificate without a name is %w; set dns.names", expose.ErrInvalid)
	case len(spec.DNS.Names) > maxManagedDomains:
		return unsupported(wayOut, "a managed certificate for more than %d names", maxManagedDomains)
	}
	if i := slices.IndexFunc(spec.DNS.Names, unmanageable); i >= 0 {
		return unsupported("it takes no wildcard and at most 63 characters a name; "+wayOut, "a managed certificate for %q", spec.DNS.Names[i])
	}
	return nil
}

func unmanageable(domain string) bool {
	return strings.HasPrefix(domain, "*") || len(domain) > maxManagedDomainLength
}

func (t gateway) Validate(in expose.Input) (expose.Needs, error) {
	needs, err := t.validateProxy(in.Spec, t.Traits())
	for _, p := range in.Spec.Ports {
		switch {
		case err != nil:
		case p.TLS != nil && p.TLS.Managed:
			err = unsupported("use a Secret or a pre-shared certificate, or gce-ingress", "port %d: a managed certificate on gce-gateway", p.Port)
		case p.TLS == nil && p.Port == httpsPort:
			err = unsupported("it would speak plain HTTP there. Give the port tls at the LoadBalancer, or pass it through with gce-l4", "port 443 without a certificate on gce-gateway")
		case certificateMap.In(in.Spec.Annotations):
			err = unsupported("use a Secret or a pre-shared certificate", "annotation %s on gce-gateway", certificateMap.Name())
		}
	}
	return needs, err
}

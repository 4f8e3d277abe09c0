package gcetarget

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/refusal"
	"github.com/lbkit/lbkit/internal/targetkit"
)

// These are the rules that only a Spec can break. Those of objects are in refusals.go.

const (
	httpPort  = 80
	httpsPort = 443

	l4Name      refusal.Place = "gce-l4"
	ingressName refusal.Place = "gce-ingress"
	gatewayName refusal.Place = "gce-gateway"
)

func validName(what, name string) error {
	if _, err := resourceName.OrEmpty().Parse(name); err != nil {
		return fmt.Errorf("%s %q is %w: %w", what, name, expose.ErrInvalid, err)
	}
	return nil
}

// validate refuses what none of the three targets can do, and asks for one
// address of each family. The controllers read Secrets themselves, so nothing is
// ever uploaded.
func (b base) validate(spec expose.Spec, traits expose.Traits, fromSubnet bool) (needs expose.Needs, err error) {
	switch on := refusal.Place(traits.Name); {
	case b.Tier != "" && b.Tier != Premium && b.Tier != Standard:
		err = refusal.Invalid("network tier %q; use %s or %s", b.Tier, Premium, Standard)
	case spec.ProxyProtocol:
		err = on.Unsupported("PROXY protocol; gce-l4 keeps the client's address under traffic policy Local, and the other targets send X-Forwarded-For")
	case spec.DNS != nil && spec.DNS.Label != nil && *spec.DNS.Label != "":
		err = on.Unsupported("a DNS label on an address; ask for a name in a zone of your own with dns.names")
	case spec.StaticIP != nil && spec.StaticIP.Reserve != "" && fromSubnet && b.Subnet == "":
		err = refusal.Invalid("reserving %q without a subnet: internal and regional IPv6 addresses come from one; set the target's Config.Subnet", spec.StaticIP.Reserve)
	case b.Subnet != "":
		err = validName("subnet", b.subnetName())
	}
	if spec.StaticIP != nil {
		needs.Addresses = targetkit.Addresses(spec.StaticIP.Reserve, familiesOr4(spec.IPFamilies))
	}
	for _, request := range needs.Addresses {
		err = cmp.Or(err, validName("address name", request.Name))
	}
	return needs, cmp.Or(err, table.Validate(string(traits.Front), spec.Annotations))
}

func (b base) subnetName() string { return path.Base(b.Subnet) }

func hasIPv6(spec expose.Spec) bool { return slices.Contains(spec.IPFamilies, corev1.IPv6Protocol) }

func familiesOr4(families []corev1.IPFamily) []corev1.IPFamily {
	if len(families) == 0 {
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return families
}

func (t l4) Validate(in expose.Input) (expose.Needs, error) {
	if scope, _ := scopeOfClass(in.Spec.Class); in.Spec.Class != "" && scope != in.Spec.Scope {
		return expose.Needs{}, l4Name.Unsupported("the class %q with scope %s; use %s for Public, %s for Internal, or none", in.Spec.Class, in.Spec.Scope, l4ClassExternal, l4ClassInternal)
	}
	in = withClass(in)
	draft := refusal.Draft(in.Spec, t.annotations(in))
	draft.Spec.LoadBalancerClass = new(classOf(in.Live))
	// Where IPv6 is asked for already, the status names the cause.
	if in.Live != nil && lacksSubsetting(in.Live) && !slices.Contains(in.Live.Spec.IPFamilies, corev1.IPv6Protocol) {
		draft.Finalizers = in.Live.Finalizers
	}
	if in.Spec.Scope == expose.Internal { // The live Service may say so by the older key.
		balancerType.Set(draft.Annotations, typeInternal)
	}
	if !t.usesBackendService(in.Live) {
		delete(draft.Annotations, backendService.Name())
	}
	needs, err := t.validate(in.Spec, t.Traits(), in.Spec.Scope == expose.Internal || hasIPv6(in.Spec))
	return needs, cmp.Or(err, validatePassthrough(in.Spec, in.Live), l4Name.First(serviceRefusals(draft)))
}

func validatePassthrough(spec expose.Spec, live *corev1.Service) error {
	class := classOf(live)
	switch scope, ours := scopeOfClass(class); {
	case slices.ContainsFunc(spec.Ports, func(p expose.Port) bool { return p.TLS != nil && p.TLS.At == expose.AtLoadBalancer }):
		return l4Name.Unsupported("ending TLS at the load balancer, which passes bytes through; " +
			"end TLS at an Ingress or Gateway in the cluster or at the Backend, or use the target gce-ingress or gce-gateway")
	case class != "" && !ours:
		return l4Name.Unsupported("a Service of class %q; expose its pods with a new Service, using from", class)
	case class != "" && scope != spec.Scope:
		return fmt.Errorf("scope %s %w: the Service's class %q makes it %s and cannot be changed; expose its pods with a new Service, using from",
			spec.Scope, expose.ErrNeedsRecreate, class, scope)
	case spec.StaticIP != nil && addressNames.In(spec.Annotations):
		return refusal.Invalid("annotation %s beside staticIP would override that address; keep one of them", addressNames.Name())
	case subnet.In(spec.Annotations):
		return refusal.Invalid("annotation %s, which reserved addresses must follow; set the target's Config.Subnet", subnet.Name())
	case spec.Scope == expose.Public && live != nil && class == "" && !balancerType.In(live.Annotations) && isInternal(live):
		return l4Name.Unsupported("making a Service public against its annotation %s; have its owner change or remove that first", oldBalancerType.Name())
	}
	return nil
}

// validateProxy refuses what neither HTTP load balancer can do.
func (b base) validateProxy(spec expose.Spec, traits expose.Traits) (expose.Needs, error) {
	needs, err := b.validate(spec, traits, spec.Scope == expose.Internal)
	on := refusal.Place(traits.Name)
	switch {
	case err != nil:
	case len(spec.SourceRanges) > 0:
		err = on.Unsupported("limiting source ranges; use a Cloud Armor policy, or gce-l4")
	case spec.TrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		err = on.Unsupported("traffic policy Local; leave it out: traffic goes straight to the pods")
	case b.Tier == Standard && spec.Scope == expose.Public:
		err = on.Unsupported("the Standard tier, since its global load balancer is always Premium; leave the tier out, or use gce-l4")
	case hasIPv6(spec) && spec.Scope == expose.Internal:
		err = on.Unsupported("internal IPv6; use IPv4, or gce-l4")
	case hasIPv6(spec) && spec.StaticIP == nil:
		err = on.Unsupported("IPv6 without a static address, since the controller allocates only IPv4; set staticIP")
	}
	for _, p := range spec.Ports {
		switch {
		case err != nil:
		case p.Protocol != corev1.ProtocolTCP:
			err = on.Unsupported("port %d: %s through an HTTP proxy; use gce-l4", p.Port, p.Protocol)
		case p.TLS != nil && p.TLS.At != expose.AtLoadBalancer:
			err = on.Unsupported("port %d: ending TLS at the %s behind an HTTP proxy; end TLS at the LoadBalancer, or pass it through with gce-l4", p.Port, p.TLS.At)
		case p.TLS != nil:
			err = validName(fmt.Sprintf("port %d: certificate", p.Port), p.TLS.Certificate)
		}
	}
	return needs, err
}

func (t ingress) Validate(in expose.Input) (expose.Needs, error) {
	spec := in.Spec
	needs, err := t.validateProxy(spec, t.Traits())
	if len(spec.Ports) == 0 { // Prepare may not know them, and a draft would have nothing to serve.
		return needs, err
	}
	for _, p := range spec.Ports {
		err = cmp.Or(err, validateIngressPort(spec, p))
	}
	in.Prepared.Addresses = slices.Repeat([]expose.Address{{Resource: expose.Resource{Name: "static"}}}, len(needs.Addresses))
	draft := renderIngress(in)
	found := ingressRefusals(refusal.Draft(spec, draft.Annotations).Annotations, len(draft.Secrets))
	if managedCertificates.In(draft.Annotations) && spec.DNS != nil {
		found = append(found, domainRefusals(spec.DNS.Names)...)
	}
	return needs, cmp.Or(err, ingressName.First(found), validateKeepsAddress(in))
}

func validateIngressPort(spec expose.Spec, p expose.Port) error {
	switch first := spec.Ports[0]; {
	case len(spec.IPFamilies) > 1:
		return ingressName.Unsupported("dual stack, since an Ingress has one address; make one exposure for each family, or use gce-gateway")
	case p.Port != httpPort && p.Port != httpsPort:
		return ingressName.Unsupported("port %d, since it listens on 80 and 443 only; expose port 80 with targetPort %s, or use gce-gateway or gce-l4", p.Port, &p.TargetPort)
	case p.Port == httpPort && p.TLS != nil:
		return ingressName.Unsupported("TLS on port 80; use port 443")
	case p.Port == httpsPort && p.TLS == nil:
		return ingressName.Unsupported("port 443 without a certificate; give the port tls at the LoadBalancer, or pass it through with gce-l4")
	case p.TargetPort != first.TargetPort:
		return ingressName.Unsupported("ports 80 and 443 lead to one backend; give them the same targetPort, or use gce-gateway")
	case p.Check != nil && first.Check != nil && *p.Check != *first.Check:
		return ingressName.Unsupported("ports 80 and 443 lead to one backend; give the check once")
	case p.TLS != nil && p.TLS.Managed && (spec.DNS == nil || len(spec.DNS.Names) == 0):
		return refusal.Invalid("a managed certificate without a name; set dns.names")
	}
	return nil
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
	switch port, wantsHTTP := live.Spec.Ports[0].Port, servesHTTP(in.Spec); {
	case port == httpsPort && wantsHTTP:
		return fmt.Errorf("adding port 80 to an Ingress without a static address %w: the controller would give it another address; set staticIP",
			expose.ErrNeedsRecreate)
	case port == httpPort && !wantsHTTP:
		return fmt.Errorf("replacing port 80 of an Ingress without a static address %w: the controller would give it another address; "+
			"set staticIP or, if it is public, expose both ports first", expose.ErrNeedsRecreate)
	}
	return nil
}

func (t gateway) Validate(in expose.Input) (expose.Needs, error) {
	needs, err := t.validateProxy(in.Spec, t.Traits())
	var draft gatewayObject
	for _, p := range in.Spec.Ports {
		if p.TLS != nil && p.TLS.Managed || certificateMap.In(in.Spec.Annotations) {
			err = cmp.Or(err, gatewayName.Unsupported("a managed certificate or a certificate map; use a Secret or a pre-shared certificate, or gce-ingress"))
		}
		draft.Spec.Listeners = append(draft.Spec.Listeners, gatewayListener{Protocol: renderListener(p).Protocol, Port: p.Port})
	}
	return needs, cmp.Or(err, gatewayName.First(gatewayRefusals(draft, nil)))
}

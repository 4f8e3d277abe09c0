package awstarget

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

// validateSourceRanges refuses ranges that would admit everyone. Without a security
// group on the load balancer, they are rules on the targets' groups, which must
// then see the client's address.
func (t target) validateSourceRanges(in expose.Input) error {
	k, a := t.mode.keys(), standing(in)
	if len(in.Spec.SourceRanges) == 0 || t.mode == classic || t.mode != legacyNLB && !k.noSecurityGroup.Or(a, false) {
		return nil
	}
	const what = "a source range without a security group on the load balancer"
	switch {
	case t.mode != legacyNLB && !k.manageRules.Or(a, true):
		return t.unsupported(what, "the controller would write no rule, so remove annotation "+k.manageRules.Name())
	case wantsIPv6(in) || t.mode != legacyNLB && a[k.ipType.Name()] == dualStack:
		return t.unsupported(what, "clients of the other IP family would pass it, so remove annotation "+k.noSecurityGroup.Name())
	}
	for _, p := range in.Spec.Ports {
		if isTCP(p) && !t.preservesClient(a, p.Port) {
			return t.unsupported(what, fmt.Sprintf("port %d would admit everyone, so set %s=true in %s", p.Port, preserveAttribute, k.attributes.Name()))
		}
	}
	return nil
}

// preservesClient reports whether the targets of a TCP port see the client's address.
func (t target) preservesClient(a map[string]string, port int32) bool {
	k := t.mode.keys()
	stated := k.attributes.Or(a, nil)[preserveAttribute]
	if !t.mode.legacy() {
		stated = cmp.Or(k.portAttributes.Port(port).Or(a, nil)[preserveAttribute], stated)
	}
	on, err := strconv.ParseBool(stated)
	return on || err != nil && t.mode.toNodes()
}

// validateInstances refuses what the Load Balancer Controller would silently get
// wrong when it sends to node ports.
func (t target) validateInstances(in expose.Input) error {
	if t.mode != nlbInstance {
		return nil
	}
	if key := t.mode.keys().lbType.Name(); standing(in)[key] == "nlb-ip" {
		return t.unsupported("a Service with "+key+": nlb-ip", "that sends to pods whatever the target type, so use aws-nlb-ip")
	}
	if in.Live == nil {
		return nil
	}
	// Twins share a listener and so one node port, but Kubernetes gives them the
	// same only if the Service is created with both.
	for _, p := range in.Spec.Ports {
		if _, hasTwin := tcpTwin(in.Spec.Ports, p); !hasTwin {
			continue
		}
		tcp, udp := livePort(in.Live, p.Port, corev1.ProtocolTCP), livePort(in.Live, p.Port, corev1.ProtocolUDP)
		if tcp == nil || udp == nil || tcp.NodePort != udp.NodePort {
			return t.unsupported(fmt.Sprintf("giving a live Service port %d for both TCP and UDP", p.Port),
				"they would have two node ports and one listener, so use a new exposure, or aws-nlb-ip")
		}
	}
	return nil
}

func livePort(svc *corev1.Service, number int32, protocol corev1.Protocol) *corev1.ServicePort {
	i := slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Port == number && cmp.Or(p.Protocol, corev1.ProtocolTCP) == protocol
	})
	if i < 0 {
		return nil
	}
	return &svc.Spec.Ports[i]
}

// validateLegacy refuses what the cloud controller manager would get wrong on a
// Network Load Balancer.
func (t target) validateLegacy(in expose.Input) error {
	if t.mode != legacyNLB {
		return nil
	}
	spec, k := in.Spec, t.mode.keys()
	for _, p := range spec.Ports {
		if c := p.Check; c != nil && c.StatusCodes != (healthprobe.Range{}) && (c.StatusCodes.Min > 200 || c.StatusCodes.Max < 399) {
			return t.unsupported(fmt.Sprintf("accepting only status %s on port %d", c.StatusCodes, p.Port), "it accepts 200 to 399; use aws-nlb-ip to choose")
		}
	}
	switch {
	case k.extraGroups.In(standing(in)):
		return t.unsupported("annotation "+k.extraGroups.Name(), "the controller would fail the Service, so use "+k.securityGroups.Name())
	case in.Live != nil && len(in.Live.Status.LoadBalancer.Ingress) > 0:
		return t.validateLegacyListeners(in)
	case spec.Scope == expose.Internal && spec.StaticIP != nil && len(spec.StaticIP.Addresses) > 1:
		return t.unsupported("more than one static private address",
			"the controller pairs them with subnets in whatever order EC2 lists those, so use one subnet, or aws-nlb-instance")
	}
	return nil
}

// validateLegacyListeners refuses another protocol on a live port. The controller
// creates the new listener before it deletes the old one, and AWS refuses two on
// a port.
func (t target) validateLegacyListeners(in expose.Input) error {
	const wayOut = "remove the port first, then add it again"
	k, theirs := t.mode.keys(), standing(in)
	for _, live := range in.Live.Spec.Ports {
		for _, p := range in.Spec.Ports {
			wanted := endsTLS(p) || len(tlsPorts(in.Spec)) == 0 && k.endsTLS(theirs, live)
			switch {
			case p.Port != live.Port:
			case livePort(in.Live, p.Port, p.Protocol) == nil:
				return t.unsupported(fmt.Sprintf("changing the live port %d to %s", p.Port, p.Protocol), wayOut)
			case wanted != k.endsTLS(in.Live.Annotations, live):
				return t.unsupported(fmt.Sprintf("turning TLS on or off for the live port %d", p.Port), wayOut)
			}
		}
	}
	return nil
}

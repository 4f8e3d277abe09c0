package awstarget

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

// What servedAs returns for a Service that none of the five targets serves.
const (
	foreign  mode = "another class"
	unserved mode = "no controller"
)

// servedAs says which controller takes a LoadBalancer Service as it stands.
func (t target) servedAs(svc *corev1.Service) mode {
	lbType := svc.Annotations[controllerKeys.lbType.Name()]
	targets, stated := controllerKeys.targetType.Get(svc.Annotations)
	class := svc.Spec.LoadBalancerClass
	switch {
	case class != nil && !t.servesClass(*class):
		return foreign
	case class == nil && lbType == "nlb":
		return legacyNLB
	case class == nil && lbType != "external" && lbType != "nlb-ip":
		return classic
	case lbType == "nlb-ip" || targets == "ip" || !stated && class != nil && *class == autoModeClass:
		return nlbIP
	case class == nil && !stated:
		return unserved
	}
	return nlbInstance
}

// servesClass reports whether a Service's class is the Load Balancer Controller's.
func (t target) servesClass(class string) bool {
	if t.mode == nlbIP || t.mode == nlbInstance {
		return class == t.class()
	}
	return class == nlbClass
}

// sibling reports whether both are modes of the Load Balancer Controller for a
// Service, between which it can switch.
func (m mode) sibling(other mode) bool {
	return (m == nlbIP || m == nlbInstance) && (other == nlbIP || other == nlbInstance)
}

// standing returns the annotations that will be on the Service whatever the
// target writes: the Spec's, over those of an adopted Service.
func standing(in expose.Input) map[string]string {
	a := map[string]string{}
	if in.Spec.Adopt && in.Live != nil {
		maps.Copy(a, in.Live.Annotations)
	}
	maps.Copy(a, in.Spec.Annotations)
	return a
}

// endsTLS reports whether the annotations give a port a TLS listener.
func (k *serviceKeys) endsTLS(a map[string]string, p corev1.ServicePort) bool {
	if a[k.certificates.Name()] == "" || p.Protocol == corev1.ProtocolUDP {
		return false
	}
	ports := k.tlsPorts.Or(a, nil)
	return len(ports) == 0 || slices.Equal(ports, []string{"*"}) || slices.ContainsFunc(ports, func(s string) bool { return names(p, s) })
}

// names reports whether ref is the port's name or number.
func names(p corev1.ServicePort, ref string) bool {
	return ref == p.Name || ref == strconv.Itoa(int(p.Port))
}

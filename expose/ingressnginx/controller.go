// Package ingressnginx carries TCP and UDP ports through ingress-nginx.
//
// Such a port is set up in three places that must agree: an entry that tells
// nginx where it leads, a port of the controller's Service, and the load
// balancer. Declare it once in a [Controller], and take all three from there.
// The package writes nothing to a cluster.
//
// ingress-nginx is retired upstream. [Controller.Gateway] gives the same ports
// in the terms of the Gateway API.
package ingressnginx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/nginxentry"
)

const (
	httpPort  = 80
	httpsPort = 443
	// proxyKey makes nginx decode PROXY headers on its HTTP and HTTPS ports only.
	proxyKey = "use-proxy-protocol"
)

// Controller declares one installation of ingress-nginx. It is plain data.
type Controller struct {
	// Spec exposes the controller. Its Namespace and Name are those of the
	// controller's Service: "ingress-nginx-controller" for a Helm release named
	// ingress-nginx. Its Ports are the HTTP ones only, and 80 and 443 unless set.
	Spec expose.Spec `json:"spec"`
	// Ports are the further ports.
	Ports []Port `json:"ports,omitempty"`
}

// Port leads from a port of the load balancer to a port of a Service.
type Port struct {
	Port int32 `json:"port"`
	// Protocol is TCP, unless it is set to UDP.
	Protocol corev1.Protocol `json:"protocol,omitempty"`

	// Namespace, Service and ServicePort are the backend. ServicePort is a
	// number or a name, and defaults to Port.
	Namespace   string             `json:"namespace"`
	Service     string             `json:"service"`
	ServicePort intstr.IntOrString `json:"servicePort,omitzero"`
	// ProxyToBackend makes nginx send a PROXY header of its own to the backend.
	// Whether nginx expects one follows from the Spec's ProxyProtocol.
	ProxyToBackend bool `json:"proxyToBackend,omitempty"`
}

func (p Port) key() string { return strconv.Itoa(int(p.Port)) }

// name is what the chart calls the port.
func (p Port) name() string { return p.key() + "-" + strings.ToLower(string(p.Protocol)) }

func (p Port) entry(decode bool) nginxentry.Entry {
	return nginxentry.Entry{
		Namespace: p.Namespace, Service: p.Service, Port: p.ServicePort,
		Decode: decode && p.Protocol == corev1.ProtocolTCP, Encode: p.ProxyToBackend,
	}
}

// ports returns the ports, checked, complete and in order. Only nginx keeps
// ports for itself.
func (c Controller) ports(nginx bool) ([]Port, error) {
	ports := slices.Clone(c.Ports)
	var faults []error
	for i := range ports {
		p := &ports[i]
		p.Protocol, p.ServicePort = cmp.Or(p.Protocol, corev1.ProtocolTCP), cmp.Or(p.ServicePort, intstr.FromInt32(p.Port))
		if err := p.check(ports[:i], nginx); err != nil {
			faults = append(faults, fmt.Errorf("port %d/%s is %w: %w", p.Port, p.Protocol, expose.ErrInvalid, err))
		}
	}
	slices.SortFunc(ports, func(a, b Port) int { return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol)) })
	return ports, errors.Join(faults...)
}

func (p Port) check(earlier []Port, nginx bool) error {
	use, reserved := nginxentry.Reserved(p.Port)
	switch {
	case len(validation.IsValidPortNum(int(p.Port))) > 0:
		return errors.New("want a number from 1 to 65535")
	case p.Protocol != corev1.ProtocolTCP && p.Protocol != corev1.ProtocolUDP:
		return errors.New("want protocol TCP or UDP")
	case reserved && nginx:
		return fmt.Errorf("ingress-nginx keeps it for %s and would skip the entry; choose another, which may lead to the same servicePort", use)
	case slices.ContainsFunc(earlier, func(o Port) bool { return o.Port == p.Port && o.Protocol == p.Protocol }):
		return errors.New("it is declared twice, and can lead to one backend only")
	case p.ProxyToBackend && p.Protocol != corev1.ProtocolTCP:
		return errors.New("only TCP carries a PROXY header; remove proxyToBackend")
	}
	return p.entry(false).Validate()
}

// Exposure returns the Spec with all ports, for [expose.Client.Prepare] and
// [expose.Client.Publish]. Given a Selector, From or Adopt it also serves
// [expose.Client.Ensure], for an installation without Helm.
func (c Controller) Exposure() (expose.Spec, error) {
	ports, err := c.ports(true)
	if err != nil {
		return expose.Spec{}, err
	}
	spec := *c.Spec.DeepCopy()
	if len(spec.Ports) == 0 {
		spec.Ports = []expose.Port{{Name: "http", Port: httpPort}, {Name: "https", Port: httpsPort}}
	}
	for i := range spec.Ports {
		if p := &spec.Ports[i]; p.TLS != nil && p.TLS.At == expose.AtLoadBalancer {
			p.TargetPort = cmp.Or(p.TargetPort, intstr.FromString("http"))
		}
	}
	for _, p := range ports {
		spec.Ports = append(spec.Ports, expose.Port{Name: p.name(), Port: p.Port, Protocol: p.Protocol})
	}
	if spec.ProxyProtocol {
		// Some load balancers put the header ahead of their checks too, and the
		// controller's health port never decodes it.
		checkByConnecting(spec.Ports)
	}
	return spec, nil
}

// checkByConnecting gives a TCP check to each port that has no check of its own.
func checkByConnecting(ports []expose.Port) {
	for i := range ports {
		check := &healthprobe.Check{Protocol: healthprobe.TCP}
		if ports[i].Protocol == corev1.ProtocolUDP {
			check.Port = httpPort
		}
		ports[i].Check = cmp.Or(ports[i].Check, check)
	}
}

func (c Controller) entries(ports []Port, protocol corev1.Protocol) map[string]string {
	entries := map[string]string{}
	for _, p := range ports {
		if p.Protocol == protocol {
			entries[p.key()] = p.entry(c.Spec.ProxyProtocol).String()
		}
	}
	return entries
}

// ConfigMaps returns the ConfigMaps "tcp-services" and "udp-services", for an
// installation without Helm. Name them in the controller's flags
// --tcp-services-configmap and --udp-services-configmap. With PROXY protocol,
// its main ConfigMap needs use-proxy-protocol too.
func (c Controller) ConfigMaps() (tcp, udp *corev1.ConfigMap, err error) {
	ports, err := c.ports(true)
	if err != nil {
		return nil, nil, err
	}
	configMap := func(name string, protocol corev1.Protocol) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: c.Spec.Namespace, Name: name},
			Data:       c.entries(ports, protocol),
		}
	}
	return configMap("tcp-services", corev1.ProtocolTCP), configMap("udp-services", corev1.ProtocolUDP), nil
}

package ingressnginx

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/route"
)

// maxListeners is the most that the Gateway API takes in one Gateway.
const maxListeners = 64

// Gateway returns the same Ports for an implementation of the Gateway API: a
// Gateway of that name and class in the Spec's namespace, then a TCPRoute or
// UDPRoute for each port. They are of version v1, as Gateway API 1.6 serves them.
//
// Each route stands beside its backend, and its listener admits that namespace
// alone, so no ReferenceGrant is needed. The ports that nginx keeps for itself
// are allowed. A named ServicePort and PROXY protocol are not: the API has no
// field for them.
func (c Controller) Gateway(name, class string) ([]*unstructured.Unstructured, error) {
	ports, err := c.ports(false)
	if err == nil {
		err = c.fitsGateway(name, class, ports)
	}
	if err != nil {
		return nil, err
	}
	gateway := route.Kind("Gateway")
	var listeners []any
	var routes []*unstructured.Unstructured
	for _, p := range ports {
		kind, section := string(p.Protocol)+"Route", route.Listener{Protocol: string(p.Protocol), Port: p.Port}.Name()
		listeners = append(listeners, route.Map{
			"name": section, "protocol": string(p.Protocol), "port": int64(p.Port),
			"allowedRoutes": route.Map{
				"kinds": []any{route.Map{"group": gateway.Group, "kind": kind}},
				"namespaces": route.Map{
					"from": "Selector", "selector": route.Map{"matchLabels": route.Map{"kubernetes.io/metadata.name": p.Namespace}},
				},
			},
		})
		r := route.Object(route.Kind(kind), strings.Join([]string{c.Spec.Namespace, name, section}, "-"), nil, route.Map{
			"parentRefs": []any{route.Map{"group": gateway.Group, "kind": gateway.Kind, "namespace": c.Spec.Namespace, "name": name, "sectionName": section}},
			"rules": []any{route.Map{"backendRefs": []any{route.Map{
				"group": "", "kind": "Service", "name": p.Service, "port": int64(p.ServicePort.IntVal), "weight": int64(1),
			}}}},
		})
		r.SetNamespace(p.Namespace)
		routes = append(routes, r)
	}
	front := route.Object(gateway, name, nil, route.Map{"gatewayClassName": class, "listeners": listeners})
	front.SetNamespace(c.Spec.Namespace)
	return append([]*unstructured.Unstructured{front}, routes...), nil
}

func (c Controller) fitsGateway(name, class string, ports []Port) error {
	const policy = "set it in your implementation's own policy, and leave it out of this declaration"
	var faults []error
	refuse := func(wrong bool, what string, kind error, way string) {
		if wrong {
			faults = append(faults, fmt.Errorf("%s is %w for a Gateway: %s", what, kind, way))
		}
	}
	refuse(len(validation.IsDNS1123Label(name)) > 0, fmt.Sprintf("the name %q", name), expose.ErrInvalid, "want a DNS label")
	refuse(len(validation.IsDNS1123Label(c.Spec.Namespace)) > 0, fmt.Sprintf("the namespace %q", c.Spec.Namespace), expose.ErrInvalid, "want a DNS label")
	refuse(len(validation.IsDNS1123Subdomain(class)) > 0, fmt.Sprintf("the class %q", class), expose.ErrInvalid, "name a GatewayClass")
	refuse(len(ports) == 0 || len(ports) > maxListeners, fmt.Sprintf("a list of %d ports", len(ports)), expose.ErrInvalid, fmt.Sprintf("it takes 1 to %d", maxListeners))
	refuse(c.Spec.ProxyProtocol, "proxyProtocol", expose.ErrUnsupported, policy)
	for _, p := range ports {
		refuse(p.ProxyToBackend, "proxyToBackend on port "+p.key(), expose.ErrUnsupported, policy)
		refuse(p.ServicePort.Type == intstr.String, fmt.Sprintf("the servicePort %q of port %d", p.ServicePort.StrVal, p.Port), expose.ErrUnsupported, "give its number")
	}
	return errors.Join(faults...)
}

package lint

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A path is a listener, followed to the pods.
type path struct {
	Listener
	service *Object
	port    corev1.ServicePort
	at      Place // of the port
	pods    []*corev1.Pod
	target  podPort
}

func pathsOf(front *Object, listeners []Listener) (paths []path) {
	for _, listener := range listeners {
		p := path{Listener: listener, service: cmp.Or(listener.Backend, front)}
		i := p.service.tcpPort(listener.Port)
		if i < 0 {
			continue
		}
		p.port, p.at, p.pods = p.service.Service.Spec.Ports[i], p.service.Field(fmt.Sprintf("spec.ports[%d]", i)), p.service.Pods()
		p.target = p.behind(p.port)
		paths = append(paths, p)
	}
	return paths
}

// behind returns the pods' port to which a port of the Service leads.
func (p path) behind(port corev1.ServicePort) podPort {
	if result, ok := p.service.Probe(port.Port); ok {
		return inspect(p.pods, result.TargetPort)
	}
	target := intstr.Parse(port.TargetPort.String())
	return podPort{number: target.IntVal, name: target.StrVal}
}

func (p path) tls() []Finding {
	fix := Fix{Advice: "Make the load balancer's backend protocol agree with the pods, or aim targetPort at their other port."}
	switch {
	case p.StartsTLS && p.target.speaksPlain():
		return []Finding{p.at.Error(BackendProtocolMismatch,
			fmt.Sprintf("the load balancer speaks TLS to %s, whose probe shows that it is plain", p.target), fix)}
	case p.StartsTLS:
	case p.EndsTLS && p.target.speaksTLS():
		return []Finding{p.at.Error(BackendProtocolMismatch,
			fmt.Sprintf("the load balancer sends plain text to %s, whose probe shows that it speaks TLS", p.target), fix)}
	case p.EndsTLS && len(p.pods) > 0 && p.target.name == "https" && !p.target.speaksPlain():
		return []Finding{p.at.Warning(BackendProtocolMismatch,
			fmt.Sprintf("the load balancer sends plain text to %s, which is named https", p.target), fix)}
	case !p.EndsTLS && offersTLS(p.port):
		return p.passedThrough()
	}
	return nil
}

// offersTLS reports whether clients will take the port for a TLS one.
func offersTLS(port corev1.ServicePort) bool {
	if protocol := deref(port.AppProtocol); protocol != "" {
		return hasWord(protocol, "https", "tls", "wss") || port.Port == 443 && hasWord(protocol, "http")
	}
	return hasWord(port.Name, "https") || port.Port == 443 && !hasWord(port.Name, "ssh", "vpn", "openvpn", "turn")
}

func (p path) passedThrough() []Finding {
	report, why := p.at.Error, ""
	switch twin := p.plainTwin(); {
	case p.target.speaksTLS():
		return nil
	case p.target.speaksPlain():
		why = "which its probe shows to be plain"
	case twin != 0:
		why = fmt.Sprintf("which also serves the plain port %d", twin)
	case len(p.pods) > 0 && !slices.ContainsFunc(p.pods, func(pod *corev1.Pod) bool { return len(unmountedSecrets(pod)) == 0 || readsSecrets(pod) }):
		why = "in pods that do not mount their Secret"
	case p.target.number == 80, p.target.name == "http" && !slices.ContainsFunc(p.pods, readsSecrets):
		report, why = p.at.Warning, "which by custom is plain HTTP"
	default:
		return nil
	}
	fix := p.TLSFix
	if fix.yaml("") == "" {
		fix.Advice = "End TLS at the load balancer or at an ingress controller, or serve it from the pods."
	}
	return []Finding{report(TLSNotTerminated, fmt.Sprintf("nothing ends TLS on port %d: the load balancer passes it to %s, %s", p.port.Port, p.target, why), fix)}
}

// plainTwin returns a plain HTTP port of the Service with the same target, or zero.
func (p path) plainTwin() int32 {
	for _, other := range p.service.Service.Spec.Ports {
		plain := other.Port == 80 || other.Name == "http" || deref(other.AppProtocol) == "http"
		if !plain || other.Protocol != corev1.ProtocolTCP || offersTLS(other) {
			continue
		}
		if other.TargetPort == p.port.TargetPort || p.target.number != 0 && p.behind(other).number == p.target.number {
			return other.Port
		}
	}
	return 0
}

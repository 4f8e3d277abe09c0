package tlsrollout

import (
	"context"
	"crypto/tls"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Mode is how an application treats TLS. Neighbouring modes must be able to
// talk to each other, in both directions.
type Mode string

// The modes, in order.
const (
	// Plain neither serves nor dials TLS.
	Plain Mode = "plain"
	// Permissive serves both plain text and TLS and demands no certificate. It
	// dials TLS, with its certificate, to every peer that offers it; if the
	// application cannot do that, see [Workload].SeparateOutgoing.
	Permissive Mode = "permissive"
	// Outgoing serves as Permissive does, and dials only TLS. It is skipped
	// unless [Workload].SeparateOutgoing is set.
	Outgoing Mode = "outgoing"
	// Strict serves only TLS, and verifies its peers.
	Strict Mode = "strict"
)

// Kind is a kind of workload.
type Kind string

// The kinds that can be rolled.
const (
	StatefulSet Kind = "StatefulSet"
	Deployment  Kind = "Deployment"
	DaemonSet   Kind = "DaemonSet"
)

// Workload names a workload and says how to switch it and how to test it.
type Workload struct {
	Kind      Kind
	Namespace string
	Name      string

	// Switch configures the application for a mode. It either edits the pod
	// template, which is then written for it, or makes the change itself, with
	// Helm for one. It may be called again with the same mode, and with Plain
	// must undo all that it did.
	Switch func(ctx context.Context, mode Mode, template *corev1.PodTemplateSpec) error
	// SeparateOutgoing is for an application that still dials plain text when
	// it is permissive, as Consul 1.7 does, and so cannot reach a strict peer.
	// It adds a roll to [Outgoing] before any pod turns strict.
	SeparateOutgoing bool

	// Ports are the container ports that turn to TLS. Each is tested on every
	// changed pod, and HTTP and gRPC probes of them are moved in step.
	Ports []Port
	// TLS is how a legitimate peer dials those ports: its roots, its
	// certificate and the server's name. An empty name means the pod's IP.
	TLS *tls.Config
	// Dial connects to a port of a pod, up to where the handshake begins. Set
	// it to go through a tunnel or to send a preamble. Nil dials the pod's IP.
	Dial func(ctx context.Context, pod *corev1.Pod, port int32) (net.Conn, error)

	// Gate, if set, is the application's own test of a ready pod that runs in
	// the given mode, such as "it has rejoined the quorum". It is asked often.
	// An error that wraps [ErrNotYet] means wait; any other halts the rollout.
	Gate func(ctx context.Context, pod *corev1.Pod, mode Mode) error

	// LoadBalancer, if set, has its health check moved in step.
	LoadBalancer *LoadBalancer
}

// Port is a container port that turns to TLS.
type Port struct {
	Port int32
	// Mutual says that in [Strict] mode the port demands a client certificate.
	// Neither a kubelet nor a load balancer has one, so their checks of such a
	// port stay TCP.
	Mutual bool
}

// id names the workload in messages and in the record.
func (w *Workload) id() string { return string(w.Kind) + " " + w.Namespace + "/" + w.Name }

// beforeStrict returns the last mode in which the workload serves plain text.
func (w *Workload) beforeStrict() Mode {
	if w.SeparateOutgoing {
		return Outgoing
	}
	return Permissive
}

func (w *Workload) port(number int32) (Port, bool) {
	i := slices.IndexFunc(w.Ports, func(p Port) bool { return p.Port == number })
	if i < 0 {
		return Port{}, false
	}
	return w.Ports[i], true
}

func (w *Workload) validate() error {
	switch {
	case !slices.Contains([]Kind{StatefulSet, Deployment, DaemonSet}, w.Kind):
		return refusef("kind %q is none of StatefulSet, Deployment and DaemonSet", w.Kind)
	case w.Namespace == "" || w.Name == "":
		return refusef("%s needs both a Namespace and a Name", w.id())
	case w.Switch == nil:
		return refusef("%s needs a Switch that configures the application", w.id())
	case len(w.Ports) == 0:
		return refusef("%s needs the Ports that turn to TLS, so that the gates can test them", w.id())
	case w.TLS == nil:
		return refusef("%s needs a TLS configuration for the gates to dial with", w.id())
	case w.LoadBalancer != nil && w.LoadBalancer.Client == nil:
		return refusef("the LoadBalancer of %s needs a Client", w.id())
	}
	for _, p := range w.Ports {
		first, _ := w.port(p.Port)
		switch {
		case len(validation.IsValidPortNum(int(p.Port))) > 0:
			return refusef("port %d of %s is not between 1 and 65535", p.Port, w.id())
		case first != p:
			return refusef("port %d of %s is listed both as mutual and as not", p.Port, w.id())
		case p.Mutual && len(w.TLS.Certificates) == 0 && w.TLS.GetClientCertificate == nil:
			return refusef("port %d of %s is mutual, so TLS needs a client certificate", p.Port, w.id())
		}
	}
	return nil
}

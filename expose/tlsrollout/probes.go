package tlsrollout

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// movedProbe is an HTTP or gRPC probe of a port that turns to TLS.
type movedProbe struct {
	Was    corev1.ProbeHandler `json:"was"`
	Mutual bool                `json:"mutual,omitempty"`
}

// in returns the form of the probe that works in a mode. TCP works in every
// mode, so a pod is safe whichever of its configuration and its probe changes
// first. The kubelet has no client certificate and no TLS for gRPC.
func (p movedProbe) in(mode Mode) corev1.ProbeHandler {
	h := *p.Was.DeepCopy()
	switch {
	case mode == Plain:
		return h
	case mode == Strict && h.HTTPGet != nil && !p.Mutual:
		h.HTTPGet.Scheme = corev1.URISchemeHTTPS
		return h
	}
	return corev1.ProbeHandler{TCPSocket: requestTarget(h)}
}

// requestTarget returns where an HTTP or gRPC probe connects, else nil.
func requestTarget(h corev1.ProbeHandler) *corev1.TCPSocketAction {
	switch {
	case h.HTTPGet != nil:
		return &corev1.TCPSocketAction{Host: h.HTTPGet.Host, Port: h.HTTPGet.Port}
	case h.GRPC != nil:
		return &corev1.TCPSocketAction{Port: intstr.FromInt32(h.GRPC.Port)}
	}
	return nil
}

type containerProbe struct {
	*corev1.Probe
	container *corev1.Container
}

// probesOf yields every probe, as "container/readiness" and the like. A
// liveness or startup probe left in plain text would kill a strict pod.
func probesOf(pod *corev1.PodSpec) iter.Seq2[string, containerProbe] {
	return func(yield func(string, containerProbe) bool) {
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			kinds := []string{"readiness", "liveness", "startup"}
			for i, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
				if probe != nil && !yield(c.Name+"/"+kinds[i], containerProbe{probe, &c}) {
					return
				}
			}
		}
	}
}

func probesToMove(w *Workload, pod *corev1.PodSpec) map[string]movedProbe {
	moved := map[string]movedProbe{}
	for name, probe := range probesOf(pod) {
		target := requestTarget(probe.ProbeHandler)
		if target == nil {
			continue
		}
		if port, listed := w.port(portNumber(probe.container, target.Port)); listed {
			moved[name] = movedProbe{Was: probe.ProbeHandler, Mutual: port.Mutual}
		}
	}
	return moved
}

// portNumber resolves a probe's port as the kubelet does.
func portNumber(c *corev1.Container, port intstr.IntOrString) int32 {
	for _, p := range c.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			return p.ContainerPort
		}
	}
	return int32(port.IntValue())
}

// moveProbes gives each moved probe its form for the mode. One that the
// application's Switch has made into something else is left to it.
func moveProbes(pod *corev1.PodSpec, moved map[string]movedProbe, mode Mode) {
	for name, probe := range probesOf(pod) {
		p, ok := moved[name]
		isForm := func(m Mode) bool { return equality.Semantic.DeepEqual(probe.ProbeHandler, p.in(m)) }
		if ok && slices.ContainsFunc([]Mode{Plain, Permissive, Strict}, isForm) {
			probe.ProbeHandler = p.in(mode)
		}
	}
}

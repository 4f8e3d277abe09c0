package azuretarget

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/healthprobe"
)

// probes reports probe settings that fail or do nothing, and describes each
// listener so that its probe can be compared with the pods'.
func (l *linter) probes() {
	var anyProbe, anyHTTP bool
	reason := "no port has a probe"
	for i, port := range l.Spec.Ports {
		p, whyNot := l.target.probe(l.service, port)
		var check *lint.Check
		if whyNot == "" {
			anyProbe, anyHTTP = true, anyHTTP || p.protocol.IsHTTP()
			check = l.probe(i, p)
		} else if !l.shadowed(port) {
			n := port.Port
			reason = whyNot
			l.ignored(whyNot, probeProtocol.Port(n).Name(), probePath.Port(n).Name(), probePort.Port(n).Name(),
				probeInterval.Port(n).Name(), probeCount.Port(n).Name())
		}
		if isTCP(port) && !noRule.Port(port.Port).Or(l.Annotations, false) {
			l.report.Listeners = append(l.report.Listeners, lint.Listener{Port: port.Port, Check: check, SendsProxy: sendsProxyHeader(l.Annotations), TLSFix: lint.Fix{
				Advice: "Azure's load balancer cannot end TLS. Send this port to an ingress controller and give an Ingress or Gateway the certificate, or serve TLS from the pod.",
			}})
		}
	}
	switch {
	case !anyProbe:
		l.ignored(reason, wholeProtocol.Name(), wholePath.Name())
		if l.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
			interval, count := l.timing(l.Spec.HealthCheckNodePort)
			l.window(0, interval, count)
		}
	case !anyHTTP && !l.hasPerPortProtocols():
		l.pathWithoutProtocol(wholePath.Name(), wholeProtocol.Name())
	}
}

// shadowed reports a UDP or SCTP port whose keys belong to a TCP port of the same number.
func (l *linter) shadowed(port corev1.ServicePort) bool {
	return !isTCP(port) && slices.ContainsFunc(l.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && isTCP(p) })
}

func (l *linter) hasPerPortProtocols() bool {
	return slices.ContainsFunc(l.Spec.Ports, func(p corev1.ServicePort) bool { return probeProtocol.Port(p.Port).In(l.Annotations) })
}

// probe lints the probe of port i, and returns what it asks the pods, if known.
func (l *linter) probe(i int, p probe) *lint.Check {
	port := l.Spec.Ports[i]
	n := port.Port
	l.window(n, p.interval, p.count)
	if !p.protocol.IsHTTP() {
		l.pathWithoutProtocol(probePath.Port(n).Name(), probeProtocol.Port(n).Name())
	}
	l.probeUnderLocal(n)
	if p.through == nil {
		l.probeOnNode(port, p.nodePort)
		return nil
	}
	if allocate := l.Spec.AllocateLoadBalancerNodePorts; allocate != nil && !*allocate && p.through.NodePort == 0 {
		l.add(l.obj.Field("spec.allocateLoadBalancerNodePorts").Error(lint.Unsupported,
			fmt.Sprintf("the probe of port %d needs a node port, and there is none", n),
			lint.Fix{Fields: map[string]any{"spec.allocateLoadBalancerNodePorts": true}}))
	}
	check := &lint.Check{Protocol: p.protocol, Path: p.path, At: l.blame(i), Fix: l.agreeWithPods(n)}
	if p.through.Port != n {
		check.ServicePort = p.through.Port
	}
	return check
}

// window reports an interval and a count that are each valid but too long together.
func (l *linter) window(port, interval, count int32) {
	if interval*count <= maxWindow {
		return
	}
	key := probeCount.Port(port).Name()
	if !probeCount.Port(port).In(l.Annotations) && !probeInterval.Port(port).In(l.Annotations) {
		key = wholeCount.Name()
	}
	finding := l.obj.Annotation(key).Error(lint.InvalidAnnotation,
		fmt.Sprintf("a probe interval of %d s times a count of %d is not under 120 s, so the controller fails the whole Service", interval, count),
		lint.Fix{Annotations: map[string]string{key: strconv.Itoa(int(maxWindow / interval))}})
	if !slices.Contains(l.report.Findings, finding) {
		l.add(finding)
	}
}

func (l *linter) pathWithoutProtocol(pathKey, protocolKey string) {
	if _, ok := l.Annotations[pathKey]; ok {
		l.add(l.obj.Annotation(pathKey).Warning(lint.IgnoredAnnotation,
			"annotation "+pathKey+" has no effect: the probe is a TCP one",
			lint.Fix{Annotations: map[string]string{protocolKey: "http"}}))
	}
}

func (l *linter) probeUnderLocal(port int32) {
	if l.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		return
	}
	key := probePort.Port(port)
	switch {
	case !sendsProxyHeader(l.Annotations):
		l.add(l.obj.Annotation(key.Name()).Warning(lint.HealthCheckMismatch,
			"annotation "+key.Name()+" replaces the check by which traffic policy Local finds the nodes that have a ready pod",
			lint.Fix{Remove: []string{key.Name()}}))
	case !key.In(l.Annotations) && !probeProtocol.Port(port).In(l.Annotations):
		l.add(l.obj.Annotation(plsProxy.Name()).Warning(lint.ProxyProtocolMismatch,
			fmt.Sprintf("kube-proxy cannot read a PROXY header, so traffic policy Local loses its usual probe, and port %d names no other", port),
			lint.Fix{Annotations: map[string]string{key.Name(): strconv.Itoa(int(port)), probeProtocol.Port(port).Name(): "tcp"}}))
	}
}

// probeOnNode judges a probe port that is none of the Service's.
func (l *linter) probeOnNode(port corev1.ServicePort, number int32) {
	key := probePort.Port(port.Port).Name()
	if number == 0 {
		l.add(l.obj.Annotation(key).Error(lint.PortNotFound,
			"annotation "+key+" names no port of the Service, so the controller fails the whole Service",
			lint.Fix{Advice: "Give the name or number of a Service port, or else:", Remove: []string{key}}))
		return
	}
	inPod, onHost := podPort(l.obj.Pods(), number)
	isTarget := slices.ContainsFunc(l.Spec.Ports, func(p corev1.ServicePort) bool { return p.TargetPort.IntVal == number })
	if onHost || !inPod && !isTarget {
		return
	}
	message := fmt.Sprintf("%d is a port of the pods, but the load balancer probes that number on the nodes", number)
	fix := lint.Fix{
		Advice:      fmt.Sprintf("Add a named Service port %d with that targetPort, and keep it off the load balancer:", number),
		Annotations: map[string]string{noRule.Port(number).Name(): "true"},
	}
	if port.TargetPort.IntVal == number {
		fix = lint.Fix{Remove: []string{key}}
	}
	if len(l.obj.Pods()) == 0 { // they may be on the host's network
		l.add(l.obj.Annotation(key).Warning(lint.HealthCheckMismatch, message, fix))
	} else {
		l.add(l.obj.Annotation(key).Error(lint.HealthCheckMismatch, message, fix))
	}
}

// podPort reports whether the pods serve a port, and whether on the node too.
func podPort(pods []*corev1.Pod, number int32) (inPod, onHost bool) {
	for _, pod := range pods {
		onHost = onHost || pod.Spec.HostNetwork
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			for _, p := range c.Ports {
				inPod, onHost = inPod || p.ContainerPort == number, onHost || p.HostPort == number
			}
			if r := c.ReadinessProbe; r != nil && r.HTTPGet != nil && r.HTTPGet.Port.IntVal == number {
				inPod = true
			}
		}
	}
	return inPod, onHost
}

// blame returns the setting that decides the request of port i's probe.
func (l *linter) blame(i int) lint.Place {
	port := l.Spec.Ports[i]
	for _, key := range []string{probePath.Port(port.Port).Name(), wholePath.Name(), probeProtocol.Port(port.Port).Name()} {
		if _, ok := l.Annotations[key]; ok {
			return l.obj.Annotation(key)
		}
	}
	if port.AppProtocol != nil {
		return l.obj.Field(fmt.Sprintf("spec.ports[%d].appProtocol", i))
	}
	return l.obj.Annotation(wholeProtocol.Name())
}

// agreeWithPods returns the annotations for the readiness probe's request, or
// for a TCP probe where the load balancer cannot make it on the traffic port.
func (l *linter) agreeWithPods(port int32) lint.Fix {
	fix := lint.Fix{Annotations: map[string]string{}}
	check := healthprobe.Check{Protocol: healthprobe.TCP}
	if r, ok := l.obj.Probe(port); ok && r.Check.Protocol.IsHTTP() && r.Check.Host == "" && r.OnTrafficPort() {
		check = r.Check
	}
	renderRequest(fix.Annotations, port, check)
	if key := probePort.Port(port); key.In(l.Annotations) {
		fix.Remove = append(fix.Remove, key.Name())
	}
	if key := probePath.Port(port); key.In(l.Annotations) && !check.Protocol.IsHTTP() {
		fix.Remove = append(fix.Remove, key.Name())
	}
	return fix
}

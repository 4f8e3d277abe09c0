package awstarget

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/healthprobe"
)

const (
	kubeProxyPort               = 10256
	firstNodePort, lastNodePort = 30000, 32767
)

func (r *serviceReview) checksNodes() bool {
	return r.delegated(r.svc.Spec.ExternalTrafficPolicy) != ""
}

func (r *serviceReview) local() bool {
	return r.mode.toNodes() && r.svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func (r *serviceReview) sendsProxy() bool {
	return slices.ContainsFunc(r.svc.Spec.Ports, func(p corev1.ServicePort) bool { return r.k.sendsProxy(r.a, p.Port) })
}

func (r *serviceReview) lintProxy() {
	if r.mode == classic || !r.sendsProxy() {
		return
	}
	k := r.k.check
	key := r.k.attributes.Name()
	if r.mode != legacyNLB && r.k.proxy.In(r.a) {
		key = r.k.proxy.Name()
	}
	if r.local() && !k.port.In(r.a) && k.protocol.Or(r.a, healthprobe.HTTP) != healthprobe.TCP {
		fix := lint.Fix{Advice: "The header keeps the client's address, so policy Local is not needed. IP targets work too.",
			Fields: map[string]any{"spec.externalTrafficPolicy": "Cluster"}}
		r.fail(lint.ProxyProtocolMismatch, key, fix, "with traffic policy Local the check goes to kube-proxy, which fails on the PROXY header that checks carry too")
	}
}

func (r *serviceReview) lintCheck() {
	k := r.k.check
	switch {
	case r.mode == classic:
		r.lintTimeout(k, r.a, 10, 5, 1)
	case r.mode != legacyNLB && r.local():
		r.lintTimeout(k, r.a, 10, 6, 0)
	case r.mode != legacyNLB:
		r.lintTimeout(k, r.a, 10, 10, 0)
	}
	r.lintCheckPort(k, r.a, r.svc, r.mode.toNodes())
	protocol, stated := k.protocol.Get(r.a)
	switch path := k.path.Or(r.a, "/healthz"); {
	case !r.local():
		if !protocol.IsHTTP() && k.path.In(r.a) && (stated || !k.protocol.In(r.a)) && !r.checksNodes() {
			r.warn(lint.IgnoredAnnotation, k.path.Name(), set(k.protocol.Name(), "HTTP"), "the check only connects, so its path is not asked for")
		}
	case k.port.In(r.a):
	case stated && protocol != healthprobe.HTTP:
		report := r.fail
		if protocol == healthprobe.TCP {
			report = r.warn
		}
		report(lint.HealthCheckMismatch, k.protocol.Name(), remove(k.protocol.Name()),
			"with traffic policy Local the check goes to kube-proxy, which tells only by plain HTTP whether a node has a pod, and %s is asked for", protocol)
	case path != "/healthz":
		r.warn(lint.HealthCheckMismatch, k.path.Name(), remove(k.path.Name()), "with traffic policy Local the check goes to kube-proxy, so the pods are never asked for this path")
	}
}

// lintTimeout compares the timeout, or its default, with the interval, which must
// exceed it by gap.
func (r *review) lintTimeout(k checkKeys, a map[string]string, interval, timeout, gap int32) {
	interval, timeout = k.interval.Or(a, interval), k.timeout.Or(a, timeout)
	_, validInterval := k.interval.Get(a)
	_, validTimeout := k.timeout.Get(a)
	if timeout+gap <= interval || validInterval != k.interval.In(a) || validTimeout != k.timeout.In(a) {
		return
	}
	key, which := k.timeout.Name(), "timeout"
	if !validTimeout {
		key, which = k.interval.Name(), "default timeout"
	}
	r.fail(lint.InvalidAnnotation, key, set(k.timeout.Name(), strconv.Itoa(int(interval-1))),
		"AWS refuses a check whose %s, %d s, is too long for its interval of %d s", which, timeout, interval)
}

// lintCheckPort checks that the check's port exists where the check lands.
func (r *review) lintCheckPort(k checkKeys, a map[string]string, svc *corev1.Service, toNodes bool) {
	ref, key := k.port.Or(a, trafficPort), k.port.Name()
	fix := set(key, trafficPort)
	number, err := strconv.Atoi(ref)
	named := slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == ref })
	switch {
	case ref == trafficPort:
	case err != nil && named < 0:
		r.fail(lint.PortNotFound, key, fix, "the check's port %q is not the name of a port of Service %s", ref, svc.Name)
	case err != nil && !toNodes && svc.Spec.Ports[named].TargetPort.StrVal != "":
		r.fail(lint.InvalidAnnotation, key, advise("Give the container port's number."),
			"the controller cannot resolve the check's port %q, because its targetPort is a name too", ref)
	case err == nil && toNodes && !listensOnNodes(svc, r.podsOf(svc), int32(number)):
		if svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && r.obj.Service != nil {
			fix = remove(key)
		}
		if isPodPort(svc, r.podsOf(svc), int32(number)) {
			r.fail(lint.HealthCheckMismatch, key, fix, "the check goes to port %d of each node, but that is a port of the Service or its pods", number)
		} else {
			r.warn(lint.HealthCheckMismatch, key, fix, "the check goes to port %d of each node, which is not a node port", number)
		}
	}
}

func (r *review) podsOf(svc *corev1.Service) []*corev1.Pod {
	if r.obj.Service != nil {
		return r.obj.Pods()
	}
	return r.obj.Lookup("Service", svc.Name).Pods()
}

func listensOnNodes(svc *corev1.Service, pods []*corev1.Pod, port int32) bool {
	if port == kubeProxyPort || port == svc.Spec.HealthCheckNodePort || firstNodePort <= port && port <= lastNodePort {
		return true
	}
	return slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == port }) ||
		slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Spec.HostNetwork || declares(pod, func(p corev1.ContainerPort) bool { return p.HostPort == port })
		})
}

func isPodPort(svc *corev1.Service, pods []*corev1.Pod, port int32) bool {
	// Without pods, the port may yet be a host port.
	return len(pods) > 0 && (slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port || p.TargetPort.IntVal == port }) ||
		slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return declares(pod, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
		}))
}

func declares(pod *corev1.Pod, match func(corev1.ContainerPort) bool) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, match)
	})
}

func (r *serviceReview) describeListeners() {
	k := r.k
	_, validPorts := k.tlsPorts.Get(r.a)
	backend := k.backendProtocol.Or(r.a, "")
	for i, p := range r.svc.Spec.Ports {
		if p.Protocol != corev1.ProtocolTCP {
			continue
		}
		tls := k.endsTLS(r.a, p)
		l := lint.Listener{
			Port:       p.Port,
			EndsTLS:    tls,
			SendsProxy: k.sendsProxy(r.a, p.Port),
			StartsTLS:  tls && (backend == "ssl" || backend == "https" && r.mode == classic),
			TLSFix: lint.Fix{Advice: "End TLS at the load balancer: give the ARN of a certificate in ACM in " + k.certificates.Name() + ".",
				Annotations: map[string]string{k.tlsPorts.Name(): strconv.Itoa(int(p.Port))}},
		}
		// A Classic Load Balancer checks its first port only.
		if !r.checksNodes() && (r.mode != classic || i == 0) {
			l.Check = r.describeCheck(k.check, r.a, r.svc, r.mode, healthprobe.TCP)
		}
		if l.Check != nil {
			l.Check.Fix = r.checkFix(r.obj, k.check, !r.sendsProxy(), r.svc.Spec.Ports)
		}
		if validPorts || !k.tlsPorts.In(r.a) {
			r.Listeners = append(r.Listeners, l)
		}
	}
}

// describeCheck returns what reaches the pods, or nil if that is unknown.
func (r *review) describeCheck(k checkKeys, a map[string]string, svc *corev1.Service, m mode, protocol healthprobe.Protocol) *lint.Check {
	stated, valid := k.protocol.Get(a)
	if valid != k.protocol.In(a) || stated == "SSL" {
		return nil
	}
	check := &lint.Check{Protocol: cmp.Or(stated, protocol)}
	if check.Protocol.IsHTTP() {
		check.Path = cmp.Or(a[k.path.Name()], "/")
		check.Lenient = !m.legacy() && accepts(k.codes.Or(a, "200"), 404)
	}
	for _, key := range []string{k.protocol.Name(), k.port.Name(), k.path.Name()} {
		if hasKey(r.a, key) {
			check.At = r.at(key)
		}
	}
	ref := k.port.Or(a, trafficPort)
	number, _ := strconv.Atoi(ref)
	for _, p := range svc.Spec.Ports {
		if p.Name == ref || m.toNodes() && number != 0 && p.NodePort == int32(number) {
			check.ServicePort = p.Port
		}
	}
	switch {
	case ref == trafficPort:
		check.ServicePort = 0
	case check.ServicePort != 0:
	case m.toNodes() || number == 0:
		return nil
	default:
		check.ContainerPort = int32(number)
	}
	return check
}

// checkFix returns the annotations that lbkit itself would write for the ports.
func (t target) checkFix(service *lint.Object, k checkKeys, otherPort bool, ports []corev1.ServicePort) lint.Fix {
	var results []healthprobe.Result
	for _, p := range ports {
		if result, ok := service.Probe(p.Port); ok {
			results = append(results, result)
		}
	}
	limits := t.mode.checkLimits()
	limits.OtherPort = limits.OtherPort && otherPort
	results = healthprobe.Fit(limits, results...)
	if len(results) == 0 || slices.ContainsFunc(results, func(r healthprobe.Result) bool { return r.Fidelity == healthprobe.Unsupported }) {
		return advise("Give a path at which the pods answer with success in " + k.path.Name() + ".")
	}
	fix := lint.Fix{Annotations: map[string]string{}}
	t.renderCheck(fix.Annotations, k, results)
	if !k.path.In(fix.Annotations) && k.path.In(service.Annotations) {
		fix.Remove = []string{k.path.Name()}
	}
	return fix
}

package healthprobe

import "slices"

// shareRequest leaves the ports of a Service with one request: theirs if they
// all make the same, else a TCP connect to each traffic port.
func (l Limits) shareRequest(ports service) {
	checked := ports.checked()
	if len(checked) == 0 || sameRequest(checked) {
		return
	}
	const why = "the load balancer has one check for all ports of a Service, and they need different ones; put this port in a Service of its own"
	for _, r := range checked {
		if r.Check.Protocol == TCP && r.OnTrafficPort() {
			continue
		}
		r.note(PortsDisagree, why)
		if ports.takesTCP(r) {
			l.fallBack(r, r.TargetPort)
		} else {
			r.dropCheck(Unsupported, NotTCP, noTCPTwin, r.Protocol)
		}
	}
}

// sameRequest reports whether one request serves all ports, sent either to
// each port's own traffic port or to one fixed port.
func sameRequest(ports service) bool {
	all := func(holds func(*Result) bool) bool {
		return !slices.ContainsFunc(ports, func(r *Result) bool { return !holds(r) })
	}
	first := ports[0].Check
	return all(func(r *Result) bool {
		c := r.Check.withTimingsOf(first)
		c.Port = first.Port
		return c == first
	}) && (all((*Result).OnTrafficPort) || all(func(r *Result) bool { return r.Check.Port == first.Port }))
}

// shareTimings gives every port the largest of each number, so that none is
// taken out of service sooner than its own probe would have it.
func shareTimings(ports service) {
	var most Check
	for _, r := range ports {
		most.IntervalSeconds = max(most.IntervalSeconds, r.Check.IntervalSeconds)
		most.TimeoutSeconds = max(most.TimeoutSeconds, r.Check.TimeoutSeconds)
		most.HealthyThreshold = max(most.HealthyThreshold, r.Check.HealthyThreshold)
		most.UnhealthyThreshold = max(most.UnhealthyThreshold, r.Check.UnhealthyThreshold)
	}
	for _, r := range ports {
		if shared := r.Check.withTimingsOf(most); shared != r.Check {
			r.Check = shared
			r.adjust(PortsDisagree, "the load balancer has one set of timings for all ports of a Service, so the largest of each is used")
		}
	}
}

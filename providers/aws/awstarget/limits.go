package awstarget

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

func (t target) Limits(spec expose.Spec) healthprobe.Limits {
	if why := t.delegated(spec.TrafficPolicy); why != "" {
		return healthprobe.Limits{Delegated: why}
	}
	l := t.mode.checkLimits()
	// Checks carry the PROXY header too, which only a traffic port expects.
	l.OtherPort = l.OtherPort && !spec.ProxyProtocol
	if t.mode == legacyNLB {
		// The controller sends no timeout, and AWS refuses an interval below its
		// default one, which is up to 10 seconds.
		l.Interval.Min = 10
	}
	return l
}

// delegated says why the load balancer checks nodes rather than the Service, or
// returns "".
func (t target) delegated(policy corev1.ServiceExternalTrafficPolicy) string {
	switch {
	case t.mode.toNodes() && policy == corev1.ServiceExternalTrafficPolicyLocal:
		return "with traffic policy Local the load balancer asks kube-proxy whether each node has a ready pod"
	case t.mode.legacy() && t.config.SharedProbe:
		return "in the shared probe mode the load balancer checks kube-proxy on each node"
	}
	return ""
}

func (m mode) checkLimits() healthprobe.Limits {
	l := healthprobe.Limits{
		Protocols:          []healthprobe.Protocol{healthprobe.TCP, healthprobe.HTTP, healthprobe.HTTPS},
		OtherPort:          !m.toNodes(),
		MaxPathLength:      1024,
		StatusCodes:        healthprobe.Range{Min: 200, Max: 599},
		Interval:           healthprobe.Range{Min: 5, Max: 300},
		Timeout:            healthprobe.Range{Min: 2, Max: 120},
		HealthyThreshold:   healthprobe.Range{Min: 2, Max: 10},
		UnhealthyThreshold: healthprobe.Range{Min: 2, Max: 10},
		TimeoutRule:        healthprobe.TimeoutAtMostInterval,
		UDP:                healthprobe.UDPCheckedOverTCP,
		PerService:         true,
	}
	switch m {
	case alb:
		// Its gRPC check passes on the call's status and never reads the answer,
		// so it would take NOT_SERVING for healthy.
		l.Protocols = []healthprobe.Protocol{healthprobe.HTTP, healthprobe.HTTPS}
		l.StatusCodes.Max, l.TimeoutRule, l.UDP = 499, healthprobe.TimeoutBelowInterval, healthprobe.UDPUnsupported
	case legacyNLB:
		l.StatusCodes.Max, l.Timeout, l.TimeoutRule = 399, healthprobe.Range{}, 0
	case classic:
		l.StatusCodes.Max, l.Timeout.Max = 200, 60
		l.TimeoutRule, l.UDP = healthprobe.TimeoutBelowInterval, healthprobe.UDPUnsupported
	}
	return l
}

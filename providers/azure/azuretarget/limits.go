package azuretarget

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

// The controller fails the whole sync for a probe outside these. The minimums
// are also its defaults.
const (
	minInterval = 5
	minCount    = 2
	maxWindow   = 119 // seconds: interval times count
)

func (t target) Limits(spec expose.Spec) healthprobe.Limits {
	// One rule for all ports has one probe, and would open a health port too.
	oneRule := spec.Scope == expose.Internal && haPorts.Or(spec.Annotations, false)
	return healthprobe.Limits{
		Delegated:          t.delegation(spec.TrafficPolicy, spec.Annotations),
		Protocols:          []healthprobe.Protocol{healthprobe.HTTP, healthprobe.HTTPS, healthprobe.TCP},
		OtherPort:          !oneRule,
		PerService:         oneRule,
		StatusCodes:        healthprobe.Range{Min: http.StatusOK, Max: http.StatusOK},
		Interval:           healthprobe.Range{Min: minInterval, Max: maxWindow / minCount},
		UnhealthyThreshold: healthprobe.Range{Min: minCount, Max: maxWindow / minInterval},
		SharedThreshold:    true,
		MaxWindowSeconds:   maxWindow,
		UDP:                healthprobe.UDPUnchecked,
	}
}

// delegation says why the load balancer checks nodes, or is empty if it does not.
func (t target) delegation(policy corev1.ServiceExternalTrafficPolicy, annotations map[string]string) string {
	local := policy == corev1.ServiceExternalTrafficPolicyLocal
	switch {
	case local && !sendsProxyHeader(annotations):
		return "with traffic policy Local the load balancer asks kube-proxy whether a node has a ready pod"
	case !local && t.config.SharedProbe:
		return "in shared probe mode the load balancer checks kube-proxy on each node"
	}
	return ""
}

// sendsProxyHeader reports a private link service with PROXY protocol. Probes
// then carry the header too, which kube-proxy cannot read, so the controller
// probes the ports themselves even under traffic policy Local.
func sendsProxyHeader(annotations map[string]string) bool {
	return plsCreate.Or(annotations, false) && plsProxy.Or(annotations, false)
}

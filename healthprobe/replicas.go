package healthprobe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// readAlike reports whether readPod must give both pods the same ports and check,
// whatever the Service. It compares every field that readPod reads.
func readAlike(a, b *corev1.Pod) bool {
	return sameContainers(a.Spec.Containers, b.Spec.Containers) && sameContainers(a.Spec.InitContainers, b.Spec.InitContainers)
}

// sameContainers goes by index, because a Container is too large to copy.
func sameContainers(as, bs []corev1.Container) bool {
	if len(as) != len(bs) {
		return false
	}
	for i := range as {
		a, b := &as[i], &bs[i]
		if !slices.Equal(a.Ports, b.Ports) || !ptr.Equal(a.RestartPolicy, b.RestartPolicy) || !sameProbe(a.ReadinessProbe, b.ReadinessProbe) {
			return false
		}
	}
	return true
}

func sameProbe(a, b *corev1.Probe) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.PeriodSeconds == b.PeriodSeconds && a.TimeoutSeconds == b.TimeoutSeconds &&
		a.SuccessThreshold == b.SuccessThreshold && a.FailureThreshold == b.FailureThreshold &&
		(a.Exec == nil) == (b.Exec == nil) && sameGet(a.HTTPGet, b.HTTPGet) && ptr.Equal(a.TCPSocket, b.TCPSocket) && sameGRPC(a.GRPC, b.GRPC)
}

func sameGet(a, b *corev1.HTTPGetAction) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Path == b.Path && a.Port == b.Port && a.Host == b.Host && a.Scheme == b.Scheme && slices.Equal(a.HTTPHeaders, b.HTTPHeaders)
}

func sameGRPC(a, b *corev1.GRPCAction) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Port == b.Port && ptr.Equal(a.Service, b.Service)
}

package healthprobe

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// Index finds the pods of a Service without reading all pods, for callers that
// resolve many Services. Its methods give the same answers as the functions of
// the same names. It is a snapshot, safe for concurrent use as long as the pods
// are not changed. The zero Index has no pods.
type Index struct {
	byLabel map[string]map[label]*[]*corev1.Pod // by namespace first
}

// NewIndex indexes pods and stand-ins from [FromTemplate], in time and memory
// proportional to the number of their labels. It does not copy them.
func NewIndex(pods []*corev1.Pod) *Index {
	ix := &Index{byLabel: map[string]map[label]*[]*corev1.Pod{}}
	for _, pod := range pods {
		if !live(pod) {
			continue
		}
		namespace := namespaceOf(&pod.ObjectMeta)
		byLabel := ix.byLabel[namespace]
		if byLabel == nil {
			byLabel = map[label]*[]*corev1.Pod{}
			ix.byLabel[namespace] = byLabel
		}
		for key, value := range pod.Labels {
			bearers := byLabel[label{key, value}]
			if bearers == nil {
				bearers = new([]*corev1.Pod)
				byLabel[label{key, value}] = bearers
			}
			*bearers = append(*bearers, pod)
		}
	}
	return ix
}

// Select is [Select] over the indexed pods.
func (ix *Index) Select(svc *corev1.Service) []*corev1.Pod { return Select(svc, ix.candidates(svc)) }

// Resolve is [Resolve] over the indexed pods.
func (ix *Index) Resolve(svc *corev1.Service, port corev1.ServicePort) (Result, error) {
	return Resolve(svc, port, ix.candidates(svc))
}

// ResolveBackend is [ResolveBackend] over the indexed pods.
func (ix *Index) ResolveBackend(svc *corev1.Service, backend networkingv1.IngressServiceBackend) (Result, error) {
	return ResolveBackend(svc, backend, ix.candidates(svc))
}

// candidates returns the pods that bear the rarest label of the selector.
func (ix *Index) candidates(svc *corev1.Service) []*corev1.Pod {
	if svc == nil {
		return nil
	}
	byLabel := ix.byLabel[namespaceOf(&svc.ObjectMeta)]
	var fewest []*corev1.Pod
	for key, value := range svc.Spec.Selector {
		bearers := byLabel[label{key, value}]
		if bearers == nil {
			return nil
		}
		if fewest == nil || len(*bearers) < len(fewest) {
			fewest = *bearers
		}
	}
	return fewest
}

package healthprobe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// Index finds the pods of a Service without reading all pods, for callers that
// resolve many Services. Its methods give the same answers as the functions of
// the same names. It is a snapshot, safe for concurrent use as long as the pods
// are not changed. The zero Index has no pods.
type Index struct {
	pods        []*corev1.Pod
	byNamespace map[string]map[label]*bearers
}

// bearers are the pods that have one label, as ascending positions in
// Index.pods.
type bearers struct{ positions []int32 }

// NewIndex indexes pods and stand-ins from [FromTemplate], in time and memory
// proportional to the number of their labels. It does not copy the pods.
func NewIndex(pods []*corev1.Pod) *Index {
	ix := &Index{pods: make([]*corev1.Pod, 0, len(pods)), byNamespace: map[string]map[label]*bearers{}}
	// The API server lists replicas side by side, and they have the same labels,
	// so the lists found for one pod mostly serve the next.
	var (
		namespace string
		labels    []label
		lists     []*bearers
	)
	for _, pod := range pods {
		if !live(pod) {
			continue
		}
		if ns := namespaceOf(&pod.ObjectMeta); ns != namespace || len(pod.Labels) != len(labels) || !hasLabels(pod, labels) {
			namespace, labels, lists = ns, labels[:0], lists[:0]
			for key, value := range pod.Labels {
				labels, lists = append(labels, label{key, value}), append(lists, ix.bearersOf(ns, label{key, value}))
			}
		}
		for _, b := range lists {
			b.positions = append(b.positions, int32(len(ix.pods)))
		}
		ix.pods = append(ix.pods, pod)
	}
	return ix
}

// bearersOf returns a label's list, which it adds if there is none.
func (ix *Index) bearersOf(namespace string, l label) *bearers {
	byLabel := ix.byNamespace[namespace]
	if byLabel == nil {
		byLabel = map[label]*bearers{}
		ix.byNamespace[namespace] = byLabel
	}
	b := byLabel[l]
	if b == nil {
		b = new(bearers)
		byLabel[l] = b
	}
	return b
}

// Select is [Select] over the indexed pods.
func (ix *Index) Select(svc *corev1.Service) []*corev1.Pod {
	lists := make([][]int32, 0, 8)
	for key, value := range selectorOf(svc) {
		b := ix.byNamespace[namespaceOf(&svc.ObjectMeta)][label{key, value}]
		if b == nil {
			return nil
		}
		lists = append(lists, b.positions)
	}
	if len(lists) == 0 {
		return nil
	}
	slices.SortFunc(lists, func(a, b []int32) int { return len(a) - len(b) })
	matches := make([]*corev1.Pod, 0, len(lists[0]))
	for _, position := range lists[0] {
		if inAll(lists[1:], position) {
			matches = append(matches, ix.pods[position])
		}
	}
	return preferReal(matches)
}

func inAll(lists [][]int32, position int32) bool {
	for _, list := range lists {
		if _, found := slices.BinarySearch(list, position); !found {
			return false
		}
	}
	return true
}

// Resolve is [Resolve] over the indexed pods.
func (ix *Index) Resolve(svc *corev1.Service, port corev1.ServicePort) (Result, error) {
	return resolve(svc, port, ix.Select(svc))
}

// ResolveBackend is [ResolveBackend] over the indexed pods.
func (ix *Index) ResolveBackend(svc *corev1.Service, backend networkingv1.IngressServiceBackend) (Result, error) {
	return resolveBackend(svc, backend, ix.Select(svc))
}

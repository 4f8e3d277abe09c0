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
	runs        []run
	byNamespace map[string]map[label]*bearers
}

// run is a stretch of Index.pods that no Service can tell apart, so that its
// newest pod answers for all. The API server lists replicas side by side.
type run struct {
	start, end int32
	newest     *corev1.Pod
}

// bearers are the runs that have one label, as ascending positions in Index.runs.
type bearers struct{ positions []int32 }

// NewIndex indexes pods and stand-ins from [FromTemplate], in time and memory
// proportional to their number. It does not copy the pods.
func NewIndex(pods []*corev1.Pod) *Index {
	ix := &Index{pods: make([]*corev1.Pod, 0, len(pods)), runs: make([]run, 0, len(pods)), byNamespace: map[string]map[label]*bearers{}}
	var labels []label // of the last run
	for _, pod := range pods {
		if !live(pod) {
			continue
		}
		ix.pods = append(ix.pods, pod)
		end := int32(len(ix.pods))
		if last := len(ix.runs) - 1; last >= 0 && ix.runs[last].admits(pod, labels) {
			ix.runs[last].end = end
			if newer(pod, ix.runs[last].newest) {
				ix.runs[last].newest = pod
			}
			continue
		}
		labels = labels[:0]
		for key, value := range pod.Labels {
			labels = append(labels, label{key, value})
			b := ix.bearersOf(namespaceOf(&pod.ObjectMeta), label{key, value})
			b.positions = append(b.positions, int32(len(ix.runs)))
		}
		ix.runs = append(ix.runs, run{end - 1, end, pod})
	}
	return ix
}

// admits reports whether pod continues the run, which has these labels.
func (r run) admits(pod *corev1.Pod, labels []label) bool {
	return pod.Namespace == r.newest.Namespace && isReal(pod) == isReal(r.newest) &&
		len(pod.Labels) == len(labels) && hasLabels(pod, labels) && readAlike(pod, r.newest)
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
	return ix.collect(svc, func(pods []*corev1.Pod, r run) []*corev1.Pod { return append(pods, ix.pods[r.start:r.end]...) })
}

// sample is Select with one pod for each run.
func (ix *Index) sample(svc *corev1.Service) []*corev1.Pod {
	return ix.collect(svc, func(pods []*corev1.Pod, r run) []*corev1.Pod { return append(pods, r.newest) })
}

// collect adds pods of each run that the Service selects.
func (ix *Index) collect(svc *corev1.Service, add func([]*corev1.Pod, run) []*corev1.Pod) []*corev1.Pod {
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
			matches = add(matches, ix.runs[position])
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
	return resolve(svc, port, ix.sample(svc))
}

// ResolveBackend is [ResolveBackend] over the indexed pods.
func (ix *Index) ResolveBackend(svc *corev1.Service, backend networkingv1.IngressServiceBackend) (Result, error) {
	return resolveBackend(svc, backend, ix.sample(svc))
}

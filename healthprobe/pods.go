package healthprobe

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// templatePhase marks a stand-in. No real pod has it, and it survives a copy.
const templatePhase corev1.PodPhase = "Template"

// FromTemplate returns a stand-in for the pods that a workload will create. It
// counts only for a Service that matches no real pod. The template is copied;
// a nil template gives a nil pod, which is ignored. Set the stand-in's name
// to have notes use it, and its creation time to rank it among others.
func FromTemplate(namespace string, template *corev1.PodTemplateSpec) *corev1.Pod {
	if template == nil {
		return nil
	}
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Status.Phase = namespace, templatePhase
	return pod
}

// Select returns the pods behind a Service, which are those that [Resolve]
// reads: in its namespace, matching its selector, and neither terminating nor
// finished. Stand-ins are returned only if no real pod matches. A Service
// without a selector matches none, and an empty namespace is "default".
func Select(svc *corev1.Service, pods []*corev1.Pod) []*corev1.Pod {
	var selector []label
	for key, value := range selectorOf(svc) {
		selector = append(selector, label{key, value})
	}
	if len(selector) == 0 {
		return nil
	}
	var matches []*corev1.Pod
	for _, pod := range pods {
		if live(pod) && namespaceOf(&pod.ObjectMeta) == namespaceOf(&svc.ObjectMeta) && hasLabels(pod, selector) {
			matches = append(matches, pod)
		}
	}
	return preferReal(matches)
}

func selectorOf(svc *corev1.Service) map[string]string {
	if svc == nil || svc.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	return svc.Spec.Selector
}

func isReal(pod *corev1.Pod) bool { return pod.Status.Phase != templatePhase }

// preferReal removes the stand-ins from pods, unless there are only those.
func preferReal(pods []*corev1.Pod) []*corev1.Pod {
	if !slices.ContainsFunc(pods, isReal) {
		return pods
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isReal(pod) })
}

type label struct{ key, value string }

func hasLabels(pod *corev1.Pod, labels []label) bool {
	for _, l := range labels {
		if value, ok := pod.Labels[l.key]; !ok || value != l.value {
			return false
		}
	}
	return true
}

func live(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func namespaceOf(meta *metav1.ObjectMeta) string {
	return cmp.Or(meta.Namespace, metav1.NamespaceDefault)
}

// newer orders pods by age and then by name, so that their order in a list
// does not matter.
func newer(a, b *corev1.Pod) bool {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order > 0
	}
	return a.Name > b.Name
}

// containers yields the containers that keep running, in the order in which
// the EndpointSlice controller searches them: native sidecars come last.
func containers(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range pod.Spec.Containers {
			if !yield(&pod.Spec.Containers[i]) {
				return
			}
		}
		for i := range pod.Spec.InitContainers {
			c := &pod.Spec.InitContainers[i]
			if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways && !yield(c) {
				return
			}
		}
	}
}

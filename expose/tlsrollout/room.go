package tlsrollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// checkDrain refuses a drain that has nowhere to go, before it begins.
func (s *session) checkDrain(ctx context.Context, w *Workload, drain Drain) (notes []string, err error) {
	clients, err := s.survey(ctx, w)
	if err != nil {
		return nil, err
	}
	m, err := s.meshOf(ctx, clients, drain)
	if err != nil {
		return nil, err
	}
	nodes := filter(m.nodes, func(n *corev1.Node) bool { return m.client[n.Name] != nil })
	if len(drain.NewPool) > 0 && !slices.ContainsFunc(filter(nodes, drain.inPool), takesPods) {
		return nil, refusef("nowhere to drain to: no ready, uncordoned node with a client has the labels %s; add the pool first", labels.Set(drain.NewPool))
	}
	if foreign := filter(nodes, func(n *corev1.Node) bool { return n.Spec.Unschedulable }); len(foreign) > 0 {
		notes = append(notes, fmt.Sprintf("nodes %v are cordoned already; they will be drained and stay cordoned", names(foreign)))
	}
	batches := m.batches(nodes)
	if pool, old := split(nodes, drain.inPool); len(pool) > 0 && len(old) > 0 {
		batches = append(m.batches(pool), old) // The pool has to hold them all.
	}
	return notes, m.checkBatches(ctx, batches)
}

// checkBatches refuses unless the pods of each batch, as they are now, could
// move to the other nodes that have a client.
func (m *mesh) checkBatches(ctx context.Context, batches [][]*corev1.Node) error {
	list, err := m.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	onNode := map[string][]*corev1.Pod{}
	for _, p := range pointers(list.Items) {
		if !finished(p) && !terminating(p) {
			onNode[p.Spec.NodeName] = append(onNode[p.Spec.NodeName], p)
		}
	}
	for _, batch := range batches {
		var leaving []*corev1.Pod
		for _, n := range batch {
			leaving = append(leaving, filter(onNode[n.Name], mustLeave)...)
		}
		for _, p := range leaving {
			if loss := m.lossOnEviction(p); loss != "" {
				return refusef("pod %s on node %s %s", nameOf(p), p.Spec.NodeName, loss)
			}
		}
		others := filter(m.nodes, func(n *corev1.Node) bool {
			return takesPods(n) && m.client[n.Name] != nil && !slices.Contains(batch, n)
		})
		if why := noRoom(leaving, others, onNode); why != "" {
			return refusef("nowhere to drain nodes %v to: %s; add nodes, or drain fewer at a time", names(batch), why)
		}
	}
	return nil
}

// noRoom says why the pods cannot all move to the nodes, or returns "". It
// tests what is necessary, not all that is sufficient: the scheduler also
// weighs volumes and the pods' affinity to each other.
func noRoom(pods []*corev1.Pod, nodes []*corev1.Node, onNode map[string][]*corev1.Pod) string {
	for _, p := range pods {
		if !slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return admits(n, p) }) {
			return fmt.Sprintf("no other ready, uncordoned node with a client admits pod %s", nameOf(p))
		}
	}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		var total, most int64
		for _, n := range nodes {
			allocatable := n.Status.Allocatable[resource]
			free := max(0, allocatable.MilliValue()-requested(resource, onNode[n.Name]...))
			total, most = total+free, max(most, free)
		}
		tooBig := func(p *corev1.Pod) bool { return requested(resource, p) > most }
		if requested(resource, pods...) > total || slices.ContainsFunc(pods, tooBig) {
			return fmt.Sprintf("the other nodes have too little room (%s)", resource)
		}
	}
	return ""
}

// requested sums, in thousandths, what the pods' long-running containers ask for.
func requested(resource corev1.ResourceName, pods ...*corev1.Pod) (sum int64) {
	if resource == corev1.ResourcePods {
		return 1000 * int64(len(pods))
	}
	for _, p := range pods {
		sidecars := filter(p.Spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy != nil })
		for _, c := range slices.Concat(sidecars, p.Spec.Containers) {
			quantity := c.Resources.Requests[resource]
			sum += quantity.MilliValue()
		}
	}
	return sum
}

func takesPods(n *corev1.Node) bool {
	return !n.Spec.Unschedulable && slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// admits reports whether the node's labels and taints allow the pod.
func admits(n *corev1.Node, p *corev1.Pod) bool {
	for _, taint := range n.Spec.Taints {
		// The cordon's own taint lingers for a moment after it is lifted.
		binding := taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
		if binding && !tolerates(p, taint) {
			return false
		}
	}
	if !labels.SelectorFromSet(p.Spec.NodeSelector).Matches(labels.Set(n.Labels)) {
		return false
	}
	terms := nodeTerms(p)
	return len(terms) == 0 || slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool {
		return meets(n.Labels, t.MatchExpressions) && meets(labels.Set{metav1.ObjectNameField: n.Name}, t.MatchFields)
	})
}

// nodeTerms returns the pod's required node affinity; any one term suffices.
func nodeTerms(p *corev1.Pod) []corev1.NodeSelectorTerm {
	a := p.Spec.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func meets(have labels.Set, requirements []corev1.NodeSelectorRequirement) bool {
	operators := map[corev1.NodeSelectorOperator]selection.Operator{
		corev1.NodeSelectorOpIn: selection.In, corev1.NodeSelectorOpNotIn: selection.NotIn,
		corev1.NodeSelectorOpExists: selection.Exists, corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
		corev1.NodeSelectorOpGt: selection.GreaterThan, corev1.NodeSelectorOpLt: selection.LessThan,
	}
	return !slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool {
		requirement, err := labels.NewRequirement(r.Key, operators[r.Operator], r.Values)
		return err != nil || !requirement.Matches(have)
	})
}

// tolerates is written out because the signature of the API's own method
// differs between the k8s.io releases that users may build with.
func tolerates(p *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
	})
}

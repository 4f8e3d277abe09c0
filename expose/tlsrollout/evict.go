package tlsrollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// mustLeave reports whether a drain moves the pod. Those of a DaemonSet,
// mirror pods and pods that tolerate a cordon would only come back.
func mustLeave(p *corev1.Pod) bool {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(p)
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return !mirror && !finished(p) && (owner == nil || owner.Kind != string(DaemonSet)) && !tolerates(p, cordon)
}

// lossOnEviction says what evicting the pod would destroy, or returns "".
func (d Drain) lossOnEviction(p *corev1.Pod) string {
	hasEmptyDir := slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	switch {
	case terminating(p):
	case metav1.GetControllerOfNoCopy(p) == nil:
		return "has no controller to start it again; move or delete it yourself"
	case hasEmptyDir && !d.DeleteEmptyDirData:
		return "would lose its emptyDir volumes; set Drain.DeleteEmptyDirData to allow that"
	}
	return ""
}

// evictFrom asks the pods of a cordoned node to leave, and returns nil once
// they are gone.
func (m *mesh) evictFrom(ctx context.Context, n *corev1.Node) error {
	list, err := m.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
	if err != nil {
		return fmt.Errorf("listing the pods of node %s: %w", n.Name, err)
	}
	var wait error
	for _, p := range filter(pointers(list.Items), mustLeave) {
		err := m.evict(ctx, p)
		if !errors.Is(err, ErrNotYet) {
			return err
		}
		wait = cmp.Or(wait, fmt.Errorf("draining node %s: %w", n.Name, err))
	}
	return wait
}

// evict never returns nil: at best, the pod has begun to leave.
func (m *mesh) evict(ctx context.Context, p *corev1.Pod) error {
	leaving := waitf("pod %s is leaving", nameOf(p))
	if terminating(p) {
		return leaving
	}
	if loss := m.lossOnEviction(p); loss != "" {
		return &GateError{Pod: nameOf(p), Err: errors.New("it " + loss)}
	}
	if err := m.canSpare(ctx, p); err != nil {
		return err
	}
	err := m.kube.CoreV1().Pods(p.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: new(only(p)),
	})
	switch {
	case err == nil || gone(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return leaving
	case apierrors.IsTooManyRequests(err):
		cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
		return waitf("pod %s cannot be evicted yet: %s", nameOf(p), cmp.Or(cause.Message, err.Error()))
	}
	return fmt.Errorf("evicting pod %s: %w", nameOf(p), err)
}

// canSpare lets the servers go only one at a time and within their gates, with
// or without a disruption budget. Reading them also serves as a fence.
func (m *mesh) canSpare(ctx context.Context, p *corev1.Pod) error {
	servers, err := m.survey(ctx, m.home())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(servers.pods, func(server *corev1.Pod) bool { return server.UID == p.UID })
	if i < 0 {
		return nil
	}
	if server := servers.pods[i]; isDown(server) {
		return servers.whole(server)
	}
	return m.vetWhole(ctx, servers, servers.pods)
}

package tlsrollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/lbkit/lbkit/expose"
)

const fieldManager = "lbkit/tls-rollout"

// object is a StatefulSet, Deployment or DaemonSet; or, to be patched, a Node.
type object = expose.Object

// parts returns what the three kinds of workload have in common.
func parts(o object) (template *corev1.PodTemplateSpec, selector *metav1.LabelSelector, observed int64) {
	switch o := o.(type) {
	case *appsv1.StatefulSet:
		return &o.Spec.Template, o.Spec.Selector, o.Status.ObservedGeneration
	case *appsv1.DaemonSet:
		return &o.Spec.Template, o.Spec.Selector, o.Status.ObservedGeneration
	default:
		d := o.(*appsv1.Deployment)
		return &d.Spec.Template, d.Spec.Selector, d.Status.ObservedGeneration
	}
}

func templateOf(o object) *corev1.PodTemplateSpec {
	template, _, _ := parts(o)
	return template
}

// modeOf returns the mode of a pod or a pod template.
func modeOf(o metav1.Object) Mode { return cmp.Or(Mode(o.GetAnnotations()[modeKey]), Plain) }

func (r *Rollout) fetch(ctx context.Context, w *Workload) (o object, err error) {
	switch apps := r.kube.AppsV1(); w.Kind {
	case StatefulSet:
		o, err = apps.StatefulSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	case DaemonSet:
		o, err = apps.DaemonSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	default:
		o, err = apps.Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", w.id(), err)
	}
	return o, nil
}

// get reads a workload, and ends the step if the record is no longer the one
// that the step is acting on.
func (s *session) get(ctx context.Context, w *Workload) (object, error) {
	o, err := s.fetch(ctx, w)
	if err == nil && w == s.home() && o.GetAnnotations()[recordKey] != s.stored {
		return nil, waitf("another process has advanced the rollout")
	}
	return o, err
}

// fence is called before a write that the record's version cannot guard,
// because it goes to another object.
func (s *session) fence(ctx context.Context) error {
	_, err := s.get(ctx, s.home())
	return err
}

// write changes a workload, provided that its spec is still that of read. On
// the workload that holds the record, the same write carries the record.
func (s *session) write(ctx context.Context, w *Workload, read object, change func(object)) error {
	const attempts = 5 // Every update of the status causes a conflict.
	o := read
	for range attempts {
		err := s.writeOnce(ctx, w, o, change)
		if !apierrors.IsConflict(err) {
			return err
		}
		if o, err = s.get(ctx, w); err != nil {
			return err
		}
		if o.GetUID() != read.GetUID() || o.GetGeneration() != read.GetGeneration() {
			break
		}
	}
	return waitf("someone else is changing %s", w.id())
}

func (s *session) writeOnce(ctx context.Context, w *Workload, o object, change func(object)) error {
	next := o.DeepCopyObject().(object)
	change(next)
	if w != s.home() {
		if err := s.fence(ctx); err != nil {
			return err
		}
	} else if err := s.record.stamp(next); err != nil {
		return err
	}
	if err := s.patch(ctx, o, next); err != nil {
		return fmt.Errorf("changing %s: %w", w.id(), err)
	}
	if w == s.home() {
		s.stored = next.GetAnnotations()[recordKey]
	}
	return nil
}

// patch sends the difference, if any, on condition that the object is still
// at from's version. An update would drop fields that our types do not know.
func (r *Rollout) patch(ctx context.Context, from, to object) error {
	if equality.Semantic.DeepEqual(from, to) {
		return nil
	}
	base := from.DeepCopyObject().(object)
	base.SetResourceVersion("") // So that the patch states it.
	before, err1 := json.Marshal(base)
	after, err2 := json.Marshal(to)
	data, err := strategicpatch.CreateTwoWayMergePatch(before, after, to)
	if err := errors.Join(err1, err2, err); err != nil {
		return err
	}
	const how = types.StrategicMergePatchType
	apps, ns, name, opts := r.kube.AppsV1(), to.GetNamespace(), to.GetName(), metav1.PatchOptions{FieldManager: fieldManager}
	switch to.(type) {
	case *appsv1.StatefulSet:
		_, err = apps.StatefulSets(ns).Patch(ctx, name, how, data, opts)
	case *appsv1.DaemonSet:
		_, err = apps.DaemonSets(ns).Patch(ctx, name, how, data, opts)
	case *appsv1.Deployment:
		_, err = apps.Deployments(ns).Patch(ctx, name, how, data, opts)
	default:
		_, err = r.kube.CoreV1().Nodes().Patch(ctx, name, how, data, opts)
	}
	return err
}

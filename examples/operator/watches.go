package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// register says what wakes the reconciler. Each pass reads the cloud, so a change
// of an Exposure's or a pod's status does not. A request for which there is no
// Exposure costs one look into the cache.
func (r *reconciler) register(manager ctrl.Manager) error {
	edited := builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	return ctrl.NewControllerManagedBy(manager).
		For(&Exposure{}, edited).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(r.forService)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.forPod), edited).
		Watches(&corev1.Event{}, handler.EnqueueRequestsFromMapFunc(forEvent)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4,
			ReconciliationTimeout:   5 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, resync),
		}).
		Complete(r)
}

// forService returns the Service's own Exposure, and those that copy it.
func (r *reconciler) forService(ctx context.Context, svc client.Object) []ctrl.Request {
	requests := []ctrl.Request{requestFor(svc.GetNamespace(), svc.GetName())}
	var exposures ExposureList
	r.list(ctx, svc.GetNamespace(), &exposures)
	for _, e := range exposures.Items {
		if e.Spec.From == svc.GetName() {
			requests = append(requests, requestFor(e.Namespace, e.Name))
		}
	}
	return requests
}

// forPod returns the Exposures whose health check may come from the pod's probe.
func (r *reconciler) forPod(ctx context.Context, pod client.Object) (requests []ctrl.Request) {
	var services corev1.ServiceList
	r.list(ctx, pod.GetNamespace(), &services)
	for _, svc := range services.Items {
		if len(svc.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(svc.Spec.Selector).Matches(labels.Set(pod.GetLabels())) {
			requests = append(requests, requestFor(svc.Namespace, svc.Name))
		}
	}
	return requests
}

func forEvent(_ context.Context, obj client.Object) []ctrl.Request {
	return []ctrl.Request{requestFor(obj.GetNamespace(), obj.(*corev1.Event).InvolvedObject.Name)}
}

// list reads the cache, and shares its items. After an error the resync makes up.
func (r *reconciler) list(ctx context.Context, namespace string, into client.ObjectList) {
	if err := r.kube.List(ctx, into, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot tell which Exposures a change concerns")
	}
}

func requestFor(namespace, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lbkit/lbkit/expose"
)

// cacheOptions keeps the events of Services alone. It must not strip a Service's
// managed fields, which tell lbkit whether a warning came after its last write.
func cacheOptions() cache.Options {
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Event{}: {Field: fields.OneTermEqualSelector("involvedObject.kind", "Service")},
	}}
}

// managerCache lets lbkit read from the manager's informers.
type managerCache struct{ reader client.Reader }

func newCache(ctx context.Context, manager ctrl.Manager) (expose.Cache, error) {
	err := manager.GetFieldIndexer().IndexField(ctx, &corev1.Event{}, "involvedObject.uid", func(obj client.Object) []string {
		return []string{string(obj.(*corev1.Event).InvolvedObject.UID)}
	})
	return managerCache{manager.GetCache()}, err
}

// Get leaves Secrets to the API server, where lbkit turns after any error. An
// informer would need to list, and would hold, every Secret of the cluster.
func (c managerCache) Get(ctx context.Context, key types.NamespacedName, into expose.Object) error {
	if _, ok := into.(*corev1.Secret); ok {
		return errors.ErrUnsupported
	}
	return c.reader.Get(ctx, key, into)
}

func (c managerCache) List(ctx context.Context, q expose.CacheQuery, into runtime.Object) error {
	return c.reader.List(ctx, into.(client.ObjectList), &client.ListOptions{Namespace: q.Namespace, LabelSelector: q.Labels, FieldSelector: q.Fields})
}

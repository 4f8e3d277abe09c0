package scale_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbkit/lbkit/expose"
)

const byUID = "involvedObject.uid"

// informerCache is an expose.Cache over client-go's informers.
type informerCache struct {
	services listers.ServiceLister
	pods     listers.PodLister
	events   cache.Indexer
}

// newCache returns once the informers have listed and are watching. Their
// requests pass the meter.
func (w *world) newCache() expose.Cache {
	factory := informers.NewSharedInformerFactory(w.bare(), 0)
	core := factory.Core().V1()
	events := core.Events().Informer()
	w.check(events.AddIndexers(cache.Indexers{byUID: func(obj any) ([]string, error) {
		return []string{string(obj.(*corev1.Event).InvolvedObject.UID)}, nil
	}}))
	c := informerCache{core.Services().Lister(), core.Pods().Lister(), events.GetIndexer()}
	factory.StartWithContext(w.ctx)
	w.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(w.ctx.Done())
	w.awaitWatches(3)
	return c
}

func (c informerCache) Get(_ context.Context, key types.NamespacedName, into expose.Object) error {
	out, ok := into.(*corev1.Service)
	if !ok {
		return fmt.Errorf("%T is not cached", into)
	}
	svc, err := c.services.Services(key.Namespace).Get(key.Name)
	if err == nil {
		svc.DeepCopyInto(out)
	}
	return err
}

func (c informerCache) List(_ context.Context, q expose.CacheQuery, into runtime.Object) error {
	switch list := into.(type) {
	case *corev1.PodList:
		pods, err := c.pods.Pods(q.Namespace).List(q.Labels)
		for _, pod := range pods {
			list.Items = append(list.Items, *pod)
		}
		return err
	case *corev1.EventList:
		uid, _ := q.Fields.RequiresExactMatch(byUID)
		events, err := c.events.ByIndex(byUID, uid)
		for _, event := range events {
			list.Items = append(list.Items, *event.(*corev1.Event))
		}
		return err
	}
	return fmt.Errorf("%T is not cached", into)
}

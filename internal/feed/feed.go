// Package feed shares Kubernetes watches among goroutines that each wait for one
// object.
//
// A lone subscriber watches just its own object. Further ones share one watch of
// the namespace, so there are at most two for each kind and namespace, and none
// once nobody waits. Informers would do the same, but log to a global logger and
// cannot tell a caller that watching is forbidden.
package feed

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/lbkit/lbkit/internal/kube"
)

// Source says what to watch.
type Source struct {
	// ID is equal for sources that can share a watch.
	ID       string
	Resource kube.Resource
	// Narrow is the field selector for the subscriber's key, and Wide the one
	// for all keys.
	Narrow, Wide string
	// Key says which subscribers an object concerns.
	Key func(kube.Object) string
	// Excused hears of every error, and says whether a refusal may yet pass.
	Excused func(error) bool
	// Pause waits before the nth attempt in a row to reconnect.
	Pause func(ctx context.Context, attempt int)
}

// Hub holds the open watches. The zero Hub is ready to use.
type Hub struct {
	mu    sync.Mutex
	feeds map[feedID]*feed
}

type feedID struct {
	source string
	wide   bool
}

// State is what a watch knows about one key.
type State struct {
	// Objects are shared: do not change them.
	Objects []kube.Object
	// Version is the newest resource version seen, under any key.
	Version string
	// Synced is false until the first list, and while the watch is broken.
	Synced bool
	// Denied reports that the caller may not list or watch, and must poll.
	Denied bool
	// Err is why the watch is broken.
	Err error
}

// Subscription is one subscriber's view of a watch.
type Subscription struct {
	hub  *Hub
	id   feedID
	feed *feed
	key  string
	wake chan<- struct{}
}

// Subscribe signals wake, without blocking, whenever the key's State may have
// changed. The subscription must be closed.
func (h *Hub) Subscribe(src Source, key string, wake chan<- struct{}) *Subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := feedID{src.ID, h.feeds[feedID{src.ID, false}] != nil || h.feeds[feedID{src.ID, true}] != nil}
	f := h.feeds[id]
	if f == nil {
		if h.feeds == nil {
			h.feeds = map[feedID]*feed{}
		}
		selector := src.Narrow
		if id.wide {
			selector = src.Wide
		}
		f = start(src, selector)
		h.feeds[id] = f
	}
	s := &Subscription{hub: h, id: id, feed: f, key: key, wake: wake}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers[key] = append(f.subscribers[key], s)
	return s
}

// State returns what the watch knows now.
func (s *Subscription) State() State {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	state := s.feed.state
	state.Objects = slices.Collect(maps.Values(s.feed.objects[s.key]))
	return state
}

// Close ends the subscription and, if it was the last, waits for the watch to end.
func (s *Subscription) Close() {
	f := s.feed
	s.hub.mu.Lock()
	f.mu.Lock()
	f.subscribers[s.key] = slices.DeleteFunc(f.subscribers[s.key], func(o *Subscription) bool { return o == s })
	if len(f.subscribers[s.key]) == 0 {
		delete(f.subscribers, s.key)
	}
	last := len(f.subscribers) == 0
	if last {
		delete(s.hub.feeds, s.id)
	}
	f.mu.Unlock()
	s.hub.mu.Unlock()
	if last {
		f.stop()
		<-f.done
	}
}

// feed is one list and watch, kept up until it is stopped.
type feed struct {
	src      Source
	selector string
	stop     context.CancelFunc
	done     chan struct{}

	mu          sync.Mutex
	state       State
	objects     map[string]map[string]kube.Object // by key, then name
	subscribers map[string][]*Subscription
}

func start(src Source, selector string) *feed {
	// The watch outlives the subscriber that started it, so it has its own context.
	// Its logger discards, or client-go would print when a list is cut off.
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	f := &feed{src: src, selector: selector, stop: stop, done: make(chan struct{}), subscribers: map[string][]*Subscription{}}
	go func() {
		defer close(f.done)
		for attempt := 0; ctx.Err() == nil; attempt++ {
			delivered, err := f.follow(ctx)
			denied := !src.Excused(err) && kube.IsRefusal(err)
			f.update(func() { f.state = State{Denied: denied, Err: err} })
			if denied {
				return
			}
			if delivered {
				attempt = 0
			}
			src.Pause(ctx, attempt)
		}
	}()
	return f
}

// follow lists, then watches until the watch ends for any reason. It reports
// whether the watch delivered anything.
func (f *feed) follow(ctx context.Context) (delivered bool, err error) {
	version, err := f.list(ctx)
	if err != nil {
		return false, err
	}
	w, err := f.src.Resource.Watch(ctx, metav1.ListOptions{FieldSelector: f.selector, ResourceVersion: version})
	if err != nil {
		return false, err
	}
	defer w.Stop()
	for {
		select {
		case <-ctx.Done():
			return delivered, nil
		case event, open := <-w.ResultChan():
			if !open {
				return delivered, nil
			}
			if event.Type == watch.Error {
				return delivered, apierrors.FromObject(event.Object)
			}
			if obj, ok := event.Object.(kube.Object); ok && event.Type != watch.Bookmark {
				delivered = true
				f.deliver(obj, event.Type == watch.Deleted)
			}
		}
	}
}

func (f *feed) list(ctx context.Context) (version string, err error) {
	list, err := f.src.Resource.List(ctx, metav1.ListOptions{FieldSelector: f.selector})
	if err != nil {
		return "", err
	}
	items, err := kube.Items(list)
	if err != nil {
		return "", err
	}
	if version, err = meta.NewAccessor().ResourceVersion(list); err != nil {
		return "", err
	}
	f.update(func() {
		f.state = State{Synced: true, Version: version}
		f.objects = map[string]map[string]kube.Object{}
		for _, obj := range items {
			f.put(obj)
		}
	})
	return version, nil
}

func (f *feed) put(obj kube.Object) {
	key := f.src.Key(obj)
	if f.objects[key] == nil {
		f.objects[key] = map[string]kube.Object{}
	}
	f.objects[key][obj.GetName()] = obj
}

func (f *feed) deliver(obj kube.Object, deleted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := f.src.Key(obj)
	f.state.Version = obj.GetResourceVersion()
	if !deleted {
		f.put(obj)
	} else if delete(f.objects[key], obj.GetName()); len(f.objects[key]) == 0 {
		delete(f.objects, key)
	}
	f.notify(key)
}

// update makes a change that concerns every subscriber.
func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	for key := range f.subscribers {
		f.notify(key)
	}
}

func (f *feed) notify(key string) {
	for _, s := range f.subscribers[key] {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

package expose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/route"
)

// errRace marks a conditional Kubernetes write that lost to another writer.
var errRace = fmt.Errorf("%w: it changed while being written", ErrTransient)

// kubeError gives an error of the API server its kind.
func kubeError(err error) error {
	var kind error
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		kind = ErrInvalid
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		kind = ErrPermission
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		kind = ErrConflict
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		kind = errRace
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		kind = ErrInvalid
	case apierrors.IsNotFound(err):
		kind = ErrNotFound
	case kube.IsTransient(err):
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			return &RetryError{After: time.Duration(seconds) * time.Second, Err: err}
		}
		kind = ErrTransient
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

func frontKey(kind Kind, namespace, name string) objectKey {
	return keyFor(route.Kind(string(kind)), namespace, name)
}

// get returns an object, or nil if there is none. If cached it may be stale.
func (c *Client) get(ctx context.Context, key objectKey, cached bool) (Object, error) {
	resource := c.kube.Resource(key.gvk(), key.Namespace)
	if cached && c.opts.Cache != nil {
		// A miss is confirmed below: the cache may lag, or not hold this kind.
		obj := resource.New()
		err := c.opts.Cache.Get(ctx, types.NamespacedName{Namespace: key.Namespace, Name: key.Name}, obj)
		// Only managed fields, which a cache may strip, say when an address was changed.
		if err == nil && (len(obj.GetManagedFields()) > 0 || obj.GetAnnotations()[keyLeaving] == "") {
			return obj, nil
		}
	}
	obj, err := resource.Get(ctx, key.Name)
	switch {
	case kube.IsUnknownKind(err):
		return nil, fmt.Errorf("%s: the kind is %w by this cluster; install the CRD for %s in %s: %w", key, ErrUnsupported, key.Kind, key.APIVersion, err)
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("get %s: %w", key, kubeError(err))
	}
	return obj, nil
}

func (c *Client) service(ctx context.Context, namespace, name string, cached bool) (*corev1.Service, error) {
	obj, err := c.get(ctx, frontKey(KindService, namespace, name), cached)
	svc, _ := obj.(*corev1.Service)
	return svc, err
}

func (c *Client) secret(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error) {
	if secret := (&corev1.Secret{}); c.opts.Cache != nil && c.opts.Cache.Get(ctx, key, secret) == nil {
		return secret, nil
	}
	secret, err := c.kube.Typed.CoreV1().Secrets(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get Secret %s: %w", key, kubeError(err))
	}
	return secret, nil
}

// list reads from the cache if there is one, else by calling direct.
func list[T any, L interface {
	*T
	runtime.Object
}](ctx context.Context, cache Cache, q CacheQuery, direct func(context.Context, metav1.ListOptions) (L, error)) (L, error) {
	if cache != nil {
		into := L(new(T))
		return into, kubeError(cache.List(ctx, q, into))
	}
	var opts metav1.ListOptions
	if q.Labels != nil {
		opts.LabelSelector = q.Labels.String()
	}
	if q.Fields != nil {
		opts.FieldSelector = q.Fields.String()
	}
	items, err := direct(ctx, opts)
	return items, kubeError(err)
}

// events returns an object's events. If they are forbidden it leaves a note.
func (c *call) events(ctx context.Context, obj Object) ([]corev1.Event, error) {
	q := CacheQuery{Namespace: obj.GetNamespace(), Fields: fields.OneTermEqualSelector("involvedObject.uid", string(obj.GetUID()))}
	events, err := list(ctx, c.opts.Cache, q, c.kube.Typed.CoreV1().Events(q.Namespace).List)
	if errors.Is(err, ErrPermission) {
		c.note(NoteForbidden, "events in %s may not be listed, so a controller's errors cannot be shown", q.Namespace)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list events in %s: %w", q.Namespace, err)
	}
	return events.Items, nil
}

// checks resolves the checks of a complete Spec from the cluster's pods or, if
// there are none, its pod templates. Failing to read either is an error: missing
// permissions must not downgrade a check.
func (c *Client) checks(ctx context.Context, spec Spec) (checks []healthprobe.Result, pods []*corev1.Pod, err error) {
	// A check that is given whole needs no pod.
	needsPods := slices.ContainsFunc(spec.Ports, func(p Port) bool {
		return p.Check == nil || p.Check.Port != 0 && p.TargetPort.IntVal == 0
	})
	if needsPods && len(spec.Selector) > 0 {
		if pods, err = c.pods(ctx, spec.Namespace, spec.Selector); err != nil {
			return nil, nil, err
		}
	}
	checks, err = resolveChecks(spec, pods)
	return checks, pods, err
}

// newest returns when the last of the pods was made.
func newest(pods []*corev1.Pod) (last time.Time) {
	for _, pod := range pods {
		if pod.CreationTimestamp.After(last) {
			last = pod.CreationTimestamp.Time
		}
	}
	return last
}

// pods returns the running pods of a selector or, if there are none, the namespace's
// pod templates.
func (c *Client) pods(ctx context.Context, namespace string, selector map[string]string) ([]*corev1.Pod, error) {
	q := CacheQuery{Namespace: namespace, Labels: labels.SelectorFromSet(selector)}
	found, err := list(ctx, c.opts.Cache, q, c.kube.Typed.CoreV1().Pods(namespace).List)
	if err != nil {
		return nil, fmt.Errorf("list pods in %s for their readiness probes: %w", namespace, err)
	}
	var pods []*corev1.Pod
	for i := range found.Items {
		pod := &found.Items[i]
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if pod.DeletionTimestamp == nil && !finished && q.Labels.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 {
		if pods, err = c.templates(ctx, namespace); err != nil {
			return nil, fmt.Errorf("no pod matches %s, so list workloads in %s for their readiness probes: %w", q.Labels, namespace, err)
		}
	}
	return pods, nil
}

func (c *Client) templates(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	q, apps := CacheQuery{Namespace: namespace}, c.kube.Typed.AppsV1()
	var deployments *appsv1.DeploymentList
	var statefulSets *appsv1.StatefulSetList
	var daemonSets *appsv1.DaemonSetList
	err := together(
		func() (err error) {
			deployments, err = list(ctx, c.opts.Cache, q, apps.Deployments(namespace).List)
			return err
		},
		func() (err error) {
			statefulSets, err = list(ctx, c.opts.Cache, q, apps.StatefulSets(namespace).List)
			return err
		},
		func() (err error) {
			daemonSets, err = list(ctx, c.opts.Cache, q, apps.DaemonSets(namespace).List)
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range deployments.Items {
		pods = append(pods, healthprobe.FromTemplate(namespace, &deployments.Items[i].Spec.Template))
	}
	for i := range statefulSets.Items {
		pods = append(pods, healthprobe.FromTemplate(namespace, &statefulSets.Items[i].Spec.Template))
	}
	for i := range daemonSets.Items {
		pods = append(pods, healthprobe.FromTemplate(namespace, &daemonSets.Items[i].Spec.Template))
	}
	return pods, nil
}

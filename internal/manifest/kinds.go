package manifest

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const gatewayGroup = "gateway.networking.k8s.io"

type groupKind struct{ group, kind string }

// knownKinds are the built-in kinds whose content matters here.
func knownKinds() []groupKind {
	return []groupKind{
		{"", "Service"}, {"", "Pod"}, {"", "Secret"}, {"", "ConfigMap"}, {"", "Event"},
		{"", "ReplicationController"}, {"", "PodTemplate"},
		{"apps", "Deployment"}, {"apps", "StatefulSet"}, {"apps", "DaemonSet"}, {"apps", "ReplicaSet"},
		{"batch", "Job"}, {"batch", "CronJob"},
		{networkingv1.GroupName, "Ingress"},
	}
}

// clusterScoped knows the usual kinds that have no namespace.
func clusterScoped(kind string) bool {
	switch kind {
	case "IngressClass", "IngressClassParams", "GatewayClass", "ClusterIssuer", "Namespace", "Node",
		"ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "PersistentVolume", "StorageClass",
		"PriorityClass", "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return true
	}
	return false
}

func newTyped(group, kind string) Typed {
	switch (groupKind{group, kind}) {
	case groupKind{"", "Service"}:
		return &corev1.Service{}
	case groupKind{"", "Pod"}:
		return &corev1.Pod{}
	case groupKind{"", "Secret"}:
		return &corev1.Secret{}
	case groupKind{"", "ConfigMap"}:
		return &corev1.ConfigMap{}
	case groupKind{"", "Event"}:
		return &corev1.Event{}
	case groupKind{eventsv1.GroupName, "Event"}:
		return &eventsv1.Event{}
	case groupKind{networkingv1.GroupName, "Ingress"}:
		return &networkingv1.Ingress{}
	}
	return nil
}

func (r *reader) typed(o *Object, apiVersion string) error {
	if o.Kind == "Ingress" && apiVersion != networkingv1.SchemeGroupVersion.String() {
		o.Root = new(upgradeIngress(*o.Root))
	}
	if err := r.decode(o, o.Root, o.Typed); err != nil {
		return err
	}
	kind := schema.GroupVersionKind{Group: o.Group, Version: "v1", Kind: o.Kind}
	switch typed := o.Typed.(type) {
	case *corev1.Pod:
		o.Pod = typed
	case *corev1.Secret:
		mergeStringData(typed)
	case *eventsv1.Event:
		o.Typed, kind.Group = coreEvent(typed), ""
	}
	o.Typed.GetObjectKind().SetGroupVersionKind(kind)
	o.Typed.SetNamespace(cmp.Or(o.Typed.GetNamespace(), r.namespace))
	if accessor, ok := o.Typed.(metav1.ObjectMetaAccessor); ok {
		if meta, ok := accessor.GetObjectMeta().(*metav1.ObjectMeta); ok {
			o.ObjectMeta = *meta
		}
	}
	return nil
}

func mergeStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func coreEvent(e *eventsv1.Event) *corev1.Event {
	out := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Message: e.Note, Action: e.Action,
		EventTime: e.EventTime, FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
		Count: e.DeprecatedCount, Source: e.DeprecatedSource,
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
	}
	if e.Series != nil {
		out.Series = &corev1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return out
}

// upgradeIngress rewrites a beta Ingress as v1. It works on Nodes, so that the
// paths of v1 lead to the lines of the old fields.
func upgradeIngress(n Node) Node {
	if n.Key == "metadata" || n.Key == "status" {
		return n
	}
	n.Items = slices.Clone(n.Items)
	for i := range n.Items {
		item := &n.Items[i]
		if item.Key != "backend" {
			*item = upgradeIngress(*item)
			continue
		}
		if *item = upgradeBackend(*item); n.Key == "spec" {
			item.Key = "defaultBackend"
		}
	}
	return n
}

func upgradeBackend(backend Node) Node {
	name := backend.Get("serviceName")
	if name == nil {
		return backend
	}
	service := Node{Type: Map, Key: "service", Line: name.Line, Items: []Node{*name}}
	service.Items[0].Key = "name"
	if old := backend.Get("servicePort"); old != nil {
		port := *old
		port.Key = "name"
		if _, err := strconv.Atoi(port.Text); err == nil || port.Type == Number {
			port.Key, port.Type = "number", Number
		}
		service.Items = append(service.Items, Node{Type: Map, Key: "port", Line: port.Line, Items: []Node{port}})
	}
	backend.Items = []Node{service}
	return backend
}

package ingressnginx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

// installation is the controller as it stands in a cluster.
type installation struct {
	service *corev1.Service
	// running reports that it has a pod, without which its settings are unknown.
	running, ready bool
	config         settings
	entries        map[corev1.Protocol]settings
}

// settings is a ConfigMap that a flag of the controller names.
type settings struct {
	flag, name string
	data       map[string]string
}

func (s settings) String() string {
	if s.name == "" {
		return "a ConfigMap that the controller's flag " + s.flag + " must name"
	}
	return "ConfigMap " + s.name
}

func readInstallation(ctx context.Context, kube kubernetes.Interface, spec expose.Spec) (in installation, err error) {
	if in.service, err = kube.CoreV1().Services(spec.Namespace).Get(ctx, spec.Name, metav1.GetOptions{}); err != nil {
		return in, readError("the controller's Service "+spec.Key().String(), err)
	}
	list, err := kube.CoreV1().Pods(spec.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(in.service.Spec.Selector).String()})
	if err != nil {
		return in, readError("the controller's pods", err)
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	if pods = healthprobe.Select(in.service, pods); len(pods) == 0 {
		return in, nil
	}
	// Of the pods that get traffic, the newest shows where a rollout is going.
	if ready := slices.DeleteFunc(slices.Clone(pods), notReady); len(ready) > 0 {
		in.ready, pods = true, ready
	}
	pod := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	in.running, in.entries = true, map[corev1.Protocol]settings{}
	for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
		if in.entries[protocol], err = readSettings(ctx, kube, pod, "--"+strings.ToLower(string(protocol))+"-services-configmap"); err != nil {
			return in, err
		}
	}
	in.config, err = readSettings(ctx, kube, pod, "--configmap")
	return in, err
}

func notReady(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// readSettings takes a ConfigMap that is not named, or missing, as empty.
func readSettings(ctx context.Context, kube kubernetes.Interface, pod *corev1.Pod, flag string) (settings, error) {
	s := settings{flag: flag, name: flagValue(pod, flag)}
	namespace, name, ok := strings.Cut(s.name, "/")
	if !ok || name == "" {
		return s, nil
	}
	configMap, err := kube.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return s, readError(s.String(), err)
	}
	if err == nil {
		s.data = configMap.Data
	}
	return s, nil
}

// flagValue returns the flag's last value, with the variables filled in that
// the pod itself can tell.
func flagValue(pod *corev1.Pod, flag string) (value string) {
	for _, c := range pod.Spec.Containers {
		var variables []string
		for _, env := range c.Env {
			if from := env.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				env.Value = pod.Namespace
			}
			variables = append(variables, "$("+env.Name+")", env.Value)
		}
		args := slices.Concat(c.Command, c.Args)
		for i, arg := range args {
			text, ok := strings.CutPrefix(arg, flag+"=")
			if arg == flag && i+1 < len(args) {
				text, ok = args[i+1], true
			}
			if ok {
				value = strings.NewReplacer(variables...).Replace(text)
			}
		}
	}
	return value
}

// sendsProxy tells from a Service whether its load balancer sends PROXY headers.
// Only the target knows its annotations, so it renders both settings, and the
// Service is compared with what differs.
func sendsProxy(target expose.Target, spec expose.Spec, svc *corev1.Service) bool {
	annotations := func(proxy bool) (map[string]string, error) {
		probe := expose.Spec{Namespace: spec.Namespace, Name: spec.Name, Scope: spec.Scope, ProxyProtocol: proxy, Ports: []expose.Port{{Port: httpPort}}}
		checkByConnecting(probe.Ports)
		r, err := render(target, probe, expose.Prepared{})
		if err != nil {
			return nil, err
		}
		return r.Service.Annotations, nil
	}
	on, onErr := annotations(true)
	off, offErr := annotations(false)
	if onErr != nil || offErr != nil {
		return spec.ProxyProtocol
	}
	maps.DeleteFunc(on, func(key, value string) bool { return off[key] == value })
	isOn, isOff := len(on) > 0, len(on) > 0
	for key, value := range on {
		live := svc.Annotations[key]
		isOn, isOff = isOn && strings.EqualFold(live, value), isOff && (live == "" || strings.EqualFold(live, off[key]))
	}
	return isOn || !isOff && spec.ProxyProtocol
}

func readError(what string, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s: %w: %w", what, expose.ErrNotFound, err)
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return fmt.Errorf("read %s: %w: %w", what, expose.ErrPermission, err)
	}
	return fmt.Errorf("read %s: %w", what, err)
}

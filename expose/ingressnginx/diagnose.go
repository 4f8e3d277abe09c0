package ingressnginx

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/nginxentry"
	"github.com/lbkit/lbkit/internal/safetext"
)

// Cause is the stable name of why a port does not work.
type Cause string

// The causes, in the order in which traffic meets them.
const (
	// NotPublished: the controller's Service lacks the port.
	NotPublished Cause = "NotPublished"
	// ControllerDown: no pod of the controller is ready.
	ControllerDown Cause = "ControllerDown"
	// WrongEntry: nginx has no entry for the port, or not the declared one.
	WrongEntry Cause = "WrongEntry"
	// ProxyMismatch: the load balancer sends a PROXY header that nginx does not
	// decode, or the reverse. Health checks pass all the same.
	ProxyMismatch Cause = "ProxyMismatch"
	// ServiceMissing: the backend Service does not exist.
	ServiceMissing Cause = "ServiceMissing"
	// PortMissing: the backend Service lacks the port.
	PortMissing Cause = "PortMissing"
	// NoReadyEndpoint: no pod behind the backend's port is ready.
	NoReadyEndpoint Cause = "NoReadyEndpoint"
)

// Problem is one reason why a port of the load balancer does not work.
type Problem struct {
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol"`
	Cause    Cause           `json:"cause"`
	// Message gives the details and the way out. It may change between releases.
	Message string `json:"message"`
}

func (p Problem) String() string {
	return fmt.Sprintf("port %d/%s: %s: %s", p.Port, p.Protocol, p.Cause, p.Message)
}

// Diagnose reads the cluster and returns every problem of every port, in the
// order of [Controller.Exposure]. nginx opens no port whose backend is missing
// or not ready, so the load balancer can only call it unhealthy; this says why.
//
// The target tells from the live Service whether the load balancer sends PROXY
// headers. If it is nil, or cannot tell, the Spec's ProxyProtocol counts.
// Diagnose gets Services and ConfigMaps, and lists pods and EndpointSlices. It
// fails with [expose.ErrNotFound] if the controller's Service does not exist.
func (c Controller) Diagnose(ctx context.Context, kube kubernetes.Interface, target expose.Target) ([]Problem, error) {
	spec, err := c.Exposure()
	if err != nil {
		return nil, err
	}
	live, err := readInstallation(ctx, kube, spec)
	if err != nil {
		return nil, err
	}
	ports, _ := c.ports(true) // Exposure has checked them
	d := diagnosis{installation: live, sends: sendsProxy(target, spec, live.service)}
	for _, p := range spec.Ports[:len(spec.Ports)-len(ports)] {
		d.port = Port{Port: p.Port, Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP)}
		d.checkFront()
		if live.running {
			decodes, _ := strconv.ParseBool(live.config.data[proxyKey])
			d.checkProxy(decodes, fmt.Sprintf("set %s to %q in %s", proxyKey, strconv.FormatBool(d.sends), live.config))
		}
	}
	for _, d.port = range ports {
		d.checkFront()
		d.checkEntry()
		if err := d.checkBackend(ctx, kube); err != nil {
			return nil, err
		}
	}
	return d.problems, nil
}

// diagnosis collects problems, one port at a time.
type diagnosis struct {
	installation
	sends    bool
	port     Port
	problems []Problem
}

func (d *diagnosis) report(cause Cause, format string, args ...any) {
	d.problems = append(d.problems, Problem{d.port.Port, d.port.Protocol, cause, safetext.Line(fmt.Sprintf(format, args...))})
}

func (d *diagnosis) checkFront() {
	svc := d.service
	if findPort(svc, intstr.FromInt32(d.port.Port), d.port.Protocol) == nil {
		d.report(NotPublished, "Service %s/%s does not have this port; in the chart's values, tcp and udp stand at the top level, not under controller",
			svc.Namespace, svc.Name)
	}
	if !d.ready {
		d.report(ControllerDown, "no pod behind Service %s/%s is ready; look at the controller's pods", svc.Namespace, svc.Name)
	}
}

func (d *diagnosis) checkEntry() {
	if !d.running {
		return
	}
	entries, want := d.entries[d.port.Protocol], d.port.entry(d.sends)
	text, ok := entries.data[d.port.key()]
	got, err := nginxentry.Parse(text)
	fix := fmt.Sprintf("the entry for %d in %s should be %q", d.port.Port, entries, want)
	switch {
	case !ok:
		d.report(WrongEntry, "nginx has no entry for this port; %s", fix)
		return
	case err != nil:
		d.report(WrongEntry, "the entry %s cannot be read (%v); %s", safetext.Quote(text), err, fix)
		return
	case got.Namespace != want.Namespace || got.Service != want.Service || got.Port != want.Port || got.Encode != want.Encode:
		d.report(WrongEntry, "the entry is %q; %s", got, fix)
	}
	d.checkProxy(got.Decode, fix)
}

func (d *diagnosis) checkProxy(decodes bool, fix string) {
	switch {
	case d.port.Protocol != corev1.ProtocolTCP || decodes == d.sends:
	case d.sends:
		d.report(ProxyMismatch, "the load balancer sends a PROXY header, which nginx takes for payload; %s", fix)
	default:
		d.report(ProxyMismatch, "nginx expects a PROXY header, which the load balancer does not send; %s", fix)
	}
}

func (d *diagnosis) checkBackend(ctx context.Context, kube kubernetes.Interface) error {
	p := d.port
	name := p.Namespace + "/" + p.Service
	svc, err := kube.CoreV1().Services(p.Namespace).Get(ctx, p.Service, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		d.report(ServiceMissing, "Service %s does not exist; create it, or correct the declaration", name)
		return nil
	}
	if err != nil {
		return readError("Service "+name, err)
	}
	port := findPort(svc, p.ServicePort, p.Protocol)
	if port == nil {
		d.report(PortMissing, "Service %s has no %s port %s, but %s; name a port of the Service, not of its pods", name, p.Protocol, p.ServicePort.String(), listPorts(svc))
		return nil
	}
	if svc.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	list, err := kube.DiscoveryV1().EndpointSlices(p.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + p.Service})
	if err != nil {
		return readError("the EndpointSlices of "+name, err)
	}
	switch ready, all := countEndpoints(list.Items, port); {
	case ready > 0:
	case all > 0:
		d.report(NoReadyEndpoint, "Service %s has no ready endpoint for port %d (%d not ready); look at its pods", name, port.Port, all)
	default:
		d.report(NoReadyEndpoint, "Service %s has no endpoint for port %d; check its selector and targetPort, and that its pods run", name, port.Port)
	}
	return nil
}

func findPort(svc *corev1.Service, ref intstr.IntOrString, protocol corev1.Protocol) *corev1.ServicePort {
	for i, p := range svc.Spec.Ports {
		matches := ref == intstr.FromInt32(p.Port) || ref == intstr.FromString(p.Name)
		if matches && cmp.Or(p.Protocol, corev1.ProtocolTCP) == protocol {
			return &svc.Spec.Ports[i]
		}
	}
	return nil
}

func listPorts(svc *corev1.Service) string {
	var ports []string
	for _, p := range svc.Spec.Ports {
		ports = append(ports, strings.TrimSpace(fmt.Sprintf("%s %d/%s", p.Name, p.Port, cmp.Or(p.Protocol, corev1.ProtocolTCP))))
	}
	return cmp.Or(strings.Join(ports, ", "), "none")
}

// countEndpoints counts as nginx does: a numeric targetPort stands in for a port
// that a slice does not name, and an endpoint of unknown readiness is ready.
func countEndpoints(all []discoveryv1.EndpointSlice, port *corev1.ServicePort) (ready, total int) {
	numeric := port.TargetPort.Type == intstr.Int
	for _, slice := range all {
		serves := len(slice.Ports) == 0 && numeric || slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			sameProtocol := *cmp.Or(p.Protocol, new(corev1.ProtocolTCP)) == cmp.Or(port.Protocol, corev1.ProtocolTCP)
			return sameProtocol && (numeric || port.Name == "" || p.Name != nil && *p.Name == port.Name)
		})
		if !serves {
			continue
		}
		for _, e := range slice.Endpoints {
			total++
			if e.Conditions.Ready == nil || *e.Conditions.Ready {
				ready++
			}
		}
	}
	return ready, total
}

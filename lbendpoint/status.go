package lbendpoint

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// FromService returns what the Service's load balancer status reports. A
// status entry with both an IP and a hostname gives two endpoints. A blank
// entry, or one with the address 0.0.0.0 or ::, gives none, and so does a nil
// Service.
//
// If an entry cannot be read, the error matches [ErrInvalid] and the set still
// holds all the others.
func FromService(svc *corev1.Service) (Set, error) {
	if svc == nil {
		return Set{}, nil
	}
	return fromStatus("Service", svc.Namespace, svc.Name, svc.Status.LoadBalancer.Ingress)
}

// FromIngress is [FromService] for an Ingress.
func FromIngress(ing *networkingv1.Ingress) (Set, error) {
	if ing == nil {
		return Set{}, nil
	}
	status := make([]corev1.LoadBalancerIngress, len(ing.Status.LoadBalancer.Ingress))
	for i, in := range ing.Status.LoadBalancer.Ingress {
		status[i] = corev1.LoadBalancerIngress{IP: in.IP, Hostname: in.Hostname}
		for _, p := range in.Ports {
			status[i].Ports = append(status[i].Ports, corev1.PortStatus(p))
		}
	}
	return fromStatus("Ingress", ing.Namespace, ing.Name, status)
}

func fromStatus(kind, namespace, name string, status []corev1.LoadBalancerIngress) (Set, error) {
	var entries []Entry
	var errs []error
	for i, in := range status {
		for _, text := range [...]string{in.IP, in.Hostname} {
			if strings.TrimSpace(text) == "" {
				continue
			}
			e, err := Parse(text)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s %q: status.loadBalancer.ingress[%d]: %w", kind, namespace+"/"+name, i, err))
			} else if !e.addr.IsUnspecified() {
				entries = append(entries, newEntry(e, in))
			}
		}
	}
	return newSet(entries), errors.Join(errs...)
}

func newEntry(e Endpoint, in corev1.LoadBalancerIngress) Entry {
	entry := Entry{Endpoint: e}
	if in.IPMode != nil && e.addr.IsValid() {
		entry.IPMode = *in.IPMode
	}
	for _, p := range in.Ports {
		port := Port{Port: p.Port, Protocol: p.Protocol}
		if p.Error != nil {
			port.Error = *p.Error
		}
		entry.Ports = append(entry.Ports, port)
	}
	return entry
}

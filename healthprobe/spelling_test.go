package healthprobe_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
)

// One workload, in every way that Ingress backend, Service port, targetPort,
// containerPort and probe port can spell it, always has the same check. A decoy
// container owns the Service port's number and name wherever they are free, so
// skipping the targetPort hop finds the wrong probe.
func TestEverySpellingGivesOneAnswer(t *testing.T) {
	want := timings{10, 1, 1, 3}.on(healthprobe.Check{
		Protocol: healthprobe.HTTP, Port: 8080, Path: "/ready", StatusCodes: healthprobe.Range{Min: 200, Max: 399},
	})
	mixes := 0
	for _, declared := range []*corev1.ContainerPort{nil, {ContainerPort: 8080}, {ContainerPort: 8080, Name: "app"}} {
		for _, port := range servicePortSpellings(declared) {
			for _, probePort := range append(references(declared), intstr.FromString("8080")) {
				for _, backend := range backendSpellings(port) {
					for _, spec := range podSpellings(port, declared, probePort) {
						mixes++
						r, err := healthprobe.ResolveBackend(webService(port), backend, []*corev1.Pod{webPod(spec)})
						if err != nil || r.Check != want || r.Fidelity != healthprobe.Exact || r.Port != port.Port || r.TargetPort != 8080 {
							t.Errorf("backend %v, Service port %v, container port %v, probe port %v: got %s, %v",
								backend.Port, port, declared, probePort, summary(r), err)
						}
					}
				}
			}
		}
	}
	// Backends and Service port names (5), times targets and probe ports for
	// each declaration (3x2 + 3x2 + 5x3), times places in the pod (3).
	if want := 5 * 27 * 3; mixes != want {
		t.Errorf("tried %d mixes; want %d", mixes, want)
	}
}

func references(declared *corev1.ContainerPort) []intstr.IntOrString {
	refs := []intstr.IntOrString{intstr.FromInt32(8080)}
	if declared != nil && declared.Name != "" {
		refs = append(refs, intstr.FromString(declared.Name))
	}
	return refs
}

func servicePortSpellings(declared *corev1.ContainerPort) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for _, name := range []string{"", "http", "app"} {
		ports = append(ports, corev1.ServicePort{Name: name, Port: 8080})
		for _, target := range references(declared) {
			for _, number := range []int32{80, 8080} {
				ports = append(ports, corev1.ServicePort{Name: name, Port: number, TargetPort: target})
			}
		}
	}
	return ports
}

func backendSpellings(port corev1.ServicePort) []networkingv1.IngressServiceBackend {
	backends := []networkingv1.IngressServiceBackend{{Name: "web", Port: networkingv1.ServiceBackendPort{Number: port.Port}}}
	if port.Name != "" {
		backends = append(backends, networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Name: port.Name}})
	}
	return backends
}

// podSpellings puts the application alone, after the decoy, and in a sidecar.
func podSpellings(port corev1.ServicePort, declared *corev1.ContainerPort, probePort intstr.IntOrString) []corev1.PodSpec {
	app := corev1.Container{Name: "app", ReadinessProbe: httpProbe("/ready", probePort)}
	if declared != nil {
		app.Ports = append(app.Ports, *declared)
	}
	decoy := corev1.Container{Name: "decoy", Ports: []corev1.ContainerPort{{ContainerPort: 80}}, ReadinessProbe: httpProbe("/decoy", intstr.FromInt32(80))}
	if !slices.Contains(references(declared), intstr.FromString(port.Name)) {
		decoy.Ports[0].Name = port.Name
	}
	sidecar := app
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return []corev1.PodSpec{
		{Containers: []corev1.Container{app}},
		{Containers: []corev1.Container{decoy, app}},
		{Containers: []corev1.Container{decoy}, InitContainers: []corev1.Container{sidecar}},
	}
}

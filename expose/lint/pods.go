package lint

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// podSpec lints a pod or a workload's template by itself.
func podSpec(obj *Object) []Finding {
	pod, prefix := obj.source.Pod, obj.source.PodPath+"spec."
	var findings []Finding
	for _, i := range unmountedSecrets(pod) {
		volume := pod.Spec.Volumes[i]
		findings = append(findings, obj.Field(fmt.Sprintf("%svolumes[%d]", prefix, i)).Warning(SecretNotMounted,
			fmt.Sprintf("no container mounts volume %q, so none can read Secret %q from it", volume.Name, volume.Secret.SecretName),
			Fix{Advice: fmt.Sprintf("Add to the container that reads it: volumeMounts: [{name: %q, mountPath: %q, readOnly: true}]", volume.Name, "/etc/"+volume.Name)}))
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if port, ok := probePort(c.ReadinessProbe); ok && portNumber(c, port) == 0 && port.Type == intstr.String {
			findings = append(findings, obj.Field(fmt.Sprintf("%scontainers[%d].readinessProbe", prefix, i)).Error(PortNotFound,
				fmt.Sprintf("the readiness probe asks for port %q, and container %q has none of that name, so the pod never becomes ready", port.StrVal, c.Name),
				Fix{Advice: "Use the port's number, or give the name to a port of this container."}))
		}
	}
	return findings
}

// unmountedSecrets returns the indexes of the volumes that hold a Secret in vain.
func unmountedSecrets(pod *corev1.Pod) (indexes []int) {
	for i, volume := range pod.Spec.Volumes {
		if volume.Secret != nil && !mounts(pod, volume.Name) && !mentions(pod.ObjectMeta, volume.Name) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func mounts(pod *corev1.Pod, volume string) bool {
	named := func(m corev1.VolumeMount) bool { return m.Name == volume }
	inContainer := func(c corev1.Container) bool { return slices.ContainsFunc(c.VolumeMounts, named) }
	return slices.ContainsFunc(pod.Spec.Containers, inContainer) || slices.ContainsFunc(pod.Spec.InitContainers, inContainer) ||
		slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return slices.ContainsFunc(c.VolumeMounts, named) })
}

// mentions reports whether an annotation may mount the volume into an injected
// sidecar, as those of Istio, Dapr and Vault do.
func mentions(meta metav1.ObjectMeta, volume string) bool {
	for key, value := range meta.Annotations {
		if key = strings.ToLower(key); (strings.Contains(key, "mount") || strings.Contains(key, "volume")) && strings.Contains(value, volume) {
			return true
		}
	}
	return false
}

// readsSecrets reports whether a certificate can reach the pod other than in its image.
func readsSecrets(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return (v.Secret != nil || v.CSI != nil || v.Projected != nil && !strings.HasPrefix(v.Name, "kube-api-access")) && mounts(pod, v.Name)
	})
}

// running yields the containers that keep running, native sidecars included.
func running(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range pod.Spec.Containers {
			if !yield(&pod.Spec.Containers[i]) {
				return
			}
		}
		for i := range pod.Spec.InitContainers {
			if c := &pod.Spec.InitContainers[i]; deref(c.RestartPolicy) == corev1.ContainerRestartPolicyAlways && !yield(c) {
				return
			}
		}
	}
}

func probePort(p *corev1.Probe) (intstr.IntOrString, bool) {
	switch {
	case p == nil:
	case p.HTTPGet != nil:
		return p.HTTPGet.Port, true
	case p.TCPSocket != nil:
		return p.TCPSocket.Port, true
	case p.GRPC != nil:
		return intstr.FromInt32(p.GRPC.Port), true
	}
	return intstr.IntOrString{}, false
}

// portNumber resolves a probe's port as the kubelet does, or returns zero.
func portNumber(c *corev1.Container, port intstr.IntOrString) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }); i >= 0 {
		return c.Ports[i].ContainerPort
	}
	n, _ := strconv.ParseUint(port.StrVal, 10, 16)
	return int32(n)
}

// A podPort is what the pods behind a Service reveal about one of their ports.
type podPort struct {
	number int32 // zero if unknown
	name   string
	// probes are those of any sort that ask this port, readiness probes first.
	probes []*corev1.Probe
	// ready is the first of them, if it is a readiness probe.
	ready *corev1.Probe
}

func inspect(pods []*corev1.Pod, number int32) podPort {
	port := podPort{number: number}
	var others []*corev1.Probe
	for _, pod := range pods {
		for c := range running(pod) {
			if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == number }); i >= 0 {
				port.name = c.Ports[i].Name
			}
			for i, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
				switch asked, ok := probePort(probe); {
				case !ok || number == 0 || portNumber(c, asked) != number:
				case i == 0:
					port.probes = append(port.probes, probe)
				default:
					others = append(others, probe)
				}
			}
		}
	}
	if len(port.probes) > 0 {
		port.ready = port.probes[0]
	}
	port.probes = append(port.probes, others...)
	return port
}

func isHTTPS(p *corev1.Probe) bool {
	return p.HTTPGet != nil && strings.EqualFold(string(p.HTTPGet.Scheme), string(corev1.URISchemeHTTPS))
}

func isPlainHTTP(p *corev1.Probe) bool { return p.HTTPGet != nil && !isHTTPS(p) }

func isGRPC(p *corev1.Probe) bool { return p.GRPC != nil }

// speaksTLS reports whether a probe proves that the port speaks TLS.
func (p podPort) speaksTLS() bool { return slices.ContainsFunc(p.probes, isHTTPS) }

// speaksPlain reports whether the probes prove that it does not.
func (p podPort) speaksPlain() bool {
	return !p.speaksTLS() && (slices.ContainsFunc(p.probes, isPlainHTTP) || slices.ContainsFunc(p.probes, isGRPC))
}

func (p podPort) String() string {
	if p.number == 0 {
		return fmt.Sprintf("container port %q", p.name)
	}
	return fmt.Sprintf("container port %d", p.number)
}

// hasWord reports whether a name such as "https-web" or "kubernetes.io/h2c" has
// one of the words in it.
func hasWord(name string, words ...string) bool {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '/' || r == '_' })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

// Package targetport_test holds healthprobe's reading of a Service port against
// that of the real EndpointSlice controller.
package targetport_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

// The controller passes over pods whose node does not exist.
const node = "node"

// targets maps "service/port name/pod" to the container port that gets that
// traffic. A pod that gets none has no entry.
type targets map[string]int32

func TestTargetPortsAreTheControllers(t *testing.T) {
	cluster := testbed.Start(t, testbed.Options{})
	quiet := rest.CopyConfig(cluster.Config)
	quiet.WarningHandlerWithContext = rest.NoWarnings{} // about the colliding ports
	core, ns := kubernetes.NewForConfigOrDie(quiet).CoreV1(), cluster.Namespace(t)
	gen := generator{rand.New(rand.NewPCG(1, 2))}
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	check(core.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, metav1.CreateOptions{}))

	// Our side reads the objects as written, before the API server's defaults.
	var pods []*corev1.Pod
	for i := range 80 {
		pod := gen.pod(ns, i)
		pods = append(pods, pod)
		created, err := core.Pods(ns).Create(t.Context(), pod, metav1.CreateOptions{})
		check(created, err)
		created.Status.Phase, created.Status.PodIP = pod.Status.Phase, fmt.Sprint("10.0.0.", i+1)
		check(core.Pods(ns).UpdateStatus(t.Context(), created, metav1.UpdateOptions{}))
	}
	ours, unserved := targets{}, 0
	for i := range 30 {
		svc := gen.service(ns, i)
		check(core.Services(ns).Create(t.Context(), svc, metav1.CreateOptions{}))
		unserved += ours.resolve(t, svc, pods)
	}
	if len(ours) < 500 || unserved < 500 {
		t.Fatalf("%d ports are served and %d are not; the comparison needs many of both", len(ours), unserved)
	}

	cluster.Controllers(t, "endpointslice-controller")
	testbed.Eventually(t, func() error {
		list, err := cluster.Client.DiscoveryV1().EndpointSlices(ns).List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		if diff := cmp.Diff(fromSlices(list.Items), ours); diff != "" {
			return fmt.Errorf("target ports differ (-controller +ours):\n%s", diff)
		}
		return nil
	})
	t.Logf("agreed on %d target ports, and on %d named ports that a pod lacks", len(ours), unserved)
}

// resolve adds the Service's targets, and returns how many pods lack a port.
func (ts targets) resolve(t *testing.T, svc *corev1.Service, pods []*corev1.Pod) (unserved int) {
	for _, pod := range healthprobe.Select(svc, pods) {
		for _, port := range svc.Spec.Ports {
			switch result, err := healthprobe.Resolve(svc, port, []*corev1.Pod{pod}); {
			case errors.Is(err, healthprobe.ErrPortNotFound):
				unserved++
			case err != nil:
				t.Fatal(err)
			default:
				ts[svc.Name+"/"+port.Name+"/"+pod.Name] = result.TargetPort
			}
		}
	}
	return unserved
}

func fromSlices(slices []discoveryv1.EndpointSlice) targets {
	ts := targets{}
	for _, slice := range slices {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				ts[slice.Labels[discoveryv1.LabelServiceName]+"/"+*port.Name+"/"+endpoint.TargetRef.Name] = *port.Port
			}
		}
	}
	return ts
}

// generator draws on few names and numbers, so that they often collide across
// containers, sidecars and protocols.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) protocol() corev1.Protocol {
	return pick(g, "", corev1.ProtocolTCP, corev1.ProtocolUDP)
}

func (g generator) pod(ns string, i int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: ns, Name: fmt.Sprint("pod-", i),
		Labels: map[string]string{"app": pick(g, "a", "b"), "track": pick(g, "stable", "")},
	}}
	pod.Spec.NodeName = node
	pod.Status.Phase = pick(g, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed)
	for n := range 1 + g.IntN(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, g.container(fmt.Sprint("app-", n)))
	}
	for n := range g.IntN(3) {
		c := g.container(fmt.Sprint("init-", n))
		c.RestartPolicy = pick(g, nil, new(corev1.ContainerRestartPolicyAlways))
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	return pod
}

func (g generator) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "registry.example/app"}
	for _, portName := range []string{"", "http", "admin", "dns"} {
		if g.IntN(2) == 0 {
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: portName, ContainerPort: 8080 + g.Int32N(50), Protocol: g.protocol()})
		}
	}
	return c
}

func (g generator) service(ns string, i int) *corev1.Service {
	svc := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: fmt.Sprint("svc-", i)}}
	svc.Spec.Selector = pick(g, map[string]string{"app": "a"}, map[string]string{"app": "b"}, map[string]string{"app": "b", "track": ""}, nil)
	for n, name := range []string{"http", "admin", "other", "dns"} {
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{
			Name: name, Port: 8080 + int32(n), Protocol: g.protocol(),
			TargetPort: pick(g, intstr.IntOrString{}, intstr.FromInt32(8081), intstr.FromString("http"), intstr.FromString("admin"), intstr.FromString("dns")),
		})
	}
	return svc
}

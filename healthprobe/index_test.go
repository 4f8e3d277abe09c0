package healthprobe_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
)

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func TestIndexAnswersAsAScanDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	randomLabels := func() map[string]string {
		set := map[string]string{}
		for range rng.IntN(4) {
			set[pick(rng, "app", "tier", "track")] = pick(rng, "a", "b", "")
		}
		return set
	}
	matched := 0
	for range 2000 {
		var pods []*corev1.Pod
		for range rng.IntN(20) {
			pod := revision(rng.Int64N(3), pick(rng, "/a", "/a", "/b"))
			pod.Namespace, pod.Labels = pick(rng, "shop", "shop", "other"), randomLabels()
			pod.Status.Phase = pick(rng, corev1.PodRunning, corev1.PodFailed)
			pods = append(pods, pick(rng, pod, pod, standIn(pod), nil))
		}
		port := corev1.ServicePort{Port: 80, TargetPort: pick(rng, intstr.FromString("app"), intstr.FromInt32(8080))}
		svc, ix := webService(port), healthprobe.NewIndex(pods)
		svc.Spec.Selector = randomLabels()
		want, wantErr := healthprobe.Resolve(svc, port, pods)
		got, err := ix.Resolve(svc, port)
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) || !slices.Equal(ix.Select(svc), healthprobe.Select(svc, pods)) {
			t.Fatalf("selector %v: the index gives %+v, %v; a scan gives %+v, %v", svc.Spec.Selector, got, err, want, wantErr)
		}
		if got.Fidelity == healthprobe.Exact {
			matched++
		}
	}
	if matched < 200 {
		t.Errorf("only %d Services matched a pod; the comparison says little", matched)
	}
}

// cluster returns Services of two ports and twenty pods each, in ten
// namespaces.
func cluster(size int) ([]*corev1.Service, []*corev1.Pod) {
	var services []*corev1.Service
	var pods []*corev1.Pod
	for i := range size {
		name, namespace := fmt.Sprint("app-", i), fmt.Sprint("team-", i%10)
		svc := webService(
			corev1.ServicePort{Name: "http", Port: 80, TargetPort: intstr.FromString("app")},
			corev1.ServicePort{Name: "metrics", Port: 9090},
		)
		svc.Namespace, svc.Name, svc.Spec.Selector = namespace, name, map[string]string{"app": name, "tier": "web"}
		services = append(services, svc)
		for j := range int64(20) {
			pods = append(pods, revision(j, "/ready", func(p *corev1.Pod) {
				p.Namespace, p.Name = namespace, fmt.Sprint(name, "-", j)
				p.Labels = map[string]string{"app": name, "tier": "web", "pod-template-hash": fmt.Sprint(i * 7919)}
			}))
		}
	}
	return services, pods
}

// BenchmarkResolveCluster resolves every port of a cluster, building the index
// included. The baseline does what ingress-gce does for each port: it copies
// the cache's list of all pods, filters it by selector, sorts the matches by
// age, and reads the first one in the Service's namespace.
func BenchmarkResolveCluster(b *testing.B) { benchmarkCluster(b, func([]*corev1.Pod) {}) }

// BenchmarkResolveShuffled has the pods in no order, as an informer's cache
// lists them, which makes both sides wait for memory.
func BenchmarkResolveShuffled(b *testing.B) {
	benchmarkCluster(b, func(pods []*corev1.Pod) {
		rand.New(rand.NewPCG(2, 2)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	})
}

func benchmarkCluster(b *testing.B, arrange func([]*corev1.Pod)) {
	for _, size := range []int{100, 1000} {
		services, pods := cluster(size)
		arrange(pods)
		b.Run(fmt.Sprint("services=", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				resolveAll(b, services, healthprobe.NewIndex(pods).Resolve)
			}
		})
		b.Run(fmt.Sprint("baseline=", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				resolveAll(b, services, func(svc *corev1.Service, port corev1.ServicePort) (healthprobe.Result, error) {
					return healthprobe.Resolve(svc, port, scanForOldest(svc, pods))
				})
			}
		})
	}
}

func resolveAll(b *testing.B, services []*corev1.Service, resolve func(*corev1.Service, corev1.ServicePort) (healthprobe.Result, error)) {
	for _, svc := range services {
		for _, port := range svc.Spec.Ports {
			if r, err := resolve(svc, port); err != nil || r.Check.Path != "/ready" {
				b.Fatalf("%s: got %+v, %v", svc.Name, r, err)
			}
		}
	}
}

func scanForOldest(svc *corev1.Service, pods []*corev1.Pod) []*corev1.Pod {
	selector := labels.SelectorFromSet(svc.Spec.Selector)
	matches := slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return !selector.Matches(labels.Set(p.Labels)) })
	created := func(p *corev1.Pod) metav1.Time { return p.CreationTimestamp }
	slices.SortFunc(matches, func(a, b *corev1.Pod) int { return created(a).Compare(created(b).Time) })
	i := slices.IndexFunc(matches, func(p *corev1.Pod) bool { return p.Namespace == svc.Namespace })
	return matches[i : i+1]
}

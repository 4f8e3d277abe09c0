package detect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
)

// A sign is something that a cluster shows.
type sign int

const (
	awsNodes sign = iota
	azureNodes
	gceNodes
	gkeNodes
	hetznerNodes
	otherNodes // with a provider ID of another kind

	autoMode
	awsController
	awsControllerAPI // its custom resources, which outlive it
	vpcPods
	hetznerManager
	hetznerBalancersOff
	portable // a controller that is no cloud's
)

// nodeSample bounds the cost on a large cluster.
const nodeSample = 100

// sighting is what was read from a cluster.
type sighting struct {
	signs    []sign
	evidence []string
	nodes    int
	// blind reports that the workloads could not be listed, and groupsRead that the API groups were.
	blind, groupsRead bool
}

func (s *sighting) has(x sign) bool { return slices.Contains(s.signs, x) }

// saw keeps the first evidence of each sign.
func (s *sighting) saw(x sign, format string, args ...any) {
	if !s.has(x) {
		s.signs, s.evidence = append(s.signs, x), append(s.evidence, fmt.Sprintf(format, args...))
	}
}

func look(ctx context.Context, kube kubernetes.Interface) (*sighting, error) {
	s := &sighting{}
	for _, part := range []struct {
		what string
		read func(context.Context, kubernetes.Interface) error
	}{{"nodes", s.readNodes}, {"workloads", s.readWorkloads}, {"IngressClasses", s.readClasses}, {"API groups", s.readGroups}} {
		if err := part.read(ctx, kube); apierrors.IsForbidden(err) {
			s.evidence = append(s.evidence, "listing "+part.what+" is forbidden")
		} else if err != nil {
			return nil, fmt.Errorf("list %s: %w", part.what, err)
		}
	}
	return s, nil
}

func (s *sighting) readNodes(ctx context.Context, kube kubernetes.Interface) error {
	list, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: nodeSample})
	if err != nil {
		return err
	}
	clouds := map[string]sign{"aws": awsNodes, "azure": azureNodes, "gce": gceNodes, "hcloud": hetznerNodes, "hrobot": hetznerNodes}
	for _, node := range list.Items {
		if scheme, _, ok := strings.Cut(node.Spec.ProviderID, "://"); ok {
			kind, known := clouds[scheme]
			if !known {
				kind = otherNodes
			}
			s.saw(kind, "node %s has a provider ID of %q", node.Name, scheme)
		}
		if node.Labels["eks.amazonaws.com/compute-type"] == "auto" {
			s.saw(autoMode, "node %s belongs to EKS Auto Mode", node.Name)
		}
		if node.Labels["cloud.google.com/gke-nodepool"] != "" {
			s.saw(gkeNodes, "node %s belongs to GKE", node.Name)
		}
	}
	if s.nodes = len(list.Items); len(s.signs) == 0 {
		s.evidence = append(s.evidence, "no node has a provider ID")
	}
	return nil
}

func (s *sighting) readWorkloads(ctx context.Context, kube kubernetes.Interface) error {
	apps := kube.AppsV1()
	for _, list := range []pager.ListPageFunc{
		func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return apps.Deployments(metav1.NamespaceAll).List(ctx, o)
		},
		func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return apps.DaemonSets(metav1.NamespaceAll).List(ctx, o)
		},
	} {
		err := pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
			switch w := obj.(type) {
			case *appsv1.Deployment:
				if w.Spec.Replicas == nil || *w.Spec.Replicas > 0 {
					s.readWorkload("Deployment "+w.Namespace+"/"+w.Name, w.Spec.Template.Spec)
				}
			case *appsv1.DaemonSet:
				s.readWorkload("DaemonSet "+w.Namespace+"/"+w.Name, w.Spec.Template.Spec)
			}
			return nil
		})
		if err != nil {
			s.blind = true
			return err
		}
	}
	return nil
}

// readWorkload goes by images, whose names survive a renamed release and a mirror.
func (s *sighting) readWorkload(name string, pod corev1.PodSpec) {
	for _, c := range pod.Containers {
		switch image := c.Image; {
		case strings.Contains(image, "aws-load-balancer-controller"):
			s.saw(awsController, "%s runs the AWS Load Balancer Controller", name)
		case strings.Contains(image, "amazon-k8s-cni"):
			s.saw(vpcPods, "%s gives pods addresses of the VPC", name)
		case strings.Contains(image, "hcloud-cloud-controller-manager"), strings.Contains(image, "hetzner-cloud-controller-manager"):
			s.saw(hetznerManager, "%s runs Hetzner's cloud controller manager", name)
			if turnedOff(c, "HCLOUD_LOAD_BALANCERS_ENABLED") {
				s.saw(hetznerBalancersOff, "its load balancers are turned off")
			}
		case strings.Contains(image, "metallb"):
			s.saw(portable, "%s runs MetalLB", name)
		case strings.Contains(image, "kube-vip-cloud-provider"):
			s.saw(portable, "%s runs kube-vip", name)
		case strings.Contains(image, "klipper-lb"):
			s.saw(portable, "%s runs the load balancer of k3s", name)
		}
	}
}

func turnedOff(c corev1.Container, variable string) bool {
	return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
		on, err := strconv.ParseBool(v.Value)
		return v.Name == variable && err == nil && !on
	})
}

func (s *sighting) readClasses(ctx context.Context, kube kubernetes.Interface) error {
	list, err := kube.NetworkingV1().IngressClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, class := range list.Items {
		switch controller := class.Spec.Controller; {
		case controller == "eks.amazonaws.com/alb":
			s.saw(autoMode, "IngressClass %s belongs to EKS Auto Mode", class.Name)
		case controller == "ingress.k8s.aws/alb" && s.blind:
			s.saw(awsController, "IngressClass %s belongs to the AWS Load Balancer Controller", class.Name)
		}
	}
	return nil
}

// readGroups needs no permission. Custom resources outlive their controller, so
// they stand for it only where its workload could not be looked for.
func (s *sighting) readGroups(ctx context.Context, kube kubernetes.Interface) error {
	list, err := serverGroups(ctx, kube.Discovery())
	if err != nil {
		return err
	}
	s.groupsRead = true
	for _, group := range list.Groups {
		stable := slices.ContainsFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == "v1" })
		switch {
		case group.Name == "eks.amazonaws.com" && stable:
			s.saw(autoMode, "it serves the API of EKS Auto Mode")
		case group.Name == "elbv2.k8s.aws" && s.blind:
			s.saw(awsController, "it serves the API of the AWS Load Balancer Controller")
		case group.Name == "elbv2.k8s.aws" && !s.has(awsController):
			s.saw(awsControllerAPI, "it serves the API of the AWS Load Balancer Controller, but was not seen to run it")
		case group.Name == "metallb.io" && s.blind:
			s.saw(portable, "it serves the API of MetalLB")
		}
	}
	return nil
}

// serverGroups makes its own request, since ServerGroups takes no context.
func serverGroups(ctx context.Context, d discovery.DiscoveryInterface) (*metav1.APIGroupList, error) {
	client := d.RESTClient()
	if client == nil { // as in a fake clientset
		return d.ServerGroups()
	}
	data, err := client.Get().AbsPath("/apis").SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	list := &metav1.APIGroupList{}
	return list, json.Unmarshal(data, list)
}

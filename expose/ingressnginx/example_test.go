package ingressnginx_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/ingressnginx"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

func ExampleController_Values() {
	nginx := ingressnginx.Controller{
		Spec:  expose.Spec{Namespace: "ingress-nginx", Name: "ingress-nginx-controller", Scope: expose.Public, ProxyProtocol: true},
		Ports: []ingressnginx.Port{{Port: 7687, Namespace: "default", Service: "graph"}},
	}
	values, err := nginx.Values(hetznertarget.New(hetznertarget.Config{Location: "fsn1"}), expose.Prepared{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values["tcp"]) // values.YAML() is the file for helm
	// Output: map[7687:default/graph:7687:PROXY]
}

func ExampleController_Gateway() {
	nginx := ingressnginx.Controller{
		Spec:  expose.Spec{Namespace: "edge"},
		Ports: []ingressnginx.Port{{Port: 7687, Namespace: "default", Service: "graph"}},
	}
	objects, err := nginx.Gateway("streams", "envoy")
	if err != nil {
		log.Fatal(err)
	}
	for _, obj := range objects {
		fmt.Println(obj.GetKind(), obj.GetNamespace(), obj.GetName())
	}
	// Output:
	// Gateway edge streams
	// TCPRoute default edge-streams-tcp-7687
}

func ExampleController_Diagnose() {
	kube := fake.NewClientset(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ingress-nginx", Name: "ingress-nginx-controller"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}, {Port: 443}}},
	})
	nginx := ingressnginx.Controller{
		Spec:  expose.Spec{Namespace: "ingress-nginx", Name: "ingress-nginx-controller", Scope: expose.Public},
		Ports: []ingressnginx.Port{{Port: 7687, Namespace: "default", Service: "graph"}},
	}
	problems, err := nginx.Diagnose(context.Background(), kube, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range problems {
		fmt.Println(p.Port, p.Cause)
	}
	// Output:
	// 80 ControllerDown
	// 443 ControllerDown
	// 7687 NotPublished
	// 7687 ControllerDown
	// 7687 ServiceMissing
}

package awstarget_test

import (
	"fmt"
	"log"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

// Render a Service offline. Its controller and scheme are always spelled out.
func ExampleNLBIP() {
	in, err := expose.Resolve(expose.Spec{
		Namespace: "shop", Name: "db", Scope: expose.Internal,
		Selector: map[string]string{"app": "db"}, Ports: []expose.Port{{Port: 5432}},
	}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	rendered, err := expose.Render(awstarget.NLBIP(awstarget.Config{}), in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*rendered.Service.Spec.LoadBalancerClass, rendered.Service.Annotations["service.beta.kubernetes.io/aws-load-balancer-scheme"])
	// Output: service.k8s.aws/nlb internal
}

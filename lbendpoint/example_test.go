package lbendpoint_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/lbendpoint"
)

func ExampleParse() {
	for _, text := range []string{"LB.Example.com.", "2001:DB8::1", "203.0.113.7:443"} {
		e, err := lbendpoint.Parse(text)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(e.RecordType(), e, e.URL("https", 8443))
	}
	// Output:
	// CNAME lb.example.com https://lb.example.com:8443
	// AAAA 2001:db8::1 https://[2001:db8::1]:8443
	// invalid endpoint "203.0.113.7:443": give the host alone, without a port
}

func ExampleFromService() {
	var svc corev1.Service
	svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{
		{IP: "10.0.0.4"}, {IP: "2001:db8::1"}, {IP: "203.0.113.7"},
	}
	set, err := lbendpoint.FromService(&svc)
	if err != nil {
		fmt.Println(err) // The set still holds the entries that could be read.
	}
	if e, ok := set.Preferred(); ok {
		fmt.Println(e.HostPort(443))
	}
	fmt.Println(set.Select(lbendpoint.Private, corev1.IPv4Protocol))
	// Output:
	// 203.0.113.7:443
	// [10.0.0.4]
}

func ExampleEndpoint_Resolve() {
	resolver := hosts{"lb.example.com": {"203.0.113.9", "203.0.113.7"}} // or net.DefaultResolver
	fmt.Println(lbendpoint.MustParse("lb.example.com").Resolve(context.Background(), resolver))
	// Output: [203.0.113.7 203.0.113.9] <nil>
}

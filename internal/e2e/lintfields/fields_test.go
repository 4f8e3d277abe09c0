// Package lintfields checks what lint says of the API server against a real one.
package lintfields

import (
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

func TestLintAndTheAPIServerRefuseTheSameServices(t *testing.T) {
	cluster := testbed.Start(t, testbed.Options{})
	namespace := cluster.Namespace(t)
	const port, balancer = "ports: [{port: 80}]", "type: LoadBalancer, ports: [{port: 80}]"
	refused := 0
	specs := []string{
		port, balancer, "clusterIP: None", "type: LoadBalancer", "type: Loadbalancer, " + port, "clusterIP: None, " + balancer,
		`ports: [{port: "80"}]`, "ports: [{port: 80.0}]", "ports: [{port: 0120}]", "ports: [{port: 0}]", "ports: [{port: 65535}]", "ports: [{port: 65536}]",
		`ports: [{port: 80, targetPort: "8080"}]`, `ports: [{port: 80, targetPort: ""}]`, "ports: [{port: 80, targetPort: 0}]", "ports: [{port: 80, targetPort: 70000}]",
		"ports: [{port: 80, targetPort: fifteen-letters}]", "ports: [{port: 80, targetPort: sixteen--letters}]", "ports: [{port: 80, targetPort: Web}]",
		"ports: [{port: 80, name: a-name-of-more-than-fifteen-letters}]", "ports: [{port: 80, name: HTTP}]", "ports: [{port: 80, name: 80}]", `ports: [{port: 80, name: "80"}]`, "ports: [{port: 80, name: on}]",
		"ports: [{port: 80}, {port: 81}]", "ports: [{port: 80, name: a}, {port: 81, name: a}]", "ports: [{port: 80, name: a}, {port: 80, name: b}]",
		"type: LoadBalancer, ports: [{port: 53, name: a}, {port: 53, name: b, protocol: UDP}]",
		"ports: [{port: 80, protocol: tcp}]", "ports: [{port: 80, protocol: SCTP}]",
		"externalTrafficPolicy: Local, " + port, "externalTrafficPolicy: Cluster, " + port, "externalTrafficPolicy: Local, type: NodePort, " + port,
		"externalTrafficPolicy: Local, externalIPs: [192.0.2.1], " + port, "externalTrafficPolicy: local, " + balancer,
		"loadBalancerClass: a.example/b, " + port, "loadBalancerClass: a.example/b, " + balancer, "loadBalancerIP: 192.0.2.1, " + port,
		"loadBalancerSourceRanges: [192.0.2.0/24], " + port, "loadBalancerSourceRanges: [], " + port, "loadBalancerSourceRanges: [192.0.2.1], " + balancer,
		`loadBalancerSourceRanges: [" 192.0.2.0/24"], ` + balancer, "ipFamilies: [ipv4], " + port, "ipFamilyPolicy: DualStack, " + port,
		`allocateLoadBalancerNodePorts: "false", ` + balancer, "allocateLoadBalancerNodePorts: no, " + balancer,
	}
	for _, spec := range specs {
		text := []byte("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, " + spec + "}}")
		findings, err := lint.Run(nil, []lint.Input{{Data: text}}, lint.Options{})
		if err != nil {
			t.Fatal(err)
		}
		body, err := yaml.YAMLToJSON(text) // as kubectl sends it
		if err != nil {
			t.Fatal(err)
		}
		err = cluster.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("services").Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error()
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			refused++
		} else if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(findings, func(f lint.Finding) bool { return f.Code == lint.InvalidField }) != (err != nil) {
			t.Errorf("for %s the server says %v, and lint %v", spec, err, findings)
		}
	}
	t.Logf("the server refused %d of %d", refused, len(specs))
}

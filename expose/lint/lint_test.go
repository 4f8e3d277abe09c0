package lint_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose/lint"
)

func places(findings []lint.Finding) (places []string) {
	for _, f := range findings {
		places = append(places, fmt.Sprint(f.Line, " ", f.Code))
	}
	return places
}

func TestFourMistakesOfTLSOnAzure(t *testing.T) {
	got := places(run(t, "azure", `apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  loadBalancerIP: 203.0.113.7
  selector: {app: web}
  ports:
  - port: 80
    port: 443
    targetPort: 3000
---
apiVersion: apps/v1beta1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: web, ports: [{containerPort: 3000}]}
      volumes:
      - {name: tls, secret: {secretName: tls}}
`+secret("<PEM for shop.cloudapp.azure.com>", "<its key>")))
	want := []string{"9 TLSNotTerminated", "10 DuplicateKey", "23 SecretNotMounted", "25 RegionMissing"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTwoMistakesOfTCPOnHetzner(t *testing.T) {
	got := places(run(t, "hetzner", `controller:
  config:
    use-proxy-protocol: "true"
  service:
    annotations:
      load-balancer.hetzner.cloud/location: fsn1
      load-balancer.hetzner.cloud/hostname: lb.example.com
      load-balancer.hetzner.cloud/uses-proxyprotocol: "true"
  tcp:
    7474: default/graph:7474
    7687: default/graph:7687
`))
	want := []string{"9 MisplacedValues", "10 ProxyProtocolMismatch", "11 ProxyProtocolMismatch"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestManifestTextCannotInject(t *testing.T) {
	const hostile = `"x\e[2J\u202e\u009b\nspec: {type: NodePort}"`
	text := object("v1", "Service", hostile, located+hcloud+"nam: "+hostile+`, "`+hcloud+hostile[1:]+": a", "spec: {type: LoadBalancer, ports: [{port: 80}]}") +
		workload("w", "", "volumes: [{name: "+hostile+", secret: {secretName: "+hostile+"}}]")
	findings := must(lint.Run(target(t, "hetzner"), []lint.Input{{Name: "a\x1b\n.yaml", Data: []byte(text)}}, lint.Options{}))
	if len(findings) != 4 {
		t.Fatalf("want four findings, got %v", findings)
	}
	pasted := ""
	for _, f := range findings {
		if line := f.Object + f.File + f.Message + strings.ReplaceAll(f.Fix, "\n", ""); strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("unprintable text in %q", line)
		}
		var fix struct {
			Metadata struct{ Annotations map[string]string }
		}
		if err := yaml.UnmarshalStrict([]byte(f.Fix), &fix); err != nil {
			t.Errorf("the fix holds more than annotations: %v\n%s", err, f.Fix)
		}
		pasted += fix.Metadata.Annotations[hcloud+"name"]
	}
	if want := "x\x1b[2J\u202e\u009b\nspec: {type: NodePort}"; pasted != want {
		t.Errorf("the fix sets %q, want %q", pasted, want)
	}
}

func TestSecretsStayOutOfFindings(t *testing.T) {
	text := service(awsNLB+aws+"healthcheck-protocol: http", "{port: 80, targetPort: 8080}") +
		app("env: [{name: PIN, value: 424242}], readinessProbe: {httpGet: {path: '/ready?token=424242', port: 8080, httpHeaders: [{name: Authorization, value: 424242}]}}") +
		secret("<PEM for a.example>", "424242")
	findings := run(t, "aws-nlb-ip", text)
	if got := summary(findings); got != "HealthCheckMismatch InvalidCertificate InvalidField" || strings.Contains(fmt.Sprint(findings), "424242") {
		t.Errorf("got %v", findings)
	}
}

func TestRunOrdersByInputAndAppliesOptions(t *testing.T) {
	inputs := []lint.Input{
		{Name: "z.yaml", Data: []byte(withCertificates("\n\n\n" + secret("<PEM for a.example>", "<its key>")))},
		{Name: "a.yaml", Data: []byte(service("", "{port: 0}"))},
	}
	var got []string
	for _, f := range must(lint.Run(nil, inputs, lint.Options{Namespace: "shop", Now: time.Now().AddDate(1, 0, 0)})) {
		got = append(got, fmt.Sprint(f.File, " ", f.Object, " ", f.Code))
	}
	if want := []string{"z.yaml Secret shop/tls CertificateExpired", "a.yaml Service shop/web InvalidField"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunWithNothingToSay(t *testing.T) {
	if got := string(must(json.Marshal(run(t, "azure", "# empty")))); got != "[]" {
		t.Errorf("no findings marshal as %s", got)
	}
	_, err := lint.Run(nil, []lint.Input{{Name: "spec.yaml", Data: []byte("scope: Public")}}, lint.Options{})
	if err == nil || !strings.Contains(err.Error(), "spec.yaml:1: nothing to lint") {
		t.Errorf("a file that is no manifest gives %v", err)
	}
}

func FuzzRun(f *testing.F) {
	f.Add(service(awsNLB+aws+"healthcheck-protocol: http", "{port: 443, targetPort: app}") + app(plainApp) + ingress("", "defaultBackend: {service: {name: web, port: {number: 443}}}"))
	f.Add(values(proxied, "true", "  tcp: {7687: 'db/graph:7687'}\nudp: {53: a/b:c}"))
	all := targets()
	f.Fuzz(func(t *testing.T, text string) {
		for _, target := range all {
			findings, _ := lint.Run(target, []lint.Input{{Name: "f", Data: []byte(text)}}, lint.Options{})
			for _, f := range findings {
				if _, err := yaml.YAMLToJSON([]byte(f.Fix)); err != nil || f.Line < 1 || strings.ContainsFunc(f.Object+f.Message, unicode.IsControl) {
					t.Errorf("unfit finding %#v: %v", f, err)
				}
			}
		}
	})
}

func BenchmarkRun(b *testing.B) {
	for _, n := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var text strings.Builder
			for i := range n / 2 {
				text.WriteString(strings.ReplaceAll(service("", "{port: 80, targetPort: app, appProtocol: http}")+app(plainApp), "web", fmt.Sprint("web-", i)))
			}
			for b.Loop() {
				if findings := run(b, "azure", text.String()); len(findings) != n/2 {
					b.Fatalf("%d findings", len(findings))
				}
			}
		})
	}
}

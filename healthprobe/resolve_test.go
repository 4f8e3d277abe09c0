package healthprobe_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
)

func resolve(t *testing.T, port, podSpec string) (healthprobe.Result, error) {
	t.Helper()
	p := decode[corev1.ServicePort](t, port)
	return healthprobe.Resolve(webService(p), p, []*corev1.Pod{webPod(decode[corev1.PodSpec](t, podSpec))})
}

func resolveProbe(t *testing.T, probe string) healthprobe.Result {
	t.Helper()
	r, err := resolve(t, `{port: 80, targetPort: app}`, `containers: [{name: app, readinessProbe: `+probe+`,
  ports: [{name: app, containerPort: 8080}, {name: admin, containerPort: 9901}, {name: dgram, containerPort: 53, protocol: UDP}]}]`)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestProbeTranslation(t *testing.T) {
	tests := []struct{ name, probe, want string }{
		{"HTTP", `{httpGet: {path: /ready, port: app}}`, "exact HTTP :8080/ready"},
		{"HTTPS", `{httpGet: {path: /ready, port: 8080, scheme: HTTPS}}`, "exact HTTPS :8080/ready"},
		{"another port", `{httpGet: {path: /ready, port: admin}}`, "exact HTTP :9901/ready"},
		{"an undeclared port", `{httpGet: {path: /ready, port: 10254}}`, "exact HTTP :10254/ready"},
		{"a number in quotes", `{httpGet: {path: /ready, port: "8080"}}`, "exact HTTP :8080/ready"},
		{"a port's name counts whatever its protocol", `{tcpSocket: {port: dgram}}`, "exact TCP :53"},
		{"no path is the root", `{httpGet: {port: app}}`, "exact HTTP :8080/"},
		{"a relative path", `{httpGet: {path: ready, port: app}}`, "exact HTTP :8080/ready"},
		{"a query stays and a fragment goes", `{httpGet: {path: "/r?a=b c#x", port: app}}`, "exact HTTP :8080/r?a=b%20c"},
		{"a path is escaped once", `{httpGet: {path: "/a b/é", port: app}}`, "exact HTTP :8080/a%20b/%C3%A9"},
		{"an escaped path stays", `{httpGet: {path: "/a%2Fb", port: app}}`, "exact HTTP :8080/a%2Fb"},
		{"a path that does not parse is literal", `{httpGet: {path: "/100%", port: app}}`, "exact HTTP :8080/100%25"},
		{"a URL gives its path", `{httpGet: {path: "http://x.example/ready", port: app}}`, "exact HTTP :8080/ready"},
		{"the first Host in any case", `{httpGet: {port: app, httpHeaders: [{name: hOST, value: a.example}, {name: Host, value: b.example}]}}`, "exact HTTP :8080/ a.example"},
		{"TCP", `{tcpSocket: {port: app}}`, "exact TCP :8080"},
		{"gRPC", `{grpc: {port: 9000, service: cart}}`, "exact GRPC :9000 cart"},
		{"gRPC for the whole server", `{grpc: {port: 8080}}`, "exact GRPC :8080"},

		{"no probe", `null`, "fallback TCP :8080 NoProbe"},
		{"exec", `{exec: {command: [ready]}}`, "fallback TCP :8080 ExecProbe"},
		{"a header falls back to the traffic port", `{httpGet: {port: admin, httpHeaders: [{name: Cookie, value: x}]}}`, "fallback TCP :8080 CustomHeaders"},
		{"a Host that is none", `{httpGet: {port: app, httpHeaders: [{name: Host, value: "a b"}]}}`, "fallback TCP :8080 HostUnsupported"},
		{"HTTP to another host", `{httpGet: {port: app, host: 127.0.0.1}}`, "fallback TCP :8080 ProbeHost"},
		{"TCP to another host", `{tcpSocket: {port: admin, host: db}}`, "fallback TCP :8080 ProbeHost"},
		{"an unknown port name", `{httpGet: {port: nope}}`, "fallback TCP :8080 InvalidProbe"},
		{"a port out of range", `{tcpSocket: {port: 70000}}`, "fallback TCP :8080 InvalidProbe"},
		{"gRPC without a port", `{grpc: {port: 0}}`, "fallback TCP :8080 InvalidProbe"},
		{"an unknown scheme", `{httpGet: {port: app, scheme: FTP}}`, "fallback TCP :8080 InvalidProbe"},
		{"no handler", `{periodSeconds: 5}`, "fallback TCP :8080 InvalidProbe"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := resolveProbe(t, tt.probe)
			if got, err := summary(r), r.Check.Validate(); got != tt.want || err != nil {
				t.Errorf("probe %s gave %q, %v; want %q, valid", tt.probe, got, err, tt.want)
			}
		})
	}
}

func TestTimingsAreTheKubelets(t *testing.T) {
	for probe, want := range map[string]timings{
		`{tcpSocket: {port: app}}`:                    {10, 1, 1, 3},
		`{tcpSocket: {port: app}, periodSeconds: -4}`: {10, 1, 1, 3},
		`{exec: {}, periodSeconds: 900, timeoutSeconds: 20, successThreshold: 2, failureThreshold: 30}`: {900, 20, 2, 30},
	} {
		if got := timingsOf(resolveProbe(t, probe).Check); got != want {
			t.Errorf("probe %s has timings %v; want %v", probe, got, want)
		}
	}
}

func TestNoteNamesHeadersButNotValues(t *testing.T) {
	r := resolveProbe(t, `{httpGet: {port: app, httpHeaders: [{name: Cookie, value: s3cret}, {name: Host, value: s3cret}, {name: X-Key, value: s3cret}]}}`)
	if text := fmt.Sprintf("%#v", r); strings.Contains(text, "s3cret") || !strings.Contains(r.Notes[0].Message, `headers "Cookie", "X-Key"`) {
		t.Errorf("result %s; want both headers named and no value", text)
	}
}

func TestWhichContainerSpeaks(t *testing.T) {
	const (
		app     = `{name: app, ports: [{name: app, containerPort: 8080}], readinessProbe: {httpGet: {path: /app, port: app}}}`
		proxy   = `name: proxy, ports: [{name: proxy, containerPort: 4180}], readinessProbe: {httpGet: {path: /proxy, port: proxy}}`
		silent  = `{name: silent, readinessProbe: {httpGet: {path: /silent, port: 7000}}}`
		dns     = `name: dns, ports: [{name: dns, containerPort: 53, protocol: UDP}`
		udpPort = `{port: 53, targetPort: dns, protocol: UDP}`
	)
	tests := []struct{ name, port, pod, want string }{
		{"no targetPort means the port", `{port: 8080}`, `containers: [` + app + `]`, "exact HTTP :8080/app"},
		{"an empty name means the port", `{port: 8080, targetPort: ""}`, `containers: [` + app + `]`, "exact HTTP :8080/app"},
		{"the owner, not the first", `{port: 80, targetPort: 4180}`, `containers: [` + app + `, {` + proxy + `}]`, "exact HTTP :4180/proxy"},
		{"a native sidecar", `{port: 80, targetPort: proxy}`, `{containers: [` + app + `], initContainers: [{restartPolicy: Always, ` + proxy + `}]}`, "exact HTTP :4180/proxy"},
		{"containers before sidecars", `{port: 80, targetPort: app}`, `{containers: [` + app + `], initContainers: [{name: s, restartPolicy: Always, ports: [{name: app, containerPort: 1}]}]}`, "exact HTTP :8080/app"},
		{"an owner without a probe borrows none", `{port: 80, targetPort: 7000}`, `containers: [` + silent + `, {name: o, ports: [{containerPort: 7000}]}]`, "fallback TCP :7000 NoProbe"},
		{"undeclared: whose probe uses it", `{port: 80, targetPort: 7000}`, `containers: [` + app + `, ` + silent + `]`, "exact HTTP :7000/silent"},
		{"undeclared: the only container", `{port: 80, targetPort: 9}`, `{containers: [` + silent + `], initContainers: [{name: setup}]}`, "exact HTTP :7000/silent"},
		{"undeclared: nothing tells", `{port: 80, targetPort: 9}`, `containers: [` + app + `, ` + silent + `]`, "fallback TCP :9 NoContainer"},
		{"a probe's name is looked up in its own container", `{port: 80, targetPort: 9}`, `containers: [` + app + `, {name: b, ports: [{containerPort: 9}], readinessProbe: {tcpSocket: {port: app}}}]`, "fallback TCP :9 InvalidProbe"},
		{"liveness is not readiness", `{port: 80}`, `containers: [{name: a, livenessProbe: {httpGet: {port: 80}}}]`, "fallback TCP :80 NoProbe"},
		{"a name is matched with its protocol", `{port: 53, targetPort: dns}`, `containers: [{` + dns + `]}, {name: b, ports: [{name: dns, containerPort: 54}]}]`, "fallback TCP :54 NoProbe"},
		{"UDP with a probe", udpPort, `containers: [{` + dns + `], readinessProbe: {httpGet: {path: /r, port: 8181}}}]`, "exact HTTP :8181/r"},
		{"UDP falls back to the probe's port", udpPort, `containers: [{` + dns + `], readinessProbe: {httpGet: {port: 8181, httpHeaders: [{name: A, value: b}]}}}]`, "fallback TCP :8181 CustomHeaders"},
		{"UDP falls back to its TCP twin", udpPort, `containers: [{` + dns + `, {containerPort: 53}]}]`, "fallback TCP :53 NoProbe"},
		{"UDP alone has no check", udpPort, `containers: [{` + dns + `]}]`, "unsupported NoProbe NotTCP"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if r, err := resolve(t, tt.port, tt.pod); err != nil || summary(r) != tt.want {
				t.Errorf("got %q, %v; want %q", summary(r), err, tt.want)
			}
		})
	}
}

func TestUnresolvedPortSaysWhatThereIs(t *testing.T) {
	const pod = `{containers: [{name: a, ports: [{name: http, containerPort: 8080}, {name: dns, containerPort: 53, protocol: UDP}]}],
  initContainers: [{name: setup, ports: [{name: setup, containerPort: 1}]}]}`
	for target, says := range map[string]string{
		"htpp":   `8080 named "http"`,
		"dns":    `53 named "dns" with protocol "UDP"`,
		"setup":  `no container has a TCP port named "setup"`,
		`"8080"`: `named "8080"`,
		"70000":  "70000",
	} {
		r, err := resolve(t, `{port: 80, targetPort: `+target+`}`, pod)
		if !errors.Is(err, healthprobe.ErrPortNotFound) || !strings.Contains(err.Error(), says) || r.Service != "shop/web" || r.Port != 80 {
			t.Errorf("targetPort %s gave %+v, %v; want the port identified and ErrPortNotFound saying %s", target, r, err, says)
		}
	}
}

func TestResolveBackendRefuses(t *testing.T) {
	svc := webService(
		corev1.ServicePort{Port: 80, TargetPort: intstr.FromInt32(8080)},
		corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP},
	)
	for _, backend := range []string{
		`{name: other, port: {number: 80}}`,
		`{name: web, port: {number: 8080}}`,
		`{name: web, port: {name: dns}}`,
		`{name: web}`,
	} {
		_, err := healthprobe.ResolveBackend(svc, decode[networkingv1.IngressServiceBackend](t, backend), nil)
		if !errors.Is(err, healthprobe.ErrPortNotFound) {
			t.Errorf("backend %s gave %v; want ErrPortNotFound", backend, err)
		}
	}
}

func TestNilServiceIsAnError(t *testing.T) {
	var ix healthprobe.Index
	_, err1 := ix.Resolve(nil, corev1.ServicePort{Port: 80})
	_, err2 := ix.ResolveBackend(nil, networkingv1.IngressServiceBackend{})
	if err1 == nil || err2 == nil {
		t.Errorf("errors are %v and %v; want two", err1, err2)
	}
}

func FuzzProbePathGivesAValidCheck(f *testing.F) {
	for _, path := range []string{"", "ready", "//a/b", "/a b?c d#e", "/%zz", "a:b", "/\x00?\xff", "*", "?"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		port := corev1.ServicePort{Port: 80}
		pod := webPod(corev1.PodSpec{Containers: []corev1.Container{{ReadinessProbe: httpProbe(path, intstr.FromInt32(80))}}})
		r, err := healthprobe.Resolve(webService(port), port, []*corev1.Pod{pod})
		if err := errors.Join(err, r.Check.Validate()); err != nil || r.Check.Protocol != healthprobe.HTTP {
			t.Errorf("path %q gave %#v, %v; want a valid HTTP check", path, r.Check, err)
		}
	})
}

func httpProbe(path string, port intstr.IntOrString) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: port}}}
}

package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/internal/manifest"
)

const service = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    note: "café 😀 a/b"
spec:
  selector: {app: web}
  ports:
  - port: 80
    targetPort: http
`

const template = `{metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}`

func parse(text string) (*manifest.Set, error) {
	return manifest.Read([]manifest.File{{Name: "in.yaml", Data: []byte(text)}}, "")
}

func read(t *testing.T, text string) *manifest.Set {
	t.Helper()
	set, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encode(e encoding.Encoding, text string) string { return must(e.NewEncoder().String(text)) }

func indent(text, by string) string { return by + strings.ReplaceAll(text, "\n", "\n"+by) }

func TestEveryWayOfSavingGivesTheSameObject(t *testing.T) {
	compact := string(must(yaml.YAMLToJSON([]byte(service))))
	tabbed := string(must(json.MarshalIndent(json.RawMessage(compact), "", "\t")))
	crlf := strings.ReplaceAll(service, "\n", "\r\n")
	tests := map[string]string{
		"byte order mark":           "\ufeff" + service,
		"mark of a joined file":     "# first\n---\n\ufeff" + service,
		"CRLF":                      "---\r\n" + crlf + "---\r\n",
		"CR":                        strings.ReplaceAll(service, "\n", "\r"),
		"UTF-16 LE":                 encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), crlf),
		"UTF-16 BE":                 encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), service),
		"UTF-16 LE without a mark":  encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), service),
		"UTF-16 BE without a mark":  encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), service),
		"UTF-32 LE":                 encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), service),
		"UTF-32 BE":                 encode(utf32.UTF32(utf32.BigEndian, utf32.UseBOM), service),
		"no final line end":         strings.TrimSpace(service),
		"indented throughout":       indent(service, "    "),
		"empty documents":           "---\n# none\n--- # still none\nnull\n---\n" + service + "...\n---",
		"version directive":         "%YAML 1.2\n---\n" + service,
		"content on a marker line":  "--- " + compact,
		"JSON":                      compact,
		"JSON with tabs":            tabbed,
		"JSON with escapes":         strings.NewReplacer("😀", `\ud83d\ude00`, "a/b", `a\/b`).Replace(compact),
		"JSON with a final comma":   strings.TrimSuffix(compact, "}") + ",}",
		"JSON values in a row":      `{"kind":"List","apiVersion":"v1","items":[]}` + "\n" + compact,
		"JSON array":                "[" + compact + "]",
		"List":                      "apiVersion: v1\nkind: List\nitems:\n-\n" + indent(service, "  "),
		"List in a List":            `{"kind":"List","items":[{"kind":"List","items":[` + compact + `]}]}`,
		"ServiceList":               "apiVersion: v1\nkind: ServiceList\nitems:\n-\n" + indent(strings.SplitN(service, "\n", 3)[2], "  "),
		"anchor and merge key":      "x: &p {port: 81, targetPort: http}\n" + strings.Replace(service, "port: 80\n    targetPort: http", "<<: *p\n    port: 80", 1),
		"octal and float spellings": strings.Replace(service, "80", "0120", 1) + "---\n" + strings.Replace(service, "80", "80.0", 1),
	}
	want := manifest.All[corev1.Service](read(t, service))
	if len(want) != 1 || want[0].Namespace != "default" || want[0].Spec.Ports[0].Port != 80 {
		t.Fatalf("the plain form reads as %v", want)
	}
	for name, text := range tests {
		t.Run(name, func(t *testing.T) {
			set := read(t, text)
			if diff := cmp.Diff(want, manifest.All[corev1.Service](set)); diff != "" {
				t.Fatal(diff)
			}
			if flaws := set.Objects[0].Flaws; len(flaws) > 0 {
				t.Errorf("flaws: %v", flaws)
			}
		})
	}
}

func TestLines(t *testing.T) {
	tests := []struct {
		name, text string
		want       int
	}{
		{"plain", service, 11},
		{"after other documents", "a: 1\n---\n\n--- # c\n" + service, 15},
		{"CRLF", strings.ReplaceAll("---\n"+service, "\n", "\r\n"), 12},
		{"JSON", "\n{\"apiVersion\":\"v1\",\"kind\":\"Service\",\n\"spec\":{\"ports\":[{\n\"targetPort\":\n1}]}}", 4},
		{"absent field", strings.Replace(service, "targetPort", "name", 1), 10},
	}
	for _, tt := range tests {
		if got := read(t, tt.text).Objects[0].Root.Nearest("spec.ports[0].targetPort").Line; got != tt.want {
			t.Errorf("%s: line %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestEveryWorkloadGivesAPod(t *testing.T) {
	usual := "spec: {template: " + template + "}"
	tests := map[string]string{
		"apps/v1 Deployment": usual, "apps/v1beta1 Deployment": usual, "extensions/v1beta1 Deployment": usual,
		"apps/v1 StatefulSet": usual, "apps/v1beta2 StatefulSet": usual, "extensions/v1beta1 DaemonSet": usual,
		"apps/v1 ReplicaSet": usual, "v1 ReplicationController": usual, "batch/v1 Job": usual,
		"argoproj.io/v1alpha1 Rollout": usual,
		"batch/v1beta1 CronJob":        "spec: {jobTemplate: {" + usual + "}}",
		"v1 PodTemplate":               "template: " + template,
		"v1 Pod":                       "  labels: {app: web}\nspec: {containers: [{name: app}]}",
	}
	for kind, body := range tests {
		version, name, _ := strings.Cut(kind, " ")
		pods := read(t, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: web\n%s", version, name, body)).Pods()
		if len(pods) != 1 || pods[0].Namespace != "default" || pods[0].Labels["app"] != "web" || pods[0].Spec.Containers[0].Name != "app" {
			t.Errorf("%s gives pods %v", kind, pods)
		}
	}
}

func TestOldReplicaSetYieldsToItsDeployment(t *testing.T) {
	old := "apiVersion: apps/v1\nkind: ReplicaSet\nmetadata: {name: old, ownerReferences: [{kind: Deployment, name: web}]}\nspec: {template: " + template + "}\n"
	owner := "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: " + template + "}"
	for text, want := range map[string]string{old: "old", old + owner: "web"} {
		if pods := read(t, text).Pods(); len(pods) != 1 || pods[0].Name != want {
			t.Errorf("got %v, want only %s", pods, want)
		}
	}
}

func TestOldIngressReadsAsV1(t *testing.T) {
	old := read(t, `apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: front}
spec:
  backend: {serviceName: web, servicePort: http}
  rules:
  - http:
      paths:
      - backend:
          serviceName: api
          servicePort: 80`)
	now := read(t, `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  defaultBackend: {service: {name: web, port: {name: http}}}
  rules: [{http: {paths: [{backend: {service: {name: api, port: {number: 80}}}}]}}]`)
	if diff := cmp.Diff(manifest.All[networkingv1.Ingress](now), manifest.All[networkingv1.Ingress](old)); diff != "" {
		t.Error(diff)
	}
	if line := old.Objects[0].Root.Nearest("spec.rules[0].http.paths[0].backend.service.port").Line; line != 11 {
		t.Errorf("the port is on line %d, want 11", line)
	}
}

func TestOtherKinds(t *testing.T) {
	set := must(manifest.Read([]manifest.File{{Data: []byte(`
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: web}, spec: {ports: 7}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort}}
---
{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: e}, note: failed, regarding: {name: web}, eventTime: 2026-01-02T03:04:05Z}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: YQ==, b: Yg==}, stringData: {b: plain}}
---
{apiVersion: gateway.networking.k8s.io/v1beta1, kind: Gateway, metadata: {name: g}, spec: {listeners: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: alb}}
---
replicaCount: 2
`)}}, "shop"))
	if svc := set.Find("Service", "shop", "web"); svc.Typed.(*corev1.Service).Spec.Type != "NodePort" || svc.Replaces == nil || len(set.OfKind("Service")) != 2 {
		t.Errorf("the later core Service does not count: %+v", svc)
	}
	if e := manifest.All[corev1.Event](set)[0]; e.Message != "failed" || e.InvolvedObject.Name != "web" || e.EventTime.Year() != 2026 {
		t.Errorf("event: %+v", e)
	}
	if data := manifest.All[corev1.Secret](set)[0].Data; string(data["a"])+string(data["b"]) != "aplain" {
		t.Errorf("secret: %q", data)
	}
	if g := manifest.All[unstructured.Unstructured](set)[0].DeepCopy(); g.GetNamespace() != "shop" || g.GetKind() != "Gateway" {
		t.Errorf("gateway: %v", g)
	}
	if set.Find("IngressClass", "any", "alb") == nil || len(set.Others) != 1 {
		t.Errorf("the class or the values are missing: %+v", set)
	}
}

func TestDecodeIsLikeJSON(t *testing.T) {
	type inner struct{ Ratio float64 }
	type shape struct {
		Spec struct {
			inner
			DNSNames []string
			Ports    map[int32]uint8
			On       *bool `json:"enabled"`
			Rest     any
		}
	}
	text := `{"apiVersion":"a.example/v1","kind":"K","spec":{"dnsNames":["a"],"ports":{"80":1},"enabled":true,"ratio":0.5,"rest":["x"],"other":1}}`
	var got, want shape
	if err := read(t, text).Objects[0].Decode(&got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(want.Spec)); diff != "" {
		t.Error(diff)
	}
}

// kubectl turns YAML into JSON with sigs.k8s.io/yaml.
func TestValuesAreKubectls(t *testing.T) {
	values := strings.Fields(`yes No on OFF y n True ~ null "yes" 'null' 0644 0o17 0x1F 0b11 -0b11 08 1_000 +1 -0 1e3 1.0 .5 1.10 1:30
		2026-01-02 2026-01-02T03:04:05Z 1.2.3 18446744073709551615 0xFFFFFFFFFFFFFFFF = 1e999 ._5 _1 0x`)
	values = append(values, "!!str 1", `!!int "1"`, "!!binary aGk=", "!custom yes", "{on: 1, 0x10: 2, 1.5: 3}", "{a: 1, a: 2}",
		"[&a {k: 1}, &b {k: 2, l: 2}, {<<: [*a, *b]}, {<<: *a, k: 3}, {k: 3, <<: *a}]", "|\n  a\n  ---\n", ">-\n  a\n  b\n")
	for _, value := range values {
		text := "v: " + value
		var got, want any
		must(0, json.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &want))
		must(0, json.Unmarshal(must(json.Marshal(read(t, text).Others[0].Root.Value())), &got))
		if !cmp.Equal(got, want) {
			t.Errorf("%q reads as %#v, and in kubectl as %#v", text, got, want)
		}
	}
}

func TestFlaws(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(service, from, to, 1) }
	var large strings.Builder
	for i := range 40 {
		fmt.Fprintf(&large, "    k%d: v\n", i%39)
	}
	tests := []struct {
		name, text string
		kind       manifest.FlawKind
		line       int
		says       string
	}{
		{"missing dash", service + "    port: 443\n", manifest.DuplicateKey, 12, "dash"},
		{"missing marker", service + "kind: Service\n", manifest.DuplicateKey, 12, "---"},
		{"in a large map", edit("spec:", large.String()+"spec:"), manifest.DuplicateKey, 46, "line 7"},
		{"in JSON", "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{},\n\"spec\":{}}", manifest.DuplicateKey, 2, `"spec"`},
		{"late merge key", service + "    <<: {port: 81}\n", manifest.DuplicateKey, 10, "top"},
		{"bare boolean", edit(`"café 😀 a/b"`, "on"), manifest.WrongType, 6, "quotes"},
		{"quoted number", edit("80", `"80"`), manifest.WrongType, 10, "spec.ports[0].port"},
		{"letter case", edit("targetPort", "targetport"), manifest.UnknownField, 11, `"targetPort"`},
		{"too deep", service + "    type: LoadBalancer\n", manifest.UnknownField, 12, "one level up"},
		{"too shallow", service + "type: LoadBalancer\n", manifest.UnknownField, 12, "under spec"},
		{"annotations in spec", service + "  annotations: {a: b}\n", manifest.UnknownField, 12, "under metadata"},
		{"not base64", "apiVersion: v1\nkind: Secret\ndata: {a: hunter2!}", manifest.BadValue, 3, "base64"},
	}
	for _, tt := range tests {
		flaws := read(t, tt.text).Objects[0].Flaws
		if len(flaws) != 1 || flaws[0].Kind != tt.kind || flaws[0].Line != tt.line || !strings.Contains(flaws[0].Cause+flaws[0].Advice, tt.says) {
			t.Errorf("%s: got %+v, want one of kind %d on line %d that says %q", tt.name, flaws, tt.kind, tt.line, tt.says)
		}
	}
	if flaws := read(t, service+"  fieldOfTheFuture: 1\n").Objects[0].Flaws; len(flaws) > 0 {
		t.Errorf("a new field is a flaw: %v", flaws)
	}
}

package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/internal/manifest"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		service, string(must(yaml.YAMLToJSON([]byte(service)))), string(cluster("list", 2)), "\xff\xfea\x00:\x00 \x001\x00",
		"a: &a {b: 1}\nc: {<<: [*a], b: !!binary aGk=}\n...\n%YAML 1.1\n--- [x]",
		"{apiVersion: extensions/v1beta1, kind: Ingress, spec: {backend: {serviceName: a, servicePort: 1}}}",
		"{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {labels: {a: 1}}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := manifest.File{Name: "f", Data: bytes.Clone(data)}
		set, err := manifest.Read([]manifest.File{file}, "")
		_ = manifest.ReadStrict(file, new(spec)) // must not panic
		if !bytes.Equal(file.Data, data) {
			t.Error("the input was changed")
		}
		if err != nil {
			e, ok := errors.AsType[*manifest.Error](err)
			if !ok || e.File != "f" || e.Line > len(data)+1 || strings.ContainsFunc(e.Error(), unicode.IsControl) {
				t.Errorf("unfit error %q", err)
			}
			return
		}
		for _, o := range set.Objects {
			if u := o.Unstructured().DeepCopy(); u.GetKind() != o.Kind || o.Root.Line < 1 {
				t.Errorf("%v on line %d becomes %v", o, o.Root.Line, u)
			}
		}
	})
}

// cluster returns n objects, half Services and half Deployments.
func cluster(form string, n int) []byte {
	const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: registry.example/app:1
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /ready, port: http}
`
	docs := make([]string, n)
	for i := range docs {
		docs[i] = strings.ReplaceAll([]string{service, deployment}[i%2], "web", fmt.Sprintf("web-%05d", i/2))
		switch form {
		case "list":
			docs[i] = "-\n" + indent(docs[i], "  ")
		case "json":
			docs[i] = string(must(yaml.YAMLToJSON([]byte(docs[i]))))
		}
	}
	switch form {
	case "list":
		return []byte("apiVersion: v1\nkind: List\nitems:\n" + strings.Join(docs, "\n"))
	case "json":
		return []byte(`{"apiVersion":"v1","kind":"List","items":[` + strings.Join(docs, ",\n") + "]}")
	}
	return []byte(strings.Join(docs, "---\n"))
}

func BenchmarkRead(b *testing.B) {
	for _, form := range []string{"documents", "list", "json"} {
		for _, n := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", form, n), func(b *testing.B) {
				files := []manifest.File{{Data: cluster(form, n)}}
				b.SetBytes(int64(len(files[0].Data)))
				b.ReportAllocs()
				for b.Loop() {
					if set, err := manifest.Read(files, ""); err != nil || len(set.Objects) != n {
						b.Fatalf("read %v, %v", set, err)
					}
				}
			})
		}
	}
}

func TestMemoryGrowsLinearly(t *testing.T) {
	allocated := func(form string, n int) float64 {
		files := []manifest.File{{Data: cluster(form, n)}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(manifest.Read(files, ""))
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	for _, form := range []string{"documents", "list", "json"} {
		if ratio := allocated(form, 2000) / allocated(form, 200); ratio > 12 {
			t.Errorf("%s: ten times the objects take %.1f times the memory", form, ratio)
		}
	}
}

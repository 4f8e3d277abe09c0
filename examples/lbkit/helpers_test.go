package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose"
)

// A step is one run of the command, and what must come of it.
type step struct {
	args string // split at spaces
	exit int
	// want and never are YAML that the result must and must not contain: maps by
	// their keys, lists by their items in any order. Either adds "-o json".
	want, never string
	// count is the length of the result, if set.
	count int
	// says are texts in standard output or error.
	says []string
}

func says(texts ...string) []string { return texts }

// wired is a cloud whose provider is given, so that no test looks for credentials.
type wired struct {
	cloud
	given expose.Provider
}

func (w wired) provider(context.Context, expose.Target) (expose.Provider, error) {
	if w.given.Target == nil {
		return w.given, errors.New("the test has no account with this cloud")
	}
	return w.given, nil
}

// world is what the command finds around it.
type world struct {
	stdin     string
	flags     []string // added to each command line
	providers map[string]expose.Provider
}

func (w world) run(t *testing.T, args ...string) (stdout, stderr string, exit int) {
	var out, errs strings.Builder
	a := &app{stdin: strings.NewReader(w.stdin), stdout: &out, stderr: &errs}
	for _, c := range allClouds() {
		a.clouds = append(a.clouds, wired{c, w.providers[c.name()]})
	}
	exit = a.run(t.Context(), append(args, w.flags...))
	return out.String(), errs.String(), exit
}

func (w world) check(t *testing.T, steps ...step) {
	t.Helper()
	for _, s := range steps {
		args := strings.Fields(s.args)
		if s.want+s.never != "" {
			args = append(args, "-o", "json")
		}
		stdout, stderr, exit := w.run(t, args...)
		if faults := s.faults(t, stdout, stderr, exit); len(faults) > 0 {
			t.Errorf("lbkit %s: %s\n--- output\n%s--- messages\n%s", s.args, strings.Join(faults, "; "), stdout, stderr)
		}
	}
}

func (s step) faults(t *testing.T, stdout, stderr string, exit int) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if exit != s.exit {
		fault("exit %d, want %d", exit, s.exit)
	}
	if exit != exitDone && stderr == "" {
		fault("fails without a message")
	}
	for _, text := range s.says {
		if !strings.Contains(stdout+stderr, text) {
			fault("does not say %q", text)
		}
	}
	if s.want+s.never == "" {
		return faults
	}
	var got any
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		fault("the output is not JSON: %v", err)
	}
	if s.want != "" && !contains(got, fromYAML(t, s.want)) {
		fault("lacks %s", s.want)
	}
	if s.never != "" && contains(got, fromYAML(t, s.never)) {
		fault("has %s", s.never)
	}
	if list, _ := got.([]any); s.count != 0 && len(list) != s.count {
		fault("has %d items, want %d", len(list), s.count)
	}
	return faults
}

func fromYAML(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// contains takes an empty list in want to mean an empty list.
func contains(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for key, value := range want {
			field, has := fields[key]
			ok = ok && has && contains(field, value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		for _, value := range want {
			ok = ok && slices.ContainsFunc(items, func(item any) bool { return contains(item, value) })
		}
		return ok && (len(want) > 0 || len(items) == 0)
	}
	return got == want
}

// A scenario is manifests on standard input, and the runs on them.
type scenario struct {
	name, input string
	steps       []step
}

func runScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { world{stdin: s.input, flags: []string{"-f", "-"}}.check(t, s.steps...) })
	}
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// object returns one document in the namespace "store". Its name may be followed
// by more of the metadata.
func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {namespace: store, name: %s}\n%s\n", apiVersion, kind, name, rest)
}

// service returns Service "api", with the rest of its spec.
func service(spec string) string { return annotatedService("", spec) }

func annotatedService(annotations, spec string) string {
	return object("v1", "Service", "api, annotations: {"+annotations+"}", "spec: {selector: {run: api}, "+spec+"}")
}

// workload returns a Deployment behind Service "api", with the given pod spec.
func workload(podSpec string) string {
	return object("apps/v1", "Deployment", "api", "spec: {template: {metadata: {labels: {run: api}}, spec: {"+podSpec+"}}}")
}

// server returns a container that declares port 3000 as "main".
func server(probe string) string {
	return `{name: server, image: api, ports: [{name: main, containerPort: 3000}], readinessProbe: ` + probe + `}`
}

func probedBy(probe string) string { return workload("containers: [" + server(probe) + "]") }

const (
	httpProbe = `{httpGet: {path: /up, port: main}}`
	webPort   = `ports: [{name: web, port: 80, targetPort: main}]`
)

// plainApp is a Service and a workload with nothing unusual.
func plainApp() string { return service(webPort) + probedBy(httpProbe) }

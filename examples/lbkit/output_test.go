package main

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// hostile clears the screen in two ways, turns the text around, and starts a
// line, a YAML key and a document of its own.
const hostile = "\x1b[2J\u009b2J\u202e\r\u2028\nforged: line\n---\n"

func checkHarmless(t *testing.T, what, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) || !utf8.ValidString(text) {
		t.Errorf("%s has a character that is not printable: %q", what, text)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(line), "lbkit: "), "forged") {
			t.Errorf("%s has a line that the input made: %q", what, text)
		}
	}
}

func TestInputCannotForgeOutput(t *testing.T) {
	evil := strconv.QuoteToASCII(hostile)
	inputs := []string{
		strings.ReplaceAll(plainApp(), "name: api", "name: "+evil),
		strings.ReplaceAll(plainApp(), "store", evil),
		annotatedService("note: "+evil+", "+evil+": x, "+onAzure+"azure-dns-label-name: "+evil, "type: LoadBalancer, "+webPort) + probedBy(httpProbe) +
			object("v1", "Event", "e", "type: Warning\ninvolvedObject: {kind: Service, name: api}\nmessage: "+evil),
		service(`ports: [{port: 80, protocol: `+evil+`, targetPort: `+evil+`}, {port: 81, protocol: `+evil+`}]`) + probedBy(httpProbe),
		service(webPort) + probedBy(`{httpGet: {port: main, path: `+evil+`}}`),
		service(webPort) + probedBy(`{httpGet: {port: main, httpHeaders: [{name: `+evil+`}]}}`),
		service(webPort) + probedBy(`{grpc: {port: 3000, service: `+evil+`}}`),
		service(webPort + ", " + evil + ": 1, " + evil + ": 2"),
		object("v1", evil, "x", ""),
	}
	commands := []string{"probe", "probe --service x", "endpoint", "lint --target azure", "render --target azure", "render --target gce-gateway", "plan --sandbox --target azure"}
	for i, input := range inputs {
		quoted := false
		for _, command := range commands {
			for _, format := range []string{"text", "json", "yaml"} {
				stdout, stderr, _ := world{stdin: input}.run(t, append(strings.Fields(command), "-f", "-", "-o", format)...)
				checkHarmless(t, command+" -o "+format, stdout+stderr)
				quoted = quoted || strings.Contains(stdout+stderr, "forged")
			}
		}
		if !quoted {
			t.Errorf("no command shows the text in input %d, so it tests nothing", i)
		}
	}
	stdout, stderr, _ := world{}.run(t, "probe", "--"+hostile)
	checkHarmless(t, "an unknown flag", stdout+stderr)
}

// Escaping keeps every value, as kubectl reads it.
func FuzzEncodersKeepStrings(f *testing.F) {
	for _, s := range []string{hostile, "", "on", "No", "~", "1e3", "0o7", "<<", "a: b", " a", "a\u00a0 b\u0085", "😀\U000e0041", `\u001b"`, strings.Repeat("a \u200b", 500)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			return
		}
		want := map[string]any{s: []any{s, 1.0, true, nil, map[string]any{}}}
		var viaJSON, viaYAML any
		asJSON, _ := toJSON(want)
		asYAML, _ := toYAML(want)
		if err := json.Unmarshal([]byte(asJSON), &viaJSON); err != nil || !reflect.DeepEqual(viaJSON, want) {
			t.Errorf("%q as JSON is %s (%v)", s, asJSON, err)
		}
		if err := yaml.Unmarshal([]byte(asYAML), &viaYAML); err != nil || !reflect.DeepEqual(viaYAML, want) {
			t.Errorf("%q as YAML is %s (%v)", s, asYAML, err)
		}
	})
}

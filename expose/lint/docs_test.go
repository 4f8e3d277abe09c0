package lint_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose/lint"
)

type example struct{ target, before, after string }

// examples returns the diff under each code's heading in the manual.
func examples() map[string]example {
	found := map[string]example{}
	page := string(must(os.ReadFile("../../docs/lint.md")))
	for _, m := range regexp.MustCompile("(?s)\n### (\\w+)\n.*?```diff\n # lbkit lint --target (\\S+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		e := example{target: m[2]}
		for line := range strings.Lines(m[3]) {
			if line[0] != '+' {
				e.before += line[1:]
			}
			if line[0] != '-' {
				e.after += line[1:]
			}
		}
		found[m[1]] = e
	}
	return found
}

func TestManualListsEveryCode(t *testing.T) {
	root, documented, count := os.DirFS("../.."), examples(), 0
	declaration := regexp.MustCompile(`\bCode(?: = |\()"(\w+)"`)
	for _, name := range append(must(fs.Glob(root, "expose/lint/*.go")), must(fs.Glob(root, "providers/*/*target/*.go"))...) {
		for _, m := range declaration.FindAllSubmatch(must(fs.ReadFile(root, name)), -1) {
			if _, ok := documented[string(m[1])]; !ok {
				t.Errorf("%s of %s has no example in docs/lint.md", m[1], name)
			}
			count++
		}
	}
	if count < len(documented) {
		t.Errorf("found %d codes in the source and %d in the manual", count, len(documented))
	}
}

func TestManualExamples(t *testing.T) {
	for code, e := range examples() {
		t.Run(code, func(t *testing.T) {
			findings := run(t, e.target, e.before)
			if got := strings.TrimSuffix(summary(findings), "?"); got != code {
				t.Fatalf("the example gives %v", findings)
			}
			if left := run(t, e.target, e.after); len(left) > 0 {
				t.Errorf("the corrected example gives %v", left)
			}
			if pasted, ok := paste(e.before, findings[0]); ok {
				if left := run(t, e.target, pasted); len(left) > 0 {
					t.Errorf("pasting the finding's own fix leaves %v", left)
				}
			}
		})
	}
}

// paste merges a fix into the first document. It reports false for a fix that
// is advice, in whole or in part.
func paste(text string, f lint.Finding) (string, bool) {
	first, rest, _ := strings.Cut(text, "---\n")
	var doc, patch map[string]any
	must(0, yaml.Unmarshal([]byte(first), &doc))
	must(0, yaml.Unmarshal([]byte(f.Fix), &patch))
	for line := range strings.Lines(f.Fix) {
		if key, ok := strings.CutPrefix(line, "# Remove the annotation "); ok {
			delete(doc["metadata"].(map[string]any)["annotations"].(map[string]any), strings.TrimSpace(key))
		} else if strings.HasPrefix(line, "# ") && (patch == nil || f.Code == lint.MisplacedValues) {
			return "", false
		}
	}
	merge(doc, patch)
	return string(must(yaml.Marshal(doc))) + "---\n" + rest, true
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		have, isMap := into[key].(map[string]any)
		if more, both := value.(map[string]any); isMap && both {
			merge(have, more)
		} else {
			into[key] = value
		}
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/safetext"
)

// print writes a result to standard output: value as JSON or YAML, or what
// describe puts on the page. Without describe, text is YAML.
func (a *app) print(value any, describe func(*page)) error {
	var text string
	var err error
	switch {
	case a.output == "json":
		text, err = toJSON(value)
	case a.output == "yaml" || describe == nil:
		text, err = toYAML(value)
	default:
		var p page
		describe(&p)
		text = p.text.String()
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(a.stdout, text)
	return err
}

// A page is text for people. Whatever goes into a line stays on that line, and
// is printable.
type page struct{ text strings.Builder }

func (p *page) line(format string, args ...any) {
	p.text.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n")
}

// block adds text whose line breaks are the library's own.
func (p *page) block(text string) {
	p.text.WriteString(safetext.Lines(strings.TrimSuffix(text, "\n")) + "\n")
}

func (p *page) check(r healthprobe.Result) {
	if r.Check == (healthprobe.Check{}) {
		p.line("%s: %s", portName(r), r.Fidelity)
	} else {
		p.line("%s: %s, %s (%s)", portName(r), r.Fidelity, r.Check, terms(r.Check))
	}
	for _, note := range r.Notes {
		p.line("  %s: %s", note.Code, note.Message)
	}
}

func (p *page) notes(notes []expose.Note) {
	for _, note := range notes {
		p.line("note: %s", note.Message)
	}
}

func portName(r healthprobe.Result) string {
	if r.Protocol != "" && r.Protocol != "TCP" {
		return fmt.Sprintf("%s port %d/%s", r.Service, r.Port, r.Protocol)
	}
	return fmt.Sprintf("%s port %d", r.Service, r.Port)
}

func terms(c healthprobe.Check) string {
	var parts []string
	add := func(format string, n int32) {
		if n != 0 {
			parts = append(parts, fmt.Sprintf(format, n))
		}
	}
	add("every %d s", c.IntervalSeconds)
	add("timeout %d s", c.TimeoutSeconds)
	add("up after %d", c.HealthyThreshold)
	add("down after %d", c.UnhealthyThreshold)
	if c.Protocol.IsHTTP() {
		parts = append(parts, "status "+c.StatusCodes.String())
	}
	if c.Host != "" {
		parts = append(parts, "with Host")
	}
	return strings.Join(parts, ", ")
}

// listOf makes an empty result [] in JSON, not null.
func listOf[T any](items []T) []T { return append([]T{}, items...) }

func toJSON(value any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return escape(b.String(), func(r rune) (s string) {
		for _, unit := range utf16.Encode([]rune{r}) {
			s += fmt.Sprintf(`\u%04x`, unit)
		}
		return s
	}), err
}

func toYAML(value any) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var plain any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&plain); err != nil {
		return "", err
	}
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(yamlNode(plain)); err != nil {
		return "", err
	}
	err = encoder.Close()
	return escape(b.String(), func(r rune) string { return fmt.Sprintf(`\U%08x`, r) }), err
}

var (
	plainWord   = regexp.MustCompile(`^[A-Za-z/][-A-Za-z0-9/._]*$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// yamlNode puts every string but a plain word in double quotes, the one style
// in which any character can be escaped.
func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(v[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range v {
			node.Content = append(node.Content, yamlNode(item))
		}
	case string:
		if node.Value = v; !plainWord.MatchString(v) || yamlKeyword.MatchString(v) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(v)
	}
	return node
}

// escape spells out the characters that the encoders let through in quoted
// strings but that a terminal obeys or hides, such as C1 controls and
// direction overrides. The values stay the same.
func escape(text string, spell func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(spell(r))
		}
	}
	return b.String()
}

package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose/lint"
)

//go:embed broken.yaml
var broken []byte

// lint expects a finding for each of the team's four mistakes.
func (s story) lint(context.Context) error {
	secret := s.ca.Issue(guessed).Secret("shop", "web-tls")
	secret.APIVersion, secret.Kind = "v1", "Secret"
	secretYAML, err := yaml.Marshal(secret)
	if err != nil {
		return err
	}
	inputs := []lint.Input{{Name: "broken.yaml", Data: broken}, {Name: "secret.yaml", Data: secretYAML}}
	findings, err := lint.Run(s.Provider.Target, inputs, lint.Options{})
	if err != nil {
		return err
	}
	for _, f := range findings {
		s.show(fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Code, f.Message))
	}
	for _, code := range []lint.Code{lint.DuplicateKey, lint.TLSNotTerminated, lint.SecretNotMounted, "RegionMissing"} {
		if !slices.ContainsFunc(findings, func(f lint.Finding) bool { return f.Code == code }) {
			return fmt.Errorf("lint did not report %s", code)
		}
	}
	return nil
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lbkit/lbkit/expose/lint"
)

func (a *app) lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lint -f PATH --target TARGET",
		Short:   "Find why manifests will not give a working load balancer",
		Example: "  helm template ./chart | lbkit lint -f - --target hetzner",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.lint() },
	}
	a.bindFiles(cmd)
	a.bindTarget(cmd)
	require(cmd, "filename", "target")
	return cmd
}

func (a *app) lint() error {
	files, err := a.load()
	if err != nil {
		return err
	}
	inputs := make([]lint.Input, len(files))
	for i, file := range files {
		inputs[i] = lint.Input(file)
	}
	target, _ := a.target()
	findings, err := lint.Run(target, inputs, lint.Options{Namespace: a.namespace})
	if err != nil {
		return err
	}
	errs := 0
	for _, f := range findings {
		if f.Severity == lint.Error {
			errs++
		}
	}
	err = a.print(listOf(findings), func(p *page) {
		for _, f := range findings {
			p.block(f.String())
		}
	})
	if err == nil && errs > 0 {
		err = fmt.Errorf("errors: %d, warnings: %d", errs, len(findings)-errs)
	}
	return err
}

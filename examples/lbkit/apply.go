package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lbkit/lbkit/expose"
)

// exposeFlags are those of plan and apply.
type exposeFlags struct {
	clusterFlags
	specFlags
	sandbox, borrow bool
	takeFields      []string
	takenNames      []expose.CallOption
}

// options are those that plan and apply share.
func (f *exposeFlags) options() (opts []expose.CallOption) {
	if f.borrow {
		opts = append(opts, expose.Borrow())
	}
	if slices.Contains(f.takeFields, "*") {
		opts = append(opts, expose.TakeFields())
	} else if len(f.takeFields) > 0 {
		opts = append(opts, expose.TakeFields(f.takeFields...))
	}
	return append(opts, f.takenNames...)
}

func parseTaking(text string) (expose.CallOption, error) {
	name, holder, held := strings.Cut(text, "=")
	parts := strings.Split(holder, "/")
	switch {
	case name != "" && !held:
		return expose.TakeName(name, expose.Mark{}), nil
	case name == "" || len(parts) != 3 || slices.Contains(parts, ""):
		return nil, errors.New("use NAME, or NAME=OWNER/NAMESPACE/NAME")
	}
	return expose.TakeName(name, expose.Mark{Owner: parts[0], Namespace: parts[1], Name: parts[2]}), nil
}

// An action is what plan or apply does once it has a client and a Spec.
type action func(context.Context, *expose.Client, expose.Spec, *exposeFlags) error

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [--target TARGET] (--service NAME | --spec PATH)",
		Short:   "Show what apply would change, and change nothing",
		Example: "  lbkit plan --sandbox -f app.yaml --target hetzner --service web --dns-name www.example.com",
	}
	a.bindExpose(cmd, a.plan)
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [--target TARGET] (--service NAME | --spec PATH)",
		Short: "Expose a Service, and wait for its endpoint",
		Example: `  lbkit apply --sandbox -f app.yaml --target azure --service web --reserve-ip web --dns-label my-shop
  lbkit apply --owner prod-eu --target aws-nlb-ip --spec web.yaml`,
	}
	f := a.bindExpose(cmd, a.apply)
	f.bindWrites(cmd)
	return cmd
}

func (a *app) bindExpose(cmd *cobra.Command, act action) *exposeFlags {
	f := &exposeFlags{}
	a.bindCluster(cmd, &f.clusterFlags)
	a.bindFiles(cmd)
	f.bindOwner(cmd)
	f.bind(cmd, "the Service's, with -public or -internal")
	f.bindCloud(cmd)
	cmd.Flags().BoolVar(&f.sandbox, "sandbox", false, "use an in-memory cluster that holds the manifests of -f, and a stand-in for the cloud")
	cmd.Flags().BoolVar(&f.checkTarget, "check-target", true, "refuse a --target of another cloud than the cluster's")
	cmd.Flags().StringSliceVar(&f.takeFields, "take-fields", nil, "overwrite the fields that these `managers` have set otherwise; * means any")
	cmd.Flags().BoolVar(&f.borrow, "borrow", false, "allow an address or certificate that lbkit made for another namespace or owner")
	cmd.Flags().BoolVar(&f.privateZonesOnly, "private-zones-only", false, "refuse to publish an internal address in a public DNS zone")
	cmd.Flags().Func("take-name", "take these DNS `names` from whoever made their records by hand or, as NAME=OWNER/NAMESPACE/NAME, from that exposure",
		appendTo(&f.takenNames, parseTaking))
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.sandbox {
			return a.inSandbox(cmd, f, act)
		}
		return a.inCluster(cmd.Context(), f, act)
	}
	return f
}

func (a *app) inCluster(ctx context.Context, f *exposeFlags, act action) error {
	switch {
	case len(a.files) > 0:
		return usagef("-f only fills a --sandbox; a real cluster is read as it is, so apply the manifests with kubectl first")
	case f.service == "" && f.file == "":
		return usagef("say what to expose, with --service or --spec")
	case f.owner == "":
		return usagef("pass --owner: a name for this cluster that no other in the cloud account uses")
	}
	client, namespace, err := a.connect(ctx, &f.clusterFlags, true)
	if err != nil {
		return err
	}
	spec := f.beside(splitName(f.service, namespace))
	if f.file != "" {
		if spec, err = a.readSpec(f.file, namespace); err != nil {
			return err
		}
	}
	ctx, cancel := f.deadline(ctx)
	defer cancel()
	return act(ctx, client, spec, f)
}

// beside returns the Spec for a new Service beside the given one.
func (f *exposeFlags) beside(namespace, service string) expose.Spec {
	if f.internal {
		return f.forService(namespace, service, service+"-internal")
	}
	return f.forService(namespace, service, service+"-public")
}

func (a *app) plan(ctx context.Context, client *expose.Client, spec expose.Spec, f *exposeFlags) error {
	plan, err := client.Plan(ctx, spec, f.options()...)
	if err != nil {
		return a.refused(err)
	}
	plan.Changes = listOf(plan.Changes)
	if err := a.print(plan, func(p *page) { p.block(plan.String()) }); err != nil {
		return err
	}
	if plan.Impact() == expose.NeedsRecreate {
		return &expose.PlanError{Plan: plan}
	}
	if flag := consentFlag(plan); flag != "" {
		a.say("lbkit: to apply this, pass %s", flag)
	}
	return nil
}

func (a *app) apply(ctx context.Context, client *expose.Client, spec expose.Spec, f *exposeFlags) error {
	call := client.Reconcile
	if f.wait {
		call = client.Ensure
	}
	status, err := call(ctx, spec, append(f.options(), expose.Allow(f.allow), a.progress())...)
	if err != nil && len(status.Changes) == 0 && ctx.Err() == nil {
		return a.refused(err)
	}
	// After a failure too, a program needs to know what was written.
	return errors.Join(a.print(status, func(p *page) { p.status(spec, status) }), a.refused(err))
}

func (p *page) status(spec expose.Spec, s expose.Status) {
	if s.State != "" {
		p.line("%s: %s (%s): %s", spec.Key(), s.State, s.Reason, s.Message)
	}
	for _, check := range s.Checks {
		p.check(check)
	}
	p.notes(s.Notes)
	p.line("changes: %d", len(s.Changes))
	if s.Ready {
		p.line("endpoint: %s", s.Endpoint)
	}
}

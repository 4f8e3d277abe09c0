package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/move"
)

type moveFlags struct {
	clusterFlags // of the whole move; each side has its own too
	sides        sideFlags
	from, to     string
	settings     move.Move

	plan, rollback, release, borrow, sandbox bool
}

func (a *app) moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move --from SPEC --to SPEC",
		Short: "Move an exposure's names to a new load balancer, with no failed request",
		Long: `Move an exposure's names to a new load balancer, with no failed request.

The new one may be in another cluster or on another cloud. Run the same command
again to resume, or with --rollback to go back.

--kubeconfig, --context, --owner, --target and the clouds' flags apply to both
sides. Put from- or to- before one to set it for one side, as in --to-aws-region.`,
		Example: `  lbkit move --from old.yaml --to new.yaml --owner prod --from-target aws-classic --to-target aws-nlb-ip
  lbkit move --from web.yaml --to web.yaml --owner prod --target aws-nlb-ip \
    --to-context fsn1 --to-owner fsn1 --to-target hetzner --hetzner-location fsn1`,
		Args: cobra.NoArgs,
	}
	f, flags := &moveFlags{}, cmd.Flags()
	flags.StringVar(&f.from, "from", "", "`path` of the Spec that is live")
	flags.StringVar(&f.to, "to", "", "`path` of the Spec that is to get its names")
	flags.BoolVar(&f.plan, "plan", false, "show the stages and what cannot follow, and change nothing")
	flags.BoolVar(&f.rollback, "rollback", false, "give the names back, and delete the new side")
	flags.BoolVar(&f.release, "release", false, "give up the reserved addresses of the side that is deleted; they cannot be had back")
	flags.BoolVar(&f.settings.NoDial, "no-dial", false, "trust the cloud's health checks, because this machine cannot reach the new load balancer")
	flags.Int32Var(&f.settings.TTLSeconds, "ttl", 60, "the names' TTL during the move, in `seconds`")
	flags.DurationVar(&f.settings.Grace, "grace", 2*time.Minute, "how long a side stays after the TTL has run out")
	flags.DurationVar(&f.timeout, "timeout", time.Hour, "give up after this long; 0 never does")
	flags.BoolVar(&f.sandbox, "sandbox", false, "rehearse on simulated time, in clusters that hold the manifests of -f")
	flags.BoolVar(&f.borrow, "borrow", false, "allow an address or certificate that lbkit made for another namespace or owner")
	flags.BoolVar(&f.checkTarget, "check-target", true, "refuse a target of another cloud than its cluster's")
	f.bindWrites(cmd)
	a.bindFiles(cmd)
	f.sides = a.bindSides(cmd)
	require(cmd, "from", "to")
	cmd.MarkFlagsMutuallyExclusive("plan", "rollback")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case f.from == "-" && f.to == "-":
			return usagef("standard input can serve --from or --to, not both")
		case f.settings.TTLSeconds <= 0 || f.settings.Grace <= 0:
			return usagef("--ttl and --grace must be more than 0")
		case f.sandbox:
			return a.moveInSandbox(cmd, f)
		}
		return a.moveInClusters(cmd.Context(), f)
	}
	return cmd
}

func (a *app) moveInClusters(ctx context.Context, f *moveFlags) (err error) {
	if len(a.files) > 0 {
		return usagef("-f only fills a --sandbox; a real cluster is read as it is")
	}
	m := f.settings
	if m.From, err = a.connectSide(ctx, f, "from", f.from, nil); err != nil {
		return err
	}
	// The names stay in the zones that they are in.
	if m.To, err = a.connectSide(ctx, f, "to", f.to, m.From.Client.ProviderFor(m.From.Spec).Records); err != nil {
		return err
	}
	if err := f.sides.checkUsed(); err != nil {
		return err
	}
	ctx, cancel := f.deadline(ctx)
	defer cancel()
	return a.move(ctx, m, f)
}

func (a *app) connectSide(ctx context.Context, f *moveFlags, side, path string, records expose.Records) (move.Side, error) {
	own, err := a.chooseSide(f.sides, side)
	if err != nil {
		return move.Side{}, err
	}
	if own.owner == "" {
		return move.Side{}, usagef("pass --owner or --%s-owner: a name for that cluster that no other in the cloud account uses", side)
	}
	own.checkTarget, own.timeout, own.records = f.checkTarget, f.timeout, records
	client, namespace, err := a.connect(ctx, own, true)
	if err != nil {
		return move.Side{}, err
	}
	_, home := a.target()
	f.sides.used[home.name()], f.sides.used[own.dnsCloud] = true, true
	spec, err := a.readSpec(path, namespace)
	return move.Side{Client: client, Spec: spec}, err
}

func (a *app) move(ctx context.Context, m move.Move, f *moveFlags) error {
	m.Allow = f.allow
	if f.release {
		m.To.Options = append(m.To.Options, expose.ReleaseAddresses())
	}
	if f.borrow {
		m.To.Options = append(m.To.Options, expose.Borrow())
	}
	m.From.Options = m.To.Options
	run, step := m.Rollback, m.StepBack
	if !f.rollback {
		plan, err := m.Plan(ctx)
		if err != nil {
			return a.refused(err)
		}
		consent := consentFlag(expose.Plan{Changes: []expose.Change{{Impact: plan.Impact}}})
		if f.plan {
			if plan.Impact > f.allow {
				a.say("lbkit: to make this move, pass %s", consent)
			}
			return a.print(plan, func(p *page) { p.block(plan.String()) })
		}
		fmt.Fprint(a.stderr, plan) // Its lines are safe for a terminal.
		if plan.Impact > f.allow {
			return fmt.Errorf("the move %w, since it is %s (pass %s)", expose.ErrNeedsConsent, plan.Impact, consent)
		}
		run, step = m.Run, m.Step
	}
	var status move.Status
	var err error
	if f.wait {
		err = run(ctx, func(s move.Status) {
			if status = s; !s.Done {
				a.say("%s", s)
			}
		})
	} else {
		status, err = step(ctx)
	}
	if err != nil && status.Stage == "" {
		return err
	}
	return errors.Join(a.print(status, func(p *page) { p.line("%s", status) }), err)
}

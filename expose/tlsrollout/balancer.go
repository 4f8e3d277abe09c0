package tlsrollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

const defaultSettle = time.Minute

// LoadBalancer is an exposure of the workload. Its checks of the ports that
// turn to TLS become TCP before the first pod changes, and follow the probes
// again after the last.
type LoadBalancer struct {
	Client *expose.Client
	// Spec is the exposure as it stands before the rollout.
	Spec expose.Spec
	// Allow consents to changes of the check that the target counts as worse
	// than in place.
	Allow expose.Impact
	// Settle is how long the cloud is given to take up a changed check, since
	// no controller reports when it has. Zero means a minute.
	Settle time.Duration
}

// checkStages returns the stages that go before and after all others.
func checkStages(workloads []*Workload) (first, last stage) {
	first = checkStage("check-tcp", "turn the load balancer's health check to TCP", workloads, Plain, Permissive)
	first.check = func(ctx context.Context, _ *session) (notes []string, err error) {
		for _, w := range workloads {
			more, err := w.checkBalancer(ctx)
			if notes = append(notes, more...); err != nil {
				return notes, err
			}
		}
		return notes, nil
	}
	return first, checkStage("check-https", "let the load balancer's health check follow the probes again", workloads, Permissive, Strict)
}

func checkStage(name, summary string, workloads []*Workload, from, to Mode) stage {
	forEach := func(do func(*session, context.Context, *Workload, Mode) error) action {
		return func(ctx context.Context, s *session) error {
			for _, w := range workloads {
				if err := do(s, ctx, w, s.either(from, to)); err != nil {
					return err
				}
			}
			return nil
		}
	}
	move := forEach(func(_ *session, ctx context.Context, w *Workload, mode Mode) error {
		_, err := w.moveChecks(ctx, mode)
		return err
	})
	return stage{name: name, summary: summary, apply: move, revert: move, gate: forEach((*session).awaitChecks)}
}

// resolve returns each port's check, and the number of its target port. For a
// port with a check of its own, the Client need not look that number up.
func (lb *LoadBalancer) resolve(ctx context.Context) (expose.Input, error) {
	in, err := lb.Client.Resolve(ctx, lb.Spec)
	if err != nil || !slices.ContainsFunc(in.Checks, func(r healthprobe.Result) bool { return r.TargetPort == 0 }) {
		return in, err
	}
	spec := lb.Spec
	spec.Ports = slices.Clone(spec.Ports)
	for i := range spec.Ports {
		spec.Ports[i].Check = nil
	}
	probed, err := lb.Client.Resolve(ctx, spec)
	for i := range min(len(probed.Checks), len(in.Checks)) {
		in.Checks[i].TargetPort = probed.Checks[i].TargetPort
	}
	return in, err
}

func (w *Workload) moveChecks(ctx context.Context, mode Mode) (expose.Status, error) {
	lb := w.LoadBalancer
	in, err := lb.resolve(ctx)
	if err != nil {
		return expose.Status{}, err
	}
	spec := lb.Spec
	if mode != Plain {
		// Once the pods are strict, only a check of the Spec's own needs help.
		spec = w.specIn(mode, in, func(p expose.Port) bool { return mode != Strict || p.Check != nil })
	}
	return lb.Client.Reconcile(ctx, spec, expose.Allow(lb.Allow))
}

// awaitChecks passes once the load balancer has had time to take up the checks.
// A rollback does not wait for the Spec's gates, which a broken workload fails.
func (s *session) awaitChecks(ctx context.Context, w *Workload, mode Mode) error {
	lb := w.LoadBalancer
	status, err := w.moveChecks(ctx, mode)
	if err != nil {
		return err
	}
	if len(status.Changes) > 0 { // Someone else had put the old checks back.
		s.record.Applied = time.Now().UTC()
	}
	switch {
	case status.State == expose.StateFailed:
		return &GateError{Err: fmt.Errorf("load balancer %s is %s", lb.Spec.Key(), status)}
	case !status.Ready && !s.back:
		return waitf("load balancer %s is %s", lb.Spec.Key(), status)
	case time.Since(s.record.Applied) < cmp.Or(lb.Settle, defaultSettle):
		return waitf("load balancer %s is taking up its check", lb.Spec.Key())
	}
	return nil
}

// checkIn returns the form of a port's check that works in a mode, unless the
// check goes to a port that stays as it is.
func (w *Workload) checkIn(mode Mode, r healthprobe.Result) (_ healthprobe.Check, moves bool) {
	c := r.Check
	port, listed := w.port(cmp.Or(c.Port, r.TargetPort))
	if !listed || c.Protocol == "" {
		return c, false
	}
	if r.OnTrafficPort() {
		c.Port = 0
	}
	if mode == Strict && c.Protocol.IsHTTP() && !port.Mutual {
		c.Protocol = healthprobe.HTTPS
	} else {
		c.Protocol, c.Path, c.Host, c.Service, c.StatusCodes = healthprobe.TCP, "", "", "", healthprobe.Range{}
	}
	return c, true
}

// specIn returns the Spec with the chosen ports' checks overridden for a mode.
func (w *Workload) specIn(mode Mode, in expose.Input, chosen func(expose.Port) bool) expose.Spec {
	spec := w.LoadBalancer.Spec
	spec.Ports = slices.Clone(spec.Ports)
	listsNone := spec.From != "" && len(spec.Ports) == 0 // Listing one would drop the rest.
	for i, p := range in.Spec.Ports {
		check, moves := w.checkIn(mode, in.Checks[i])
		moves = moves && chosen(p)
		at := slices.IndexFunc(spec.Ports, func(own expose.Port) bool {
			return own.Port == p.Port && cmp.Or(own.Protocol, corev1.ProtocolTCP) == p.Protocol
		})
		if at < 0 && (moves || listsNone) {
			at, spec.Ports = len(spec.Ports), append(spec.Ports, expose.Port{Port: p.Port, Protocol: p.Protocol})
		}
		if moves {
			spec.Ports[at].Check = &check
		}
	}
	return spec
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/providers/detect"
)

// settleTarget detects the target if one is needed and --target was left out. For
// a command that makes something, it refuses a named one that is not the cluster's.
func (a *app) settleTarget(ctx context.Context, config *rest.Config, f *clusterFlags, needed bool) error {
	if f.detected = needed && a.targetName == ""; f.detected || f.checkTarget {
		ctx, cancel := f.deadline(ctx)
		defer cancel()
		client, err := kubernetes.NewForConfig(kube.WithTimeouts(config))
		if err != nil {
			return usageError{err}
		}
		found, err := detect.Cluster(ctx, client)
		if ctx.Err() != nil { // The signal was caught here, so no later call would see it.
			return fmt.Errorf("detect the cluster's target: %w", ctx.Err())
		}
		if f.detected {
			err = a.takeDetected(found, err)
		} else {
			err = a.checkNamed(found) // What could not be read rules nothing out.
		}
		if err != nil {
			return err
		}
	}
	if err := a.checkFlagOwners(f.cmd); err != nil {
		return usageError{err}
	}
	return nil
}

// checkNamed refuses another cloud's target. A controller of the right cloud may be about
// to be installed, or run where this cluster cannot show it, so its absence is a warning.
func (a *app) checkNamed(found detect.Result) error {
	cloud, _, _ := strings.Cut(a.targetName, "-")
	switch err := found.Check(a.targetName); {
	case err == nil:
	case slices.ContainsFunc(found.Targets, func(name string) bool { return strings.HasPrefix(name, cloud) }):
		a.say("warning: %v", err)
	default:
		return fmt.Errorf("%w (if you know better, pass --check-target=false)", err)
	}
	return nil
}

func (a *app) takeDetected(found detect.Result, err error) error {
	if err == nil {
		a.targetName, err = found.Target()
	}
	if errors.Is(err, detect.ErrUndecided) {
		return usagef("%w; pass --target", err)
	}
	if err != nil {
		return err
	}
	if target, _ := a.target(); target == nil {
		return usagef("the cluster's target is %s, which this command lacks; pass --target", a.targetName)
	}
	a.say("target: %s (%s)", a.targetName, strings.Join(found.Evidence, "; "))
	return nil
}

package expose

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// This file turns off the settings that stay on when their annotation goes; see
// Traits.Sticky.

const (
	// withdrawing is keyResync's value between turning them off and withdrawing.
	withdrawing = "withdrawal"
	// withdrawalLimit bounds that wait where neither the cloud nor an event tells.
	withdrawalLimit = time.Minute
)

// turnedOff returns each sticky annotation that is ours alone, with the value for off.
func turnedOff(traits Traits, svc *corev1.Service, mark Mark) map[string]string {
	off := map[string]string{}
	for key, value := range traits.Sticky {
		if svc != nil && oursAlone(svc, mark, key) {
			off[key] = value
		}
	}
	return off
}

// keepOff writes off what a Service's config would otherwise only drop.
func keepOff(p plan, config *unstructured.Unstructured) {
	for key, value := range turnedOff(p.from.traits(), p.in.Live, p.in.Mark()) {
		if _, stated := config.GetAnnotations()[key]; !stated {
			annotate(config, key, value)
		}
	}
}

// turnOff comes before a withdrawal. It writes our sticky settings off, and waits
// until the controller has acted on that.
func (d *remover) turnOff(ctx context.Context, svc *corev1.Service) error {
	if !d.withdraws(svc) || svc.DeletionTimestamp != nil || len(svc.Status.LoadBalancer.Ingress) == 0 {
		return nil
	}
	off := turnedOff(d.traits(), svc, d.mark)
	for key, value := range off {
		if svc.Annotations[key] == value {
			delete(off, key)
		}
	}
	if len(off) > 0 {
		st, err := d.turnOffStep(svc, off)
		if err == nil {
			_, err = d.execute(ctx, st)
		}
		if err != nil {
			return err
		}
	} else if svc.Annotations[keyResync] != withdrawing {
		return nil
	} else if done, err := d.isOff(ctx, svc); done || err != nil {
		return err
	}
	return d.wait("for the controller to turn off what lbkit turned on for %s", d.serviceKey())
}

func (d *remover) turnOffStep(svc *corev1.Service, off map[string]string) (step, error) {
	change := Change{Action: ActionUpdate, Kind: KindService, Name: d.serviceKey().path(), Impact: Disruptive}
	for _, edit := range d.withdrawal(svc).Edits {
		if value, ok := off[edit.Annotation]; ok {
			edit.To = value
			change.Edits = append(change.Edits, edit)
		}
	}
	write, err := amendment(svc, d.mark, labels.Merge(off, labels.Set{keyResync: withdrawing, keyDigest: withdrawing}))
	return step{Change: change, apply: write}, err
}

// isOff asks the cloud or, failing that, goes by the controller's events.
func (d *remover) isOff(ctx context.Context, svc *corev1.Service) (bool, error) {
	if d.provider.Inspector != nil {
		view, err := d.provider.Inspector.Inspect(ctx, Inspection{Object: svc, Endpoints: readReport(svc).endpoints})
		if !errors.Is(err, ErrPermission) && !errors.Is(err, ErrNotFound) {
			return err == nil && view.Mismatch == "", err
		}
	}
	events, err := d.events(ctx, svc)
	if err != nil {
		return false, err
	}
	h := d.observation(svc, events).history()
	if h.Synced {
		return true, nil
	}
	now, err := d.serverClock.Now(ctx, d.kube, d.opts.Clock)
	if err != nil {
		return false, fmt.Errorf("read the API server's clock: %w", kubeError(err))
	}
	if now.Sub(h.Written) < withdrawalLimit {
		return false, nil
	}
	d.note(NoteUnchecked, "nothing shows that the controller has turned off what lbkit turned on for %s; look at the load balancer", d.serviceKey())
	return true, nil
}

package expose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/fielddiff"
	"github.com/lbkit/lbkit/internal/kube"
)

// The API server may refuse an object, and its admission webhooks and policies may
// store another than was sent. This file finds out before anything is made.

// rehearse sends the plan's objects as dry runs, and judges the answers.
func (c *call) rehearse(ctx context.Context, p plan) error {
	if !c.kube.HasServer() {
		return nil // client-go's fakes would store a dry run.
	}
	billed := len(p.steps[roundAddresses])+len(p.steps[roundAttachments]) > 0
	if !billed && p.unissued() != "" {
		return nil // They were rehearsed with the request, and are again before they are written.
	}
	for _, st := range p.steps[roundObjects] {
		if len(st.Edits) == 0 && !billed && p.rewritten == nil {
			continue
		}
		w := *st.apply
		stored, err := c.sendObject(ctx, w, kube.ApplyOptions{DryRun: true, Force: w.force || w.reclaimed != nil})
		switch {
		case err == nil:
		case inconclusive(p, st, err):
			continue
		case billed && kube.IsDenial(err):
			return fmt.Errorf("%s %s: %w; if that is about a cloud resource that is yet to be made, call Prepare first", st.Action, w.key, err)
		default:
			return fmt.Errorf("%s %s: %w", st.Action, w.key, err)
		}
		notes, err := judgeRewrites(p, w.key, unheld(stored, w))
		if c.addNotes(notes...); err != nil {
			return err
		}
	}
	return nil
}

// inconclusive reports whether a dry run may have been refused only for what an
// earlier step has yet to make.
func inconclusive(p plan, st step, err error) bool {
	if errors.Is(err, ErrTransient) {
		return false
	}
	return kube.IsDenial(err) && st.apply.key != p.from.serviceKey() && p.in.Live == nil ||
		strings.Contains(err.Error(), PendingID) ||
		slices.ContainsFunc(st.Edits, func(e Edit) bool {
			return strings.Contains(e.To, PendingID) && strings.Contains(err.Error(), e.Annotation+e.Field)
		})
}

// unheld returns the fields of a write that an object does not have as written.
func unheld(obj Object, w objectWrite) []fielddiff.Change {
	fields, _ := kube.Fields(obj) // It was decoded from JSON.
	return fielddiff.Unheld(fields, w.config.Object)
}

// standingRewrites returns those of the unheld fields that were changed within our last
// write. A later change by anyone would have taken the field from our manager;
// admission comes after that bookkeeping.
func standingRewrites(w objectWrite, unheld []fielddiff.Change, mark Mark) []fielddiff.Change {
	if digestOf(w.live) != digestOf(w.config) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(unheld), func(c fielddiff.Change) bool {
		return !fielddiff.Owns(w.live.GetManagedFields(), mark.manager(), c.Path)
	})
}

// judgeRewrites refuses a rewritten field, unless it leaves traffic as asked.
func judgeRewrites(p plan, key objectKey, rewrites []fielddiff.Change) (notes []Note, _ error) {
	if len(rewrites) == 0 {
		return nil, nil
	}
	timings := timingFields(p.from.target, p.in, p.from.needs, key)
	var harmful []string
	for _, c := range rewrites {
		text := fmt.Sprintf("%s as %q, not %q", c.Path, c.From, c.To)
		edit, visible := editOf(key, c)
		_, passed := p.in.Spec.Annotations[edit.Annotation]
		tolerable := passed || slices.Contains(timings, c.Path) || strings.HasPrefix(c.Path, "metadata.labels") || strings.EqualFold(c.From, c.To)
		reworded := key == p.from.serviceKey() && meansTheSame(p.from.target, p.rendered.Service, edit.Annotation, c.From)
		if visible && (reworded || tolerable && impactOf(p, edit, false) == InPlace) {
			notes = append(notes, noteOf(NoteWarning, "an admission webhook or policy stores %s of %s", text, key))
		} else {
			harmful = append(harmful, text)
		}
	}
	if len(harmful) > 0 {
		return notes, fmt.Errorf("%s: %w: an admission webhook or policy stores %s; exempt this object from it, or ask for what it enforces",
			key, ErrConflict, strings.Join(harmful, ", and "))
	}
	return notes, nil
}

// timingFields returns the fields that say how often and how patiently the target
// checks health: those that differ between a quick check and a slow one.
func timingFields(target Target, in Input, needs Needs, key objectKey) (paths []string) {
	timed := func(interval, timeout, threshold int32) map[string]any {
		in := in
		in.Checks = slices.Clone(in.Checks)
		for i := range in.Checks {
			if c := &in.Checks[i].Check; *c != (healthprobe.Check{}) {
				c.IntervalSeconds, c.TimeoutSeconds, c.HealthyThreshold, c.UnhealthyThreshold = interval, timeout, threshold, threshold
			}
		}
		rendered, err := render(target, in, needs)
		if err != nil {
			return nil
		}
		fields, _ := kube.Fields(rendered.front(key))
		return fields
	}
	if quick, slow := timed(5, 2, 2), timed(20, 15, 5); quick != nil && slow != nil {
		for _, c := range fielddiff.Unheld(quick, slow) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Children is how far the exposures of one parent have come.
type Children struct {
	// Ready reports that each of the Specs is ready, and every other exposure gone.
	Ready bool `json:"ready"`
	// Exposures has one item for each Spec, in their order.
	Exposures []Exposure `json:"exposures"`
	// Dropped has those that are being removed, or that this call has removed.
	Dropped []Exposure `json:"dropped,omitempty"`
	// RequeueAfter is when to call again. It is zero if nothing is outstanding.
	RequeueAfter time.Duration `json:"-"`
}

// outstanding returns the exposures that keep the whole from being ready.
func (c Children) outstanding() []Exposure {
	return slices.DeleteFunc(slices.Concat(c.Exposures, c.Dropped), Exposure.settled)
}

func (c Children) String() string {
	switch left := c.outstanding(); {
	case c.Ready:
		return fmt.Sprintf("ready, with %d exposures", len(c.Exposures))
	case len(left) > 0:
		return fmt.Sprintf("waiting for %d exposures, first %s", len(left), left[0])
	}
	return "not ready"
}

// Condition returns a Ready condition, with the reason of the first exposure that is outstanding.
func (c Children) Condition() metav1.Condition {
	s := Status{Ready: c.Ready, Reason: ReasonAssigned, Message: c.String()}
	if !c.Ready {
		s.Reason = ReasonIncomplete
	}
	if left := c.outstanding(); len(left) > 0 && left[0].Err == nil {
		s.Reason = cmp.Or(left[0].Status.Reason, s.Reason)
	}
	return s.Condition()
}

// ReconcileAll makes a parent's exposures equal the Specs: it is [Client.Reconcile]
// for each of them, and [Client.ReconcileDelete] for each that the parent had before.
// Call it until Children.Ready; with no Specs it removes them all.
//
// The parent is only a name, such as your custom resource's. The Specs are in its
// namespace, and may leave theirs out. A ConfigMap there lists the exposures, so that
// none is forgotten while it has no Service. Addresses are kept unless
// [ReleaseAddresses] is given, then or on a later call. [IgnoreFinalizers] is implied.
//
// If a Spec is invalid, nothing is written. Any other error of one exposure does
// not stop the others: it is in that one's Err, and in the error returned.
func (c *Client) ReconcileAll(ctx context.Context, parent types.NamespacedName, specs []Spec, opts ...CallOption) (Children, error) {
	f, err := c.newFamily(parent, specs, opts)
	if err == nil {
		err = f.proceed(ctx)
	}
	return f.result(err), err
}

// EnsureAll calls [Client.ReconcileAll] until all is ready, retrying what is
// transient. Give ctx a deadline.
func (c *Client) EnsureAll(ctx context.Context, parent types.NamespacedName, specs []Spec, opts ...CallOption) (Children, error) {
	f, err := c.newFamily(parent, specs, opts)
	for attempt := 0; err == nil; attempt++ {
		switch err = f.proceed(ctx); {
		case err != nil:
			err = f.retry(ctx, err, attempt)
		case f.result(nil).Ready:
			return f.result(nil), nil
		default:
			err = c.sleep(ctx, f.slowed(ctx, fmt.Sprint(len(f.result(nil).outstanding())), c.backoff(attempt)))
		}
	}
	return f.result(err), unfinished(ctx, err, parent, f.result(err))
}

// family is one call for a parent.
type family struct {
	*call
	key   types.NamespacedName
	specs []Spec
	// inherited are the options of each exposure's own call.
	inherited []CallOption
	// wanted has an item for each of the Specs.
	wanted, dropped []Exposure
}

func (c *Client) newFamily(parent types.NamespacedName, specs []Spec, opts []CallOption) (*family, error) {
	f := &family{call: c.begin(opts), key: parent}
	f.inherited = append(slices.Clone(opts), IgnoreFinalizers(), func(c *call) { c.parent = parent.Name })
	if report := f.report; report != nil {
		var turn sync.Mutex
		f.inherited = append(f.inherited, OnProgress(func(p Progress) { turn.Lock(); defer turn.Unlock(); report(p) }))
	}
	var wrong faults
	wrong.syntax("its namespace", parent.Namespace, validation.IsDNS1123Label(parent.Namespace))
	wrong.syntax("its name", parent.Name, append(validation.IsDNS1123Subdomain(parent.Name), validation.IsValidLabelValue(parent.Name)...))
	for _, spec := range specs {
		spec.Namespace = cmp.Or(spec.Namespace, parent.Namespace)
		err := cmp.Or(spec.Validate(), refuseInstalled(spec))
		wrong.when(err != nil, "%w", err)
		wrong.when(spec.Namespace != parent.Namespace, "spec %s is in another namespace", spec.Key())
		wrong.when(slices.Contains(namesOfAll(f.wanted), spec.Name), "two specs have the name %s", spec.Name)
		f.specs, f.wanted = append(f.specs, spec), append(f.wanted, f.child(spec.Name))
	}
	if len(wrong) > 0 {
		return f, fmt.Errorf("parent %s is %w: %w", parent, ErrInvalid, errors.Join(wrong...))
	}
	return f, c.needOwner()
}

func (f *family) child(name string) Exposure {
	return Exposure{Namespace: f.key.Namespace, Name: name, Parent: f.key.Name, Status: Status{}.in(StatePending, ReasonAbsent, "nothing was observed yet")}
}

func namesOfAll(exposures []Exposure) (names []string) {
	for _, e := range exposures {
		names = append(names, e.Name)
	}
	return names
}

// proceed takes each exposure that is not settled as far as it goes now. Those that
// are dropped go first, so that a DNS name can pass to one that is wanted.
func (f *family) proceed(ctx context.Context) error {
	r, err := f.enrol(ctx)
	if err != nil {
		return err
	}
	_ = each(f.dropped, func(i int, _ Exposure) error { f.remove(ctx, &f.dropped[i]); return nil })
	_ = each(f.specs, func(i int, spec Spec) error { f.expose(ctx, spec, &f.wanted[i]); return nil })

	names, kept := r.Names, r.Kept
	for _, e := range f.dropped {
		if e.settled() {
			names, kept = without(names, []string{e.Name}), without(kept, []string{e.Name})
		}
		if e.settled() && e.keeps {
			kept = append(kept, e.Name)
		}
	}
	_, err = f.writeRoster(ctx, f.key, r, names, kept)
	errs := []error{err}
	for _, e := range slices.Concat(f.dropped, f.wanted) {
		if e.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", e.Name, e.Err))
		}
	}
	return gather(errs)
}

// enrol puts the Specs on the roster, and finds what else is there. The Services'
// labels make up for a roster that was lost.
func (f *family) enrol(ctx context.Context) (roster, error) {
	r, err := f.readRoster(ctx, f.key)
	if err != nil {
		return r, err
	}
	services, err := f.ownServices(ctx, f.key, f.opts.Cache)
	if err != nil {
		return r, err
	}
	names := union(r.Names, namesOfAll(f.wanted))
	for _, svc := range services {
		if !abandoned(&svc) {
			names = union(names, []string{svc.Name})
		}
	}
	if f.release {
		names = union(names, r.Kept)
	}
	for _, name := range without(names, slices.Concat(namesOfAll(f.wanted), namesOfAll(f.dropped))) {
		f.dropped = append(f.dropped, f.child(name))
	}
	return f.writeRoster(ctx, f.key, r, names, without(r.Kept, names))
}

func (f *family) expose(ctx context.Context, spec Spec, e *Exposure) {
	if e.settled() {
		return
	}
	status, err := f.Reconcile(ctx, spec, f.inherited...)
	// Its name or address may still be with an exposure that is on its way out.
	leaving := slices.ContainsFunc(f.dropped, func(d Exposure) bool { return !d.settled() && d.Err == nil })
	if leaving && (errors.Is(err, ErrNotOwned) || errors.Is(err, ErrInUse)) {
		status, err = status.in(StatePending, ReasonDeleting, "%v", err), nil
	}
	e.update(status, err)
}

func (f *family) remove(ctx context.Context, e *Exposure) {
	if e.settled() {
		return
	}
	e.Deleting = true
	svc, err := f.service(ctx, e.Namespace, e.Name, false)
	if err != nil {
		e.update(Status{}, err)
		return
	}
	if svc != nil && (svc.Labels[labelParent] != f.key.Name || svc.Labels[tagOwner] != f.opts.Owner) { // A Spec that was refused may have named it.
		e.Deleted = true
		note := noteOf(NoteKept, "Service %s is not this parent's, so that exposure is left alone", e.Key())
		e.update(Status{State: StatePending, Reason: ReasonAbsent, Message: note.Message, Notes: []Note{note}}, nil)
		return
	}
	d := f.newDeletion(e.Key(), f.inherited)
	removal, err := d.hurry(ctx)
	status := Status{Changes: removal.Changes, Notes: removal.Notes}.in(StatePending, ReasonDeleting, "%s", removal)
	if status.RequeueAfter = removal.RequeueAfter; removal.Done {
		status.Reason = ReasonAbsent
	}
	e.Deleted, e.keeps = removal.Done, !f.release && len(d.addressIDs) > 0
	e.update(status, err)
}

func (f *family) result(err error) Children {
	all := Children{Exposures: append([]Exposure{}, f.wanted...), Dropped: slices.Clone(f.dropped)}
	all.Ready = err == nil && len(all.outstanding()) == 0
	for _, e := range slices.Concat(all.Exposures, all.Dropped) {
		if after := e.Status.RequeueAfter; after > 0 && (all.RequeueAfter == 0 || after < all.RequeueAfter) {
			all.RequeueAfter = after
		}
	}
	return all
}

package expose

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/pace"
)

// execute makes the steps' writes, if the caller has consented to them. Every
// change to an exposure goes through it. Objects are written in order, and the
// cloud's resources at once.
func (c *call) execute(ctx context.Context, steps ...step) ([]outcome, error) {
	if err := c.consent(Plan{Changes: changesOf(steps)}); err != nil {
		return nil, err
	}
	if err := guardNames(ctx, steps); err != nil {
		return nil, err
	}
	switch {
	case len(steps) == 0:
		return nil, nil
	case c.stale:
		return nil, errRace // The call starts over, and reads afresh.
	}
	defer c.outdate()
	if changer, ok := c.provider.Records.(BatchChanger); ok && !slices.ContainsFunc(steps, func(st step) bool { return st.records == nil }) {
		err := c.submit(ctx, changer, steps)
		if !pace.Hurried(ctx) {
			err = cmp.Or(err, c.propagated(ctx))
		}
		return make([]outcome, len(steps)), err
	}
	// What comes after a change of records may take away what they led to.
	if err := c.propagated(ctx); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(steps, func(st step) bool { return st.apply != nil || st.remove != nil }) {
		return mapEach(steps, func(st step) (outcome, error) {
			if pace.Tired(ctx) && c.hasWritten() {
				return outcome{}, &pace.Later{Cause: pace.Operation, For: "the next call, to make the remaining changes"}
			}
			return c.run(ctx, st)
		})
	}
	outcomes := make([]outcome, len(steps))
	for i, st := range steps {
		var err error
		if outcomes[i], err = c.run(ctx, st); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// consent refuses a plan that the caller has not allowed.
func (c *call) consent(plan Plan) error {
	if plan.Impact() > c.allowed {
		return &PlanError{Plan: plan}
	}
	return nil
}

// run makes one write, and records it if it succeeds.
func (c *call) run(ctx context.Context, st step) (outcome, error) {
	o, err := c.send(ctx, st)
	switch {
	case errors.Is(err, ErrInUse) && (st.release != nil || st.discard != nil):
		return outcome{held: true}, nil
	case err != nil:
		return o, fmt.Errorf("%s %s %s: %w", cmp.Or(st.Action, ActionUpdate), st.Kind, st.Name, err)
	case st.Action != "" && !o.held:
		c.wrote(ctx, st.Change)
	}
	return o, nil
}

func (c *call) send(ctx context.Context, st step) (o outcome, err error) {
	switch p := c.provider; {
	case st.release != nil && st.release.InUse, st.discard != nil && st.discard.InUse:
		err = ErrInUse
	case st.reserve != nil:
		o.addresses, err = c.reserve(ctx, *st.reserve)
	case st.relabel != nil:
		o.addresses = make([]Address, 1)
		o.addresses[0], err = p.Addresses.(Labeler).LabelAddress(ctx, *st.relabel)
	case st.unlabel != nil:
		o, err = c.unlabel(ctx, *st.unlabel)
	case st.release != nil:
		err = p.Addresses.ReleaseAddress(ctx, *st.release)
	case st.build != nil:
		if o.balancer, err = p.Balancers.EnsureBalancer(ctx, *st.build); err == nil {
			err = checkBuilt(o.balancer, *st.build)
		}
	case st.park != nil:
		err = p.Balancers.ParkBalancer(ctx, *st.park)
	case st.demolish != nil:
		err = p.Balancers.DeleteBalancer(ctx, *st.demolish)
	case st.upload != nil:
		o.certificates, err = c.upload(ctx, *st.upload)
	case st.discard != nil:
		err = p.Certificates.DeleteCertificate(ctx, *st.discard)
	case st.records != nil:
		err = p.Records.ChangeName(ctx, *st.records)
	case st.apply != nil:
		o.object, err = c.apply(ctx, *st.apply)
	case st.remove != nil:
		err = c.remove(ctx, *st.remove)
	}
	return o, err
}

// reserve returns all the addresses of the name. Another caller may have reserved
// one too, and both then choose alike.
func (c *call) reserve(ctx context.Context, request AddressRequest) ([]Address, error) {
	made, err := c.provider.Addresses.ReserveAddress(ctx, request)
	if err != nil {
		return nil, err
	}
	found, err := c.findAddresses(ctx, Query{Name: request.Name})
	if err != nil {
		return nil, err
	}
	found = append([]Address{made}, found...)
	best, _, err := choose(found, request.Mark, KindAddress, nil)
	if err == nil {
		err = checkLabelled(best, request)
	}
	return found, err
}

// upload is to certificates what reserve is to addresses. The one that it has made comes
// last, and is returned even if the search for others fails.
func (c *call) upload(ctx context.Context, request CertificateRequest) ([]Certificate, error) {
	create := c.provider.Certificates.UploadCertificate
	if len(request.DNSNames) > 0 {
		create = c.provider.Certificates.(CertificateIssuer).IssueCertificate
	}
	made, err := create(ctx, request)
	if err != nil {
		return nil, err
	}
	if made.Mark != request.Mark {
		return nil, notOwned("it", made.Mark, "delete that certificate")
	}
	found, err := c.provider.Certificates.FindCertificates(ctx, Query{Name: request.Name})
	return append(found, made), err
}

func (c *call) apply(ctx context.Context, w objectWrite) (Object, error) {
	if w.reclaimed != nil {
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: w.live.GetResourceVersion(), ManagedFields: w.reclaimed}})
		if err != nil {
			return nil, err
		}
		patched, err := c.kube.Resource(w.key.gvk(), w.key.Namespace).Merge(ctx, w.key.Name, c.manager(), patch)
		if err != nil {
			return nil, kubeError(err)
		}
		w.config = w.config.DeepCopy()
		w.config.SetResourceVersion(patched.GetResourceVersion())
	}
	return c.sendObject(ctx, w, kube.ApplyOptions{Force: w.force})
}

func (c *call) sendObject(ctx context.Context, w objectWrite, opts kube.ApplyOptions) (Object, error) {
	data, err := json.Marshal(w.config.Object)
	if err != nil {
		return nil, err
	}
	applied, err := c.kube.Resource(w.key.gvk(), w.key.Namespace).Apply(ctx, w.key.Name, c.manager(), data, opts)
	if err = kubeError(err); w.live == nil && errors.Is(err, ErrConflict) {
		return nil, errRace // Someone created it meanwhile. The server looks at fields before versions.
	}
	return applied, err
}

func (c *call) remove(ctx context.Context, w objectWrite) error {
	opts := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(w.live.GetUID()))}
	if err := c.kube.Resource(w.key.gvk(), w.key.Namespace).Delete(ctx, w.key.Name, opts); !apierrors.IsNotFound(err) {
		return kubeError(err)
	}
	return nil
}

package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/sharedread"
)

// read looks at all that an exposure involves, in the cluster and in the cloud.
func (c *call) read(ctx context.Context, spec Spec, cached bool) (snapshot, error) {
	s, err := c.blank(spec, true)
	if err = cmp.Or(err, refuseInstalled(spec)); err != nil {
		return s, err
	}
	s.cached = cached
	if s, err = c.readService(ctx, s); err != nil {
		return s, err
	}
	if c.resume(s.in.Live); s.in.Live == nil {
		ctx = sharedread.With(ctx, nil) // It will be created.
	}
	if s.in, err = c.complete(ctx, s.in, s.cached); err != nil {
		return s, err
	}
	if s.needs, err = c.validate(s.in); err != nil {
		return s, err
	}
	if s, err = c.readObjects(ctx, s, []objectKey{s.frontKey()}); err != nil {
		return s, err
	}
	s.in.Front = s.front()
	var checks []healthprobe.Result
	var pods []*corev1.Pod
	var cloud snapshot
	err = together(
		func() (err error) { checks, pods, err = c.checks(ctx, s.in.Spec); return err },
		func() (err error) { cloud, err = c.readCloud(ctx, s); return err },
	)
	if err != nil {
		return s, err
	}
	s = cloud
	s.in.Checks, s.newestPod = slices.Clone(checks), newest(pods)
	keepLiveChecks(s.in, s.inv.Checks)
	s.checksForAll = checksForAll(s.in.Checks, checks, s.target.Limits(s.in.forTarget().Spec))
	if s.drift().usurped() {
		if s.neighbours, err = c.services(ctx, s.in.Spec.Namespace); err != nil {
			return s, err
		}
	}
	if s, err = c.readFormerNames(ctx, s); err != nil {
		return s, err
	}
	return c.observe(ctx, s)
}

// blank returns the snapshot of a valid Spec before anything is read.
func (c *call) blank(spec Spec, withPods bool) (snapshot, error) {
	if err := cmp.Or(c.needOwner(), c.useProfile(spec)); err != nil {
		return snapshot{}, err
	}
	c.subject = Mark{c.opts.Owner, spec.Namespace, spec.Name}
	spec, err := spec.normalised(withPods)
	_, labels := c.provider.Addresses.(Labeler)
	return snapshot{
		in: Input{Spec: spec, Owner: c.opts.Owner}, target: c.provider.Target, consents: c.consents,
		labels: labels, inspects: c.provider.Inspector != nil, now: c.opts.Clock.Now(),
		parent: c.parent, privateOnly: c.opts.PrivateZonesOnly,
	}, err
}

// readService reads the exposure's Service, and checks whose it is.
func (c *call) readService(ctx context.Context, s snapshot) (snapshot, error) {
	spec, key := s.in.Spec, s.serviceKey()
	if spec.From == spec.Name {
		return s, fmt.Errorf("spec %s is %w: from names the Service itself; choose another name, or adopt it", spec.Key(), ErrInvalid)
	}
	svc, err := c.service(ctx, spec.Namespace, spec.Name, s.cached)
	if err != nil || svc == nil {
		// It will be created, so the rest is read from the server at once.
		s.live, s.cached = map[objectKey]Object{key: nil}, false
		return s, err
	}
	s.in.Live, s.live = svc, map[objectKey]Object{key: svc}
	if s.inv, err = readInventory(svc); err != nil {
		return s, err
	}
	s.parent, err = parentOf(svc, s.mark(), c.parent)
	return s, cmp.Or(err, checkService(svc, s.inv, s.mark(), spec.Adopt))
}

// complete fills the Spec in from the Service that it refers to.
func (c *call) complete(ctx context.Context, in Input, cached bool) (_ Input, err error) {
	source := in.Live
	if in.Spec.From != "" {
		if source, err = c.service(ctx, in.Spec.Namespace, in.Spec.From, cached); err != nil {
			return in, err
		}
	}
	whole, err := complete(in.Spec, source)
	in.Spec, in.Notes = whole.Spec, whole.Notes
	c.addNotes(in.Notes...)
	return in, err
}

// validate refuses what the target or the provider cannot do.
func (c *Client) validate(in Input) (Needs, error) {
	needs, err := validate(c.provider.Target, in)
	if err != nil {
		return needs, err
	}
	spec := in.Spec
	_, labels := c.provider.Addresses.(Labeler)
	_, issues := c.provider.Certificates.(CertificateIssuer)
	uploads := needs.Certificates && slices.ContainsFunc(spec.Ports, Port.uploads)
	for _, need := range []struct {
		missing       bool
		what, adapter string
	}{
		{len(needs.Addresses) > 0 && c.provider.Addresses == nil, "staticIP", "Addresses"},
		{spec.label() != "" && !labels, "dns.label", "Addresses that take labels"},
		{needs.Balancer != "" && c.provider.Balancers == nil, "this target", "Balancers"},
		{len(spec.names()) > 0 && c.provider.Records == nil, "dns.names", "Records"},
		{uploads && c.provider.Certificates == nil, "a Secret at the load balancer", "Certificates"},
		{needs.Issue && slices.ContainsFunc(spec.Ports, Port.managed) && !issues, "tls.managed", "Certificates that issue"},
		{spec.Gates.Healthy && c.provider.Inspector == nil, "gates.healthy", "Inspector"},
	} {
		if need.missing {
			return needs, fmt.Errorf("spec %s: %s is %w by a provider with no %s; leave it out, or configure the provider for it",
				spec.Key(), need.what, ErrUnsupported, need.adapter)
		}
	}
	return needs, nil
}

// readObjects adds the objects that the snapshot has not looked for yet: those
// wanted, and those that the inventory lists.
func (c *call) readObjects(ctx context.Context, s snapshot, wanted []objectKey) (snapshot, error) {
	for _, key := range union(wanted, s.inv.Objects) {
		obj, read := s.live[key]
		if !read {
			var err error
			obj, err = c.get(ctx, key, s.cached)
			if goneWithCRD := errors.Is(err, ErrUnsupported) && !slices.Contains(wanted, key); goneWithCRD {
				continue
			} else if err != nil {
				return s, err
			}
		}
		s = s.withObject(key, obj)
	}
	return s, nil
}

// observe judges the front object as it was last read or written.
func (c *call) observe(ctx context.Context, s snapshot) (_ snapshot, err error) {
	s.seen, err = c.look(ctx, s.front(), s.in.Spec.Gates.Healthy)
	return s, err
}

// services lists the cluster's Services, or as many of them as may be listed.
func (c *call) services(ctx context.Context, namespace string) ([]corev1.Service, error) {
	for _, scope := range []string{metav1.NamespaceAll, namespace} {
		found, err := c.kube.Typed.CoreV1().Services(scope).List(ctx, metav1.ListOptions{})
		if err == nil {
			return append([]corev1.Service{}, found.Items...), nil
		}
		if err = kubeError(err); !errors.Is(err, ErrPermission) {
			return nil, fmt.Errorf("list Services to see which holds an address: %w", err)
		}
	}
	return []corev1.Service{}, nil
}

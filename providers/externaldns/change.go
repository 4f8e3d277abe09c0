package externaldns

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbkit/lbkit/expose"
)

func (r *records) ChangeName(ctx context.Context, c expose.NameChange) error {
	name := c.Name.Name
	z, err := r.zones.ByID(c.Name.Zone)
	if err != nil {
		return err
	}
	live, err := r.get(ctx, z, name)
	switch {
	case err != nil:
		return err
	case len(c.Sets) == 0 && (live == nil || live.mark() != c.Mark):
		return nil
	case live.revision() != c.Name.Revision:
		return fmt.Errorf("name %s has changed since it was read: %w", name, expose.ErrTransient)
	case live == nil && len(c.Name.Sets) > 0:
		return fmt.Errorf("taking name %s from a DNSEndpoint that this adapter did not write is %w, since its author would put it back; remove the name there first", name, expose.ErrUnsupported)
	case live != nil && live.mark() != c.Mark && !c.Take:
		return fmt.Errorf("name %s is %w (DNSEndpoint %s/%s)", name, expose.ErrNotOwned, live.Namespace, live.Name)
	case slices.ContainsFunc(c.Sets, func(s expose.RecordSet) bool { return len(s.Values) == 0 }):
		return fmt.Errorf("an alias record for %s is %w; external-dns decides on those itself", name, expose.ErrUnsupported)
	case len(c.Sets) == 0:
		return r.remove(ctx, z, live)
	case live == nil:
		live = &object{
			TypeMeta:   metav1.TypeMeta{APIVersion: group + "/" + version, Kind: "DNSEndpoint"},
			ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: objectName(z, name), Annotations: map[string]string{keyName: name, keyZone: z.ID}},
		}
	}
	live.Labels = labels.Merge(labels.Merge(live.Labels, z.Settings.Labels), c.Mark.Tags())
	live.replace(endpointsOf(c))
	return r.save(ctx, live)
}

// earlierTargets bounds how many targets an object remembers besides its last ones.
const earlierTargets = 16

// replace gives the object other endpoints. It remembers the targets that it drops,
// since DNS has them until external-dns syncs, and several changes may come before that.
func (o *object) replace(endpoints []endpoint) {
	last := o.targets()
	earlier := slices.DeleteFunc(strings.Split(o.Annotations[keyFormer], ","), func(t string) bool { return t == "" || slices.Contains(last, t) })
	o.Spec.Endpoints = endpoints
	former := slices.DeleteFunc(append(last, earlier[:min(len(earlier), earlierTargets)]...), func(t string) bool { return slices.Contains(o.targets(), t) })
	if delete(o.Annotations, keyFormer); len(former) > 0 {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, keyFormer, strings.Join(former, ","))
	}
}

func endpointsOf(c expose.NameChange) (endpoints []endpoint) {
	for _, set := range c.Sets {
		e := endpoint{DNSName: c.Name.Name, RecordType: string(set.Type), RecordTTL: int64(set.TTLSeconds)}
		for _, value := range set.Values {
			e.Targets = append(e.Targets, value.String())
		}
		slices.Sort(e.Targets)
		endpoints = append(endpoints, e)
	}
	slices.SortFunc(endpoints, func(a, b endpoint) int { return strings.Compare(a.RecordType, b.RecordType) })
	return endpoints
}

// save creates the object, or updates it if it is still at the version that was read.
func (r *records) save(ctx context.Context, o *object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	u, objects, manager := &unstructured.Unstructured{Object: fields}, r.objects.Namespace(r.namespace), "lbkit/"+o.mark().Owner
	if o.ResourceVersion == "" {
		u, err = objects.Create(ctx, u, metav1.CreateOptions{FieldManager: manager})
	} else if u, err = objects.Update(ctx, u, metav1.UpdateOptions{FieldManager: manager}); apierrors.IsNotFound(err) {
		return fmt.Errorf("DNSEndpoint %s/%s has just been deleted: %w", o.Namespace, o.Name, expose.ErrTransient)
	}
	if err != nil {
		return failure(ctx, "write the DNSEndpoint of "+o.Annotations[keyName], err)
	}
	o.ResourceVersion, o.Generation = u.GetResourceVersion(), u.GetGeneration()
	return nil
}

// remove empties the object, and deletes it only once DNS has let go of its
// targets. Until then the name stays claimed, which keeps the load balancer and
// its addresses from being given up under a live record.
func (r *records) remove(ctx context.Context, z zone, o *object) error {
	name := o.Annotations[keyName]
	if len(o.Spec.Endpoints) > 0 {
		o.replace(nil)
		if err := r.save(ctx, o); err != nil {
			return err
		}
	}
	// DNS can seem free of a record that is there: a resolver remembers an earlier absence,
	// or the addresses of a hostname rotate.
	read := o.Status.ObservedGeneration == o.Generation
	if !read && o.Status.ObservedGeneration != 0 {
		return fmt.Errorf("external-dns has not read the removal of name %s yet: %w; if it no longer runs, remove the record and DNSEndpoint %s/%s yourself",
			name, expose.ErrTransient, o.Namespace, o.Name)
	}
	former := parseAll(strings.Split(o.Annotations[keyFormer], ","))
	switch lingers, err := stillAnswers(ctx, z, name, former, read); {
	case err != nil:
		return fmt.Errorf("see whether name %s is gone: %w: %w", name, expose.ErrTransient, err)
	case lingers:
		return fmt.Errorf("name %s still resolves to %v: %w; external-dns removes it at its next sync if it runs with --policy=sync, and caches keep it for its TTL",
			name, former, expose.ErrTransient)
	}
	err := r.objects.Namespace(r.namespace).Delete(ctx, o.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return failure(ctx, "delete the DNSEndpoint of "+name, err)
}

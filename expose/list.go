package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Exposure is one item of [Client.List] or of [Children].
type Exposure struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Parent is empty for an exposure that has none.
	Parent string `json:"parent,omitempty"`
	Status Status `json:"status"`
	// Deleting reports that it is on its way out, and Deleted that a call for its
	// parent has seen the end of that.
	Deleting bool `json:"deleting,omitempty"`
	Deleted  bool `json:"deleted,omitempty"`
	// Resources are what the cloud holds for it. Only List fills them in.
	Resources []Orphan `json:"resources,omitempty"`
	// Err is what a call for its parent met with here.
	Err error `json:"-"`

	// keeps says that its deletion has left addresses.
	keeps bool
}

// Key returns the name by which [Client.Delete] knows the exposure.
func (e Exposure) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Name}
}

func (e Exposure) String() string {
	switch {
	case e.Err != nil:
		return fmt.Sprintf("%s: %v", e.Key(), e.Err)
	case e.Deleted:
		return fmt.Sprintf("%s is deleted", e.Key())
	}
	return fmt.Sprintf("%s is %s", e.Key(), e.Status)
}

func (e Exposure) settled() bool { return e.Err == nil && (e.Deleted || e.Status.Ready) }

// update takes the result of a pass, and keeps what earlier ones wrote.
func (e *Exposure) update(s Status, err error) {
	changes := append(e.Status.Changes, s.Changes...)
	if e.Err = err; s.State != "" {
		e.Status = s
	}
	e.Status.Changes, e.Status.RequeueAfter = changes, s.RequeueAfter
}

// List returns this owner's exposures: a parent's, or with no name a namespace's, or
// with the zero parent all. It includes those that are half made or half deleted, and
// so have cloud resources but no Service; their reason is [ReasonAbsent].
//
// Each Status is that of [Client.Status]. Like [Client.Orphans], List searches the
// cloud by mark, which is too dear for every pass of an operator.
func (c *Client) List(ctx context.Context, parent types.NamespacedName) ([]Exposure, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	if parent.Name != "" && parent.Namespace == "" {
		return nil, fmt.Errorf("parent %q is %w without its namespace", parent.Name, ErrInvalid)
	}
	found, err := c.census(ctx, parent)
	if err != nil {
		return nil, fmt.Errorf("list the exposures of %s: %w", c.opts.Owner, err)
	}
	all := []Exposure{}
	for _, e := range slices.SortedFunc(maps.Values(found), func(a, b *Exposure) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		if cmp.Or(parent.Namespace, e.Namespace) == e.Namespace && cmp.Or(parent.Name, e.Parent) == e.Parent {
			all = append(all, *e)
		}
	}
	return all, each(all, func(i int, _ Exposure) error { return c.begin(nil).describe(ctx, &all[i]) })
}

// census gathers exposures from the rosters, the Services and the cloud.
func (c *Client) census(ctx context.Context, parent types.NamespacedName) (map[Mark]*Exposure, error) {
	found := map[Mark]*Exposure{}
	at := func(namespace, name string) *Exposure {
		mark := Mark{c.opts.Owner, namespace, name}
		found[mark] = cmp.Or(found[mark], &Exposure{Namespace: namespace, Name: name})
		return found[mark]
	}
	rosters, err := c.kube.Typed.CoreV1().ConfigMaps(parent.Namespace).List(ctx, metav1.ListOptions{LabelSelector: c.labelsOf(parent.Name).String()})
	if err = kubeError(err); errors.Is(err, ErrPermission) && parent.Name == "" {
		rosters = &corev1.ConfigMapList{} // A program that has no parents need not be allowed.
	} else if err != nil {
		return nil, err
	}
	for _, stored := range rosters.Items {
		listed, err := readStored[children](&stored, keyRoster)
		if err != nil {
			return nil, err
		}
		for _, name := range append(listed.Names, listed.Kept...) {
			at(stored.Namespace, name).Parent = stored.Labels[labelParent]
		}
	}
	services, err := c.ownServices(ctx, types.NamespacedName{Namespace: parent.Namespace}, nil)
	if err != nil {
		return nil, err
	}
	for _, svc := range services {
		at(svc.Namespace, svc.Name).Parent = svc.Labels[labelParent]
	}
	held, err := c.possessions(ctx, Mark{Owner: c.opts.Owner})
	for _, p := range held {
		e := at(p.Mark.Namespace, p.Mark.Name)
		e.Resources = append(e.Resources, c.aged(p.Orphan))
	}
	return found, err
}

// describe adds the status of whichever object serves the exposure.
func (c *call) describe(ctx context.Context, e *Exposure) error {
	u, err := c.readUser(ctx, Mark{c.opts.Owner, e.Namespace, e.Name}, false)
	if err = cmp.Or(err, u.forbidden); err != nil {
		return err
	}
	if u.unreadable {
		e.Status = Status{}.in(StatePending, ReasonIncomplete, "a later release of lbkit wrote it")
		return nil
	}
	front := u.front
	if front == nil && u.svc != nil {
		front = u.svc
	}
	seen, err := c.look(ctx, front, false)
	if e.Status = c.result(seen.status); u.svc == nil {
		e.Status.Message = "it has no Service: it is half made or half deleted, or its addresses were kept"
	}
	e.Deleting = e.Status.Reason == ReasonDeleting || u.svc != nil && u.svc.DeletionTimestamp != nil
	return err
}

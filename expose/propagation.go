package expose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/internal/pace"
)

// A DNS service shows a change in its API before its name servers have it. Until
// they do, the exposure is not ready, and nothing that the old records lead to may
// go. A call that cannot wait leaves word of the change on the Service, where the
// next one finds it, in whichever process.

const (
	keyPropagating = storedPrefix + "propagating"
	// propagationManager is not lbkit's usual one, whose last write is the time from
	// which a controller's answers count.
	propagationManager = "lbkit-dns"
)

// propagating is the annotation: the tokens of a [BatchChanger].
type propagating struct {
	Version int      `json:"v"`
	Changes []string `json:"changes"`
}

// spreading is the changes of records that a call has made or found unfinished.
type spreading struct {
	tokens []string
	// service is as it was read, and keeps says that it is ours and here to stay.
	service *corev1.Service
	keeps   bool
	resumed bool
}

// resume takes up the changes that earlier calls have left.
func (c *call) resume(svc *corev1.Service) {
	if _, ok := c.provider.Records.(BatchChanger); !ok {
		return
	}
	s := &c.spreading
	s.service, s.keeps = svc, svc != nil && ours(svc, c.subject) && svc.DeletionTimestamp == nil
	s.resumed = true
	s.tokens = union(s.tokens, c.trace(nil).tokens) // A cache may not show the annotation yet.
	if svc != nil {
		stored, _ := readStored[propagating](svc, keyPropagating)
		s.tokens = union(s.tokens, stored.Changes)
	}
}

// propagated returns nil once the name servers have all the call's changes. It waits
// for that unless the call is hurried.
func (c *call) propagated(ctx context.Context) error {
	s := &c.spreading
	if c.release && !s.keeps {
		ctx = pace.Patiently(ctx) // Another process would not know to wait, and would release the address.
	}
	later := &pace.Later{Cause: pace.Propagation, For: "the DNS service to put its records on all name servers"}
	for len(s.tokens) > 0 {
		pause, err := c.provider.Records.(BatchChanger).Propagating(ctx, s.tokens[0])
		switch {
		case pace.IsLater(err), err == nil && pause > 0 && pace.Hurried(ctx):
			return later
		case err == nil && pause > 0:
			c.tell(Progress{Waiting: "for " + later.For})
			err = pace.Sleep(ctx, pause)
		case ifTransient(err) == nil: // After a lasting error it cannot be followed.
			s.tokens = s.tokens[1:]
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", later.For, err)
		}
	}
	return nil
}

// leaveWord makes the annotation say which changes are unfinished. It does not go
// through execute, since it is no part of the exposure and must follow a failure too.
func (c *call) leaveWord(ctx context.Context) error {
	s := &c.spreading
	if !s.resumed {
		return nil
	}
	c.trace(func(t *trace) { t.tokens = s.tokens })
	if s.service == nil {
		return nil
	}
	old, annotated := s.service.Annotations[keyPropagating]
	var value *string
	if len(s.tokens) > 0 {
		value = new(encode(propagating{Version: storedVersion, Changes: s.tokens}))
	}
	if value == nil && !annotated || value != nil && (*value == old || !s.keeps) {
		return nil
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // plain data
		"uid": s.service.UID, "annotations": map[string]*string{keyPropagating: value},
	}})
	key := frontKey(KindService, s.service.Namespace, s.service.Name)
	_, err := c.kube.Resource(key.gvk(), key.Namespace).Merge(ctx, key.Name, propagationManager, patch)
	if err = kubeError(err); err == nil || errors.Is(err, ErrNotFound) {
		return nil
	}
	return fmt.Errorf("note on %s which DNS changes are unfinished: %w", key, err)
}

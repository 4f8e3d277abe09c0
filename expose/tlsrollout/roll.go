package tlsrollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// rollServers moves the servers on, and returns nil once every pod is in the
// mode and has passed the gates.
func (s *session) rollServers(ctx context.Context, mode Mode) error {
	f, err := s.surveyIn(ctx, s.home(), mode)
	if err != nil {
		return err
	}
	if set, ok := f.object.(*appsv1.StatefulSet); ok {
		return s.rollStatefulSet(ctx, f, set)
	}
	return s.follow(ctx, f)
}

// follow watches a Deployment or DaemonSet roll under its own strategy. When a
// gate fails it stops the controller, and lets it go on when the gates pass or
// the template has changed. A rollback is never stopped: the pods that it is
// replacing may be why a gate fails.
func (s *session) follow(ctx context.Context, f *fleet) error {
	if s.record.Frozen != "" && (s.back || s.record.Frozen != f.revision) {
		return s.thaw(ctx, f)
	}
	err := s.vet(ctx, f, filter(f.fresh(), func(p *corev1.Pod) bool { return !terminating(p) }))
	_, failed := errors.AsType[*GateError](err)
	d, _ := f.object.(*appsv1.Deployment)
	pausedByOthers := d != nil && d.Spec.Paused && s.record.Frozen == ""
	switch {
	case failed && !s.back && !pausedByOthers:
		s.record.Frozen, s.record.Applied = f.revision, time.Time{}
		return cmp.Or(s.write(ctx, f.Workload, f.object, freeze), err)
	case err != nil:
		return err
	case s.record.Frozen != "":
		return s.thaw(ctx, f)
	case pausedByOthers && f.complete() != nil:
		return waitf("someone else has paused %s", f.id())
	}
	return f.complete()
}

func (s *session) thaw(ctx context.Context, f *fleet) error {
	s.record.Frozen = ""
	err := s.write(ctx, f.Workload, f.object, func(o object) {
		if d, ok := o.(*appsv1.Deployment); ok {
			d.Spec.Paused = false
		}
		s.restore(f.Workload, o)
	})
	return cmp.Or(err, waitf("%s is rolling again", f.id()))
}

package tlsrollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// A session drives a rollout in one direction. Each of its steps starts from
// what the cluster says, and every write leaves a state that the next step,
// in either direction, can start from.
type session struct {
	*Rollout
	back    bool
	onStage func(Status) // May be nil.

	record *record // Nil while the workload has none.
	stored string  // The annotation as last read or written.
	led    bool    // The record has been seen going our way.
}

func (s *session) step(ctx context.Context) (Status, error) {
	return s.outcome(s.advance(ctx))
}

func (s *session) status() Status {
	status := Status{Back: s.back}
	if s.record != nil {
		status.Stage = s.record.Stage
	}
	return status
}

// either returns where a stage between two modes is heading.
func (s *session) either(from, to Mode) Mode {
	if s.back {
		return from
	}
	return to
}

// advance returns nil only when no stage is left.
func (s *session) advance(ctx context.Context) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	if err := s.takeLead(ctx); err != nil {
		return err
	}
	for s.record != nil && !s.record.Done {
		i := s.index(s.record.Stage)
		if err := s.work(ctx, s.stages[i]); err != nil {
			return err
		}
		s.leave(i)
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takeLead begins the rollout or turns it our way, if it needs either.
func (s *session) takeLead(ctx context.Context) error {
	switch {
	case s.record == nil && s.back:
		return nil
	case s.record != nil && s.record.Back == s.back:
		s.led = true
		return nil
	case s.led:
		return ErrReversed
	case s.record == nil:
		if err := s.begin(ctx); err != nil {
			return err
		}
	default:
		s.record.turn(s.back)
	}
	err := s.save(ctx)
	s.led = err == nil
	return err
}

// begin makes the first record, once it is safe to start.
func (s *session) begin(ctx context.Context) error {
	record, err := s.newRecord(ctx)
	if err != nil {
		return err
	}
	for _, w := range s.workloads {
		if err := s.settled(ctx, w); err != nil {
			return err
		}
	}
	if _, err := s.preflight(ctx); err != nil {
		return err
	}
	s.record = record
	return nil
}

// work applies or reverts the stage unless that is done, and asks its gate.
func (s *session) work(ctx context.Context, st stage) error {
	if s.record.Applied.IsZero() {
		if err := s.enter(ctx, st); err != nil {
			return err
		}
	}
	if st.gate == nil {
		return nil
	}
	err := st.gate(ctx, s)
	if err == nil {
		return nil
	}
	applied := s.record.Applied
	if failure, failed := errors.AsType[*GateError](err); failed {
		// Resuming applies the stage again, which picks up a corrected Switch.
		failure.Stage, applied = st.name, time.Time{}
	}
	return cmp.Or(s.saveApplied(ctx, applied), err)
}

// saveApplied changes only that in the stored record, and so drops whatever a
// gate noted for a write that then failed. Saving it this late means that a
// rollout that keeps halting keeps still, and wakes no one who watches it.
func (s *session) saveApplied(ctx context.Context, applied time.Time) error {
	stored, err := decodeRecord(s.stored)
	if err != nil || stored.Applied.Equal(applied) {
		return err
	}
	s.record, stored.Applied = stored, applied
	return s.save(ctx)
}

func (s *session) enter(ctx context.Context, st stage) error {
	change, verb := st.apply, "applying"
	if s.back {
		change, verb = st.revert, "reverting"
	}
	if change != nil {
		if err := change(ctx, s); err != nil {
			return fmt.Errorf("%s stage %q: %w", verb, st.name, err)
		}
	}
	s.record.Applied = time.Now().UTC()
	if s.onStage != nil {
		s.onStage(s.status())
	}
	return nil
}

// leave moves the record past stage i.
func (s *session) leave(i int) {
	s.record.stageState = stageState{}
	switch {
	case s.back && i == 0:
		s.record = nil
	case s.back:
		s.record.Stage = s.stages[i-1].name
	case i == len(s.stages)-1:
		s.record.Done = true
	default:
		s.record.Stage = s.stages[i+1].name
	}
}

package expose

import (
	"context"
	"log/slog"
	"slices"
	"sync"
)

// Progress is one step of a call. One field is set.
type Progress struct {
	// Change has just been written.
	Change *Change
	// Status has just been observed.
	Status *Status
	// Waiting says what the call is waiting for or about to retry.
	Waiting string
	// Note comes from [Client.Orphans], whose result has no place for it.
	Note *Note
}

func (p Progress) String() string {
	switch {
	case p.Change != nil:
		return p.Change.String()
	case p.Status != nil:
		return printable(p.Status.String())
	case p.Note != nil:
		return printable("note: " + p.Note.Message)
	}
	return printable("waiting: " + p.Waiting)
}

// journal is what a call has to tell its caller. It is the only part of a call that
// several goroutines write to.
type journal struct {
	logger *slog.Logger
	report func(Progress)

	mu       sync.Mutex
	changes  []Change
	notes    []Note
	reported string
	// passedOn is how many of the changes newChanges has returned.
	passedOn int
}

// wrote records a change that has been made.
func (j *journal) wrote(ctx context.Context, change Change) {
	j.logger.InfoContext(ctx, "wrote", "action", change.Action, "kind", change.Kind, "name", change.Name, "impact", change.Impact)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changes = append(j.changes, change)
	if j.report != nil {
		j.report(Progress{Change: &change})
	}
}

func (j *journal) hasWritten() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.changes) > 0
}

// newChanges returns the changes that it has not returned before.
func (j *journal) newChanges() (changes []Change) {
	j.mu.Lock()
	defer j.mu.Unlock()
	changes, j.passedOn = slices.Clip(j.changes[j.passedOn:]), len(j.changes)
	return changes
}

// tell reports a status or a wait, unless it repeats the last one.
func (j *journal) tell(p Progress) {
	if j.report == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if text := p.String(); text != j.reported {
		j.reported = text
		j.report(p)
	}
}

// warn passes on a note of a call whose result has no place for it.
func (j *journal) warn(ctx context.Context, note Note) {
	j.logger.WarnContext(ctx, note.Message)
	j.tell(Progress{Note: &note})
}

func (j *journal) note(code NoteCode, format string, args ...any) {
	j.addNotes(noteOf(code, format, args...))
}

func (j *journal) addNotes(notes ...Note) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.notes = union(j.notes, notes)
}

// result adds the journal to a call's last status.
func (j *journal) result(s Status) Status {
	s.Changes, s.Notes = j.changes, union(j.notes, s.Notes)
	return s
}

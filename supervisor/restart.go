package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/launches"
)

// orderPoll is how soon a supervisor hears of an order. A file needs no process
// id, which would mean nothing across namespaces.
const orderPoll = 400 * time.Millisecond

// A Restart is what one supervisor made of an order to restart its server.
type Restart struct {
	PID   int    `json:"pid"`
	State string `json:"state"`           // as in a [Status]
	Error string `json:"error,omitempty"` // why it did not restart
}

// Restart restarts a server in every supervisor that has it, with its settings
// read again, and waits for them until ctx ends. Their hosts stay connected.
func (s *Store) Restart(ctx context.Context, name string) ([]Restart, error) {
	outcomes := []Restart{}
	if len(s.launches.Running(name)) == 0 { // or it may have been forgotten while it runs
		return outcomes, s.mustKnow(name)
	}
	order, err := s.launches.NewOrder(name)
	if err != nil {
		return nil, err
	}
	live := s.launches.Running(name)
	for ; ctx.Err() == nil; live = s.launches.Running(name) {
		order = cmp.Or(s.launches.Order(name), order) // a later one does as well
		if !slices.ContainsFunc(live, func(l launches.Launch) bool { return l.State != "" && l.Order != order }) {
			break
		}
		time.Sleep(orderPoll / 10)
	}
	for _, l := range live {
		outcome := Restart{l.PID, cmp.Or(l.State, launches.Running), l.Refused}
		if l.State == "" {
			outcome.Error = "an earlier release of stockade runs it: restart it in its host"
		} else if l.Order != order {
			outcome.Error = "its supervisor has not answered, and may be stopped: restart it in its host"
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, s.record(name, audit.Record{Event: audit.Restart, Reason: "person"})
}

// succeed carries over from the last launch what a server must not shed by
// crashing: its share of the log and, until a person restarts it, a forget.
func (l *launch) succeed(last *launch, ordered bool) error {
	if l.name != last.name {
		return fmt.Errorf("its line now leads to a program called %s: restart it in its host", l.name)
	}
	last.journal.mu.Lock()
	share, reserves := last.journal.share, maps.Clone(last.journal.reserves)
	last.journal.mu.Unlock()
	l.journal.share, l.journal.reserves = share, reserves
	if ordered {
		return nil
	}
	l.ledger.Succeed(last.ledger)
	if l.programChanged || !last.programChanged && l.target.Program.Identity == last.target.Program.Identity {
		return nil
	}
	entry, err := l.store.ledger.Entry(l.name)
	if err == nil && entry.Program == "" { // nobody has adopted it, yet it would get the HOME and the stored grants
		err = errors.New("it is another program than the one that was forgotten: ask the user to restart it")
	}
	return err
}

// follow passes on the orders to restart. It also ends the session once the state
// folder is swapped: the server's HOME stays in the old one, and so does the
// mount that hides the state from a wide grant.
func (r *runner) follow(ctx context.Context, name, last string, orders chan<- chan<- error, end func()) {
	done := make(chan error, 1)
	for ticks := time.Tick(orderPoll); ctx.Err() == nil; <-ticks {
		if err := r.store.ledger.InPlace(); err != nil {
			r.update(func() {
				r.launch.journal.tell(audit.Record{Event: audit.Alert, Reason: "state_swapped", Message: err.Error()})
			})
			end()
		}
		order := r.store.launches.Order(name)
		if order == last {
			continue
		}
		r.update(func() { r.failures, r.opened, r.ordered = 0, time.Time{}, true })
		select {
		case orders <- done:
		case <-ctx.Done():
			return
		}
		err := <-done
		r.update(func() {
			if last, r.ordered, r.life.Order, r.life.Refused = order, false, order, ""; err != nil {
				r.life.Refused = err.Error()
			} else if r.life.State == launches.Failed && r.running() == nil {
				r.life.State, r.problem = launches.Sleeping, ""
			}
			r.show(r.life.State, r.problem)
		})
	}
}

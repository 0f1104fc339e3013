package audit

import (
	"fmt"
	"time"
)

// export sends a batch that is in the log, after what each receiver has missed.
// It needs w.flushing.
func (w *Writer) export(batch []Record) {
	for _, e := range w.exports {
		behind := w.catchUp(e)
		if sent := w.send(e, batch); sent < len(batch) {
			behind = true
			if err := w.log.changeMissed(e, func(m *missed) error {
				m.add(gap{batch[sent].Seq, batch[len(batch)-1].Seq})
				return nil
			}); err != nil {
				w.warn(fmt.Errorf("noting what the log's receiver has missed: %w", err))
			}
		}
		if behind && w.catchingUp == nil {
			w.catchingUp = time.AfterFunc(max(time.Until(e.retryAt), gather), w.exportAgain)
		}
	}
}

func (w *Writer) exportAgain() {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	if w.catchingUp != nil { // or the writer is closed
		w.catchingUp = nil
		w.export(nil)
	}
}

// catchUp takes one turn at what a receiver has missed, and reports whether more is left.
func (w *Writer) catchUp(e *Export) (behind bool) {
	if !w.log.hasMissed(e) {
		return false
	}
	if !e.resting() {
		worked := e.working()
		if err := w.log.changeMissed(e, func(m *missed) error { return w.log.resend(e, m) }); err != nil {
			if e.rest(); worked {
				w.warn(exportError(err))
			}
		}
	}
	return w.log.hasMissed(e)
}

// send returns how many records went out. It warns only when a working receiver starts to fail.
func (w *Writer) send(e *Export, records []Record) int {
	if e.resting() || len(records) == 0 {
		return 0
	}
	worked := e.working()
	sent, err := e.send(records)
	if err != nil && worked {
		w.warn(exportError(err))
	}
	return sent
}

func exportError(err error) error {
	return fmt.Errorf("exporting the audit log: %w; the receiver gets the rest when it is back", err)
}

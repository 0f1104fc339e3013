package audit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// gather is how long records wait for company, which keeps the lock and
	// the disk off the path of a call. It is also what a SIGKILL can lose.
	gather   = 20 * time.Millisecond
	retry    = time.Second
	maxQueue = 1 << 14
)

// A Writer adds records in the background, in order.
type Writer struct {
	log     *Log
	exports []*Export
	warn    func(error)

	mu    sync.Mutex
	queue []Record
	lost  int
	timer *time.Timer // set while a flush is due

	flushing   sync.Mutex
	failing    bool        // and has warned
	catchingUp *time.Timer // set while a receiver is behind
	unsynced   bool        // records were written that may not be on the disk yet
}

// Writer returns a writer that also sends each record to the exports, and
// tells warn when the log starts to fail.
func (l *Log) Writer(warn func(error), exports ...*Export) *Writer {
	return &Writer{log: l, warn: warn, exports: exports}
}

// Add queues a record, which [Record.Clean] has cut to size. It never blocks:
// past a bounded backlog it counts records, and later logs how many were lost.
func (w *Writer) Add(r Record) {
	r.Time = time.Now().UTC()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) >= maxQueue {
		w.lost++
		return
	}
	w.queue = append(w.queue, r)
	w.flushIn(gather)
}

func (w *Writer) flushIn(d time.Duration) {
	if w.timer == nil {
		w.timer = time.AfterFunc(d, func() { _ = w.flush(false) }) // flush has warned
	}
}

// Sync writes all that was added through to the disk.
func (w *Writer) Sync() error { return w.flush(true) }

// Close writes what is queued, without waiting for the disk.
func (w *Writer) Close() error {
	err := w.flush(false)
	w.flushing.Lock()
	defer w.flushing.Unlock()
	w.take()                 // what has failed twice stays unwritten
	if w.catchingUp != nil { // the next process with these exports goes on
		w.catchingUp.Stop()
		w.catchingUp = nil
	}
	for _, e := range w.exports {
		e.close()
	}
	return err
}

func (w *Writer) take() (queued []Record, lost int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	queued, lost = w.queue, w.lost
	w.queue, w.lost, w.timer = nil, 0, nil
	return queued, lost
}

func (w *Writer) flush(sync bool) error {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	queued, lost := w.take()
	if len(queued) == 0 && (!sync || !w.unsynced) {
		return nil
	}
	batch := queued
	if lost > 0 {
		batch = append(batch, Record{
			Time: time.Now().UTC(), Server: queued[0].Server, Event: Lost, Reason: "backlog",
			Message: fmt.Sprintf("%d records were dropped while the log could not keep up", lost),
		})
	}
	pid, name := os.Getpid(), machine()
	for i := range batch {
		batch[i].PID, batch[i].Machine = pid, name
	}
	err := w.log.append(batch, sync)
	if _, written := errors.AsType[writtenError](err); written || err == nil {
		w.unsynced = !sync || err != nil
		w.export(batch)
	} else {
		w.exportAhead(queued)
		w.putBack(queued, lost)
	}
	if err != nil {
		if err = fmt.Errorf("writing the audit log: %w", err); !w.failing {
			w.warn(err)
		}
	}
	w.failing = err != nil
	return err
}

// exportAhead sends, outside the chain, what the log would not take. The log is
// the user's, and an administrator's export must not stop with it.
func (w *Writer) exportAhead(queued []Record) {
	var unsent []Record
	for i, r := range queued {
		if !r.sentAhead {
			r.Version, r.PID, r.Machine, r.Seq, r.Prev, r.Hash = version, os.Getpid(), machine(), 0, "", ""
			unsent, queued[i].sentAhead = append(unsent, r), true
		}
	}
	for _, e := range w.exports {
		w.send(e, unsent) // what fails goes out once it is in the log
	}
}

// putBack keeps a batch for another try.
func (w *Writer) putBack(batch []Record, lost int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if kept := maxQueue / 2; len(w.exports) > 0 && len(batch) > kept { // room for what has yet to be exported
		batch, lost = batch[:kept], lost+len(batch)-kept
	}
	all := slices.Concat(batch, w.queue)
	w.queue = all[:min(len(all), maxQueue)]
	w.lost += lost + len(all) - len(w.queue)
	w.flushIn(retry)
}

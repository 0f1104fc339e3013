package interpose

import (
	"bytes"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A batch gathers the answers to the requests of one line into one line. Its
// messages are judged and forwarded singly, which every receiver can take.
type batch struct {
	from    wire.Side
	holds   int // messages being handled, and requests not yet finished
	answers []raw.Value
	size    int
}

// A nil batch stands for a message that came alone.
func (b *batch) hold() {
	if b != nil {
		b.holds++
	}
}

func (b *batch) release(t *turn) {
	if b != nil {
		if b.holds--; b.holds == 0 {
			b.flush(t)
		}
	}
}

// reply answers a request that came from one side, alone or in a batch.
func (t *turn) reply(to wire.Side, b *batch, answer *wire.Message) {
	line := answer.Line()
	if b == nil {
		t.tell(to, line)
		return
	}
	if b.size+len(line) >= wire.MaxSize {
		b.flush(t) // several arrays are better than unbounded memory
	}
	b.answers, b.size = append(b.answers, bytes.TrimSuffix(line, []byte("\n"))), b.size+len(line)
	t.gathering[b] = true
}

func (b *batch) flush(t *turn) {
	if len(b.answers) > 0 {
		t.tell(b.from, append(raw.Array(b.answers...), '\n'))
	}
	b.answers, b.size = nil, 0
	delete(t.gathering, b)
}

// flushBatches sends at the end of a connection the answers that still wait for
// a parked turn of their batch.
func (t *turn) flushBatches() {
	for b := range t.gathering {
		b.flush(t)
	}
}

// checkBatch refuses a batched message on a link whose revision has no batches.
func (t *turn) checkBatch() error {
	if t.batch != nil && t.revision != BatchRevision {
		return &refusal{reason: "batch_unsupported", message: "Only revision " + BatchRevision + " has batches. Send each message on its own line.", code: wire.CodeInvalid}
	}
	return nil
}

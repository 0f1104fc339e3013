package interpose

import (
	"bytes"

	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A batch gathers the answers to the requests of one line into one line. Its
// messages are judged and forwarded singly, which every receiver can take.
// A nil batch stands for a message that came alone.
type batch struct {
	holds   int // messages being handled, and requests not yet finished
	to      *outbox.Outbox
	answers []raw.Value
	size    int
}

func (b *batch) hold() {
	if b != nil {
		b.holds++
	}
}

func (b *batch) release(c *msgContext) {
	if b != nil {
		if b.holds--; b.holds == 0 {
			b.flush(c)
		}
	}
}

// reply answers one of its requests.
func (b *batch) reply(c *msgContext, to *outbox.Outbox, answer *wire.Message) {
	line := answer.Line()
	if b == nil {
		to.Add(line, c.from)
		return
	}
	if b.size+len(line) >= wire.MaxSize {
		b.flush(c) // several arrays are better than unbounded memory
	}
	b.to, b.answers, b.size = to, append(b.answers, bytes.TrimSuffix(line, []byte("\n"))), b.size+len(line)
	c.batches[b] = true
}

func (b *batch) flush(c *msgContext) {
	if len(b.answers) > 0 {
		b.to.Add(append(raw.Array(b.answers...), '\n'), c.from)
	}
	b.answers, b.size = nil, 0
	delete(c.batches, b)
}

// checkBatch refuses a batched message on a link whose revision has no batches.
func checkBatch(c *msgContext) error {
	if c.batch != nil && c.link.revision != BatchRevision {
		return wire.Refuse("batch_unsupported", "Only revision %s has batches. Send each message on its own line.", BatchRevision).WithCode(wire.CodeInvalid)
	}
	return nil
}

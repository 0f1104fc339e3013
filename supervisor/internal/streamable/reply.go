package streamable

import (
	"net/http"
	"strconv"
	"time"

	"stockade/interpose"
)

// A reply is one HTTP response: a single JSON message, or a stream of events.
type reply struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	slow      time.Duration
	streaming bool
}

func newReply(w http.ResponseWriter, slow time.Duration) *reply {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return &reply{w: w, control: http.NewResponseController(w), slow: slow}
}

func (r *reply) header() http.Header { return r.w.Header() }

// finish sends the last message, alone if nothing came before it.
func (r *reply) finish(status int, m interpose.Message) error {
	if r.streaming {
		return r.event(m)
	}
	return r.json(status, m.Line())
}

func (r *reply) json(status int, body []byte) error {
	r.header().Set("Content-Type", typeJSON)
	r.header().Set("Content-Length", strconv.Itoa(len(body)))
	r.w.WriteHeader(status)
	return r.write(body)
}

// event sends a message on the stream. A line holds neither CR nor LF but its
// last, so no text of the server's can start an event of its own.
func (r *reply) event(m interpose.Message) error {
	r.stream()
	return r.write([]byte("event: message\ndata: "), m.Line(), []byte("\n"))
}

// keepAlive sends a comment, for clients that give up on a silent response.
func (r *reply) keepAlive() error {
	r.stream()
	return r.write([]byte(":\n\n"))
}

func (r *reply) stream() {
	r.streaming = true
	r.header().Set("Content-Type", typeEvents)
}

func (r *reply) write(parts ...[]byte) error {
	r.setDeadline()
	for _, part := range parts {
		if _, err := r.w.Write(part); err != nil {
			return err
		}
	}
	if err := r.control.Flush(); err != nil {
		return err
	}
	return r.control.SetWriteDeadline(time.Time{})
}

// setDeadline bounds the time that the client has to take what is written next.
func (r *reply) setDeadline() {
	_ = r.control.SetWriteDeadline(time.Now().Add(r.slow)) // fails only if the client has left
}

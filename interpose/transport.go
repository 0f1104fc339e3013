package interpose

import (
	"encoding/json"
	"slices"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

// The error codes that a transport gives, or turns into a status of its own.
const (
	CodeInvalid    = wire.CodeInvalid
	CodeNoMethod   = wire.CodeNoMethod
	CodeParams     = wire.CodeParams
	CodeHeader     = wire.CodeHeader
	CodeCapability = wire.CodeCapability
	CodeVersion    = wire.CodeVersion
	CodeRefused    = wire.CodeRefused
)

// The keys of _meta that a transport routes by.
const (
	MetaVersion      = wire.MetaVersion
	MetaCapabilities = wire.MetaCapabilities
	MetaSubscription = wire.MetaSubscription
	MetaLogLevel     = wire.MetaLogLevel
)

// IDKey is equal for two spellings of one id or progress token, such as 1 and
// 1.0, and empty for what cannot be an id.
func IDKey(id json.RawMessage) string { return string(wire.KeyOf(raw.Value(id))) }

// A Message is a JSON-RPC message for a transport that has to route it to and
// from [Run], parsed as Run parses it. Its methods return copies.
type Message struct{ parsed wire.Message }

// ParseHost parses what a host sent: one message or a batch, with any white
// space. Unless ok, messages holds only the error to answer with.
func ParseHost(body []byte) (messages []Message, batch, ok bool) {
	frames, batch := wire.Parse(body, wire.Host)
	if len(frames) == 0 {
		return []Message{Message{}.Refuse(wire.CodeParse, Refusal{"invalid_json", "The host's message is empty."})}, false, false
	}
	for _, frame := range frames {
		if frame.Fault != nil {
			return []Message{{*frame.Fault.Of("The host's message").Answer(frame.Remains.ID)}}, false, false
		}
		messages = append(messages, Message{*frame.Message})
	}
	return messages, batch, true
}

// ParseFiltered parses a line that Run wrote. One that a guard has made too
// large becomes an error under the same id.
func ParseFiltered(line []byte) (messages []Message) {
	frames, _ := wire.Parse(line, wire.Server)
	for _, frame := range frames {
		if frame.Fault == nil {
			messages = append(messages, Message{*frame.Message})
		} else if frame.Remains.Answer {
			messages = append(messages, Message{*frame.Fault.OfAnswer().Answer(frame.Remains.ID)})
		}
	}
	return messages
}

// NewRequest makes a request, or a notification if id is nil. Both id and
// params must be valid JSON.
func NewRequest(id json.RawMessage, method string, params json.RawMessage) Message {
	return Message{*wire.Request(raw.Value(id), method, raw.Value(params).Object())}
}

// ID returns the id as it is spelled, which is nil in a notification.
func (m Message) ID() json.RawMessage { return json.RawMessage(m.parsed.ID) }

// Method returns the method, which is empty in an answer.
func (m Message) Method() string { return m.parsed.Method }

// Code returns an error's code, or 0.
func (m Message) Code() int64 { return m.parsed.Code() }

// Line encodes the message on one line, with its newline.
func (m Message) Line() []byte { return m.parsed.Line() }

// Get follows keys into the params, result or error, and gives nil if they
// lead nowhere.
func (m Message) Get(key string, deeper ...string) json.RawMessage {
	return json.RawMessage(m.parsed.Body.Get(key).Get(deeper...))
}

// Replace sets what Get would find, if it would find anything.
func (m Message) Replace(value json.RawMessage, keys ...string) Message {
	m.parsed.Body = slices.Clone(m.parsed.Body)
	m.parsed.Body.Update(func(raw.Value) raw.Value { return raw.Value(value) }, keys...)
	return m
}

// WithID returns the message under another id.
func (m Message) WithID(id json.RawMessage) Message {
	m.parsed.ID = raw.Value(id)
	return m
}

// Refuse returns the error that refuses m, which may be the zero Message.
func (m Message) Refuse(code int64, why Refusal) Message {
	return Message{*why.withCode(code).Answer(m.parsed.ID)}
}

// Gate tells, with no server running, whether a modern link would take this
// request's envelope, revision and method. If not, it returns Run's own error.
func (m Message) Gate(settings profiles.Settings) (answer Message, ok bool) {
	l, meta := link{settings: &settings, era: modern}, m.parsed.Body.Get("_meta").Object()
	r := &request{Message: &m.parsed, handler: handlers[m.parsed.Method]}
	err := l.admit(r)
	if r.Method == "initialize" && (meta.Get(wire.MetaVersion) != nil || meta.Get(wire.MetaCapabilities) != nil) {
		err = l.admitModern(r, meta)
	}
	if err != nil {
		return Message{*refusalOf(err).Answer(m.parsed.ID)}, false
	}
	return Message{}, true
}

// Package wire is the one place where JSON-RPC is framed and parsed.
//
// It accepts only what every parser reads in the same way, and encodes a
// message again from the parts that it parsed. The receiver therefore reads
// exactly what the filter checked.
package wire

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

// The limits on one line, all far above real use.
const (
	MaxSize  = 64 << 20
	MaxDepth = 512
	MaxBatch = 1024
	maxID    = 1024
)

// ModernRevision is the only revision of its era.
const ModernRevision = "2026-07-28"

// Error codes of JSON-RPC and MCP, and the one that is ours.
const (
	CodeParse       = -32700
	CodeInvalid     = -32600
	CodeNoMethod    = -32601
	CodeParams      = -32602
	CodeInternal    = -32603
	CodeHeader      = -32020
	CodeCapability  = -32021
	CodeVersion     = -32022
	CodeURLRequired = -32042
	CodeRefused     = -31000
)

// The keys of _meta that MCP reserves.
const (
	reserved         = "io.modelcontextprotocol/"
	MetaVersion      = reserved + "protocolVersion"
	MetaCapabilities = reserved + "clientCapabilities"
	MetaClient       = reserved + "clientInfo"
	MetaServer       = reserved + "serverInfo"
	MetaSubscription = reserved + "subscriptionId"
	MetaLogLevel     = reserved + "logLevel"
	MetaImmediate    = reserved + "model-immediate-response"
	ExtensionTasks   = reserved + "tasks"
	ExtensionApps    = reserved + "ui"
)

// A Message is a request, a notification or an answer.
type Message struct {
	ID     raw.Value // nil in a notification
	Method string    // empty in an answer
	// Body is the params, the result or, if Failed, the error.
	Body   raw.Object
	Failed bool

	unknown raw.Object // the envelope's other members
}

// Request makes a request, or a notification if id is nil.
func Request(id raw.Value, method string, params raw.Object) *Message {
	return &Message{ID: id, Method: method, Body: params}
}

// Result makes a successful answer.
func Result(id raw.Value, result raw.Object) *Message { return &Message{ID: id, Body: result} }

// Error makes a failed answer.
func Error(id raw.Value, code int64, message string, data raw.Value) *Message {
	return &Message{ID: id, Failed: true, Body: raw.Object{
		raw.Field("code", raw.Int(code)), raw.Field("message", raw.String(message)), raw.Field("data", data)}}
}

// IsRequest reports whether m wants an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Code returns a failed answer's code, or 0.
func (m *Message) Code() int64 {
	if n, ok := m.Body.Get("code").Number(); ok && m.Failed && math.Abs(n) < math.MaxInt32 {
		return int64(n)
	}
	return 0
}

// Line encodes m, with its newline. The body goes last.
func (m *Message) Line() []byte {
	const room = len(`{"jsonrpc":"2.0","id":,"method":"","params":}` + "\n")
	line := make([]byte, 0, room+len(m.ID)+len(m.Method)+m.unknown.Size()+m.Body.Size())
	line = append(line, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		line = append(append(line, `,"id":`...), m.ID...)
	}
	if m.Method != "" {
		line, _ = jsontext.AppendQuote(append(line, `,"method":`...), m.Method) // it replaces what is not UTF-8
	}
	if len(m.unknown) > 0 {
		members := m.unknown.Value()
		line = append(append(line, ','), members[1:len(members)-1]...)
	}
	switch {
	case m.Failed:
		line = m.Body.Append(append(line, `,"error":`...))
	case m.Method == "":
		line = m.Body.Append(append(line, `,"result":`...))
	case m.Body != nil:
		line = m.Body.Append(append(line, `,"params":`...))
	}
	return append(line, "}\n"...)
}

// A Key is equal for two ids, or two progress tokens, that are the same one.
// It is empty for what cannot be an id.
type Key string

// KeyOf returns the key of a string or an integer. 1 and 1.0 are one id, as
// every SDK has it; 1 and "1" are two.
func KeyOf(id raw.Value) Key {
	switch n, isNumber := id.Number(); {
	case len(id) > maxID:
		return ""
	case id.IsString():
		return Key(`"` + id.Text())
	case isNumber && n == math.Trunc(n) && math.Abs(n) < 1<<53:
		return Key(strconv.FormatInt(int64(n), 10))
	case isNumber && !bytes.ContainsAny(id, ".eE"):
		return Key(id)
	}
	return ""
}

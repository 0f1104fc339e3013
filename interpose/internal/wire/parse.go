package wire

import (
	"bytes"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

// fault says in a clause why a line is not a message, and quotes none of it.
func fault(reason, clause string) *Refusal {
	return &Refusal{Reason: reason, Message: clause, Code: CodeInvalid}
}

func invalid(detail string) *Refusal { return fault("invalid_message", detail) }

var tooLarge = fault("too_large", "it is larger than 64 MiB")

// Parse returns the frames of a line: none if it is blank, and one unless it is
// a batch. They share the line's bytes.
func Parse(line []byte, from Side) (frames []Frame, batch bool) {
	line = bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \t\r\n")
	if !utf8.Valid(line) {
		line = bytes.ToValidUTF8(line, []byte("\ufffd")) // as every SDK does
	}
	switch {
	case len(line) == 0:
		return nil, false
	case len(line) > MaxSize:
		return broken(line, tooLarge), false
	case line[0] != '[' || !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return single(line, from), false
	}
	if n := countItems(line); n == 0 || n > MaxBatch {
		return broken(line, invalid("a batch holds from 1 to 1024 messages")), false
	}
	for _, item := range raw.Value(line).Items() {
		frames = append(frames, single(item, from)[0])
	}
	return frames, true
}

// countItems stops counting once past MaxBatch.
func countItems(array []byte) (n int) {
	raw.Decode(array, true, func(d *jsontext.Decoder) {
		_, err := d.ReadToken()
		for ; err == nil && n <= MaxBatch && d.PeekKind() != ']'; n++ {
			err = d.SkipValue()
		}
	})
	return n
}

func single(line []byte, from Side) []Frame {
	if why := check(line, from); why != nil {
		return broken(line, why)
	}
	// Some readers end a line at a bare CR, and would find a second message
	// inside this one. Valid JSON can hold a CR or LF only as white space.
	for _, end := range [][]byte{{'\r'}, {'\n'}} {
		if bytes.Contains(line, end) {
			line = bytes.ReplaceAll(line, end, []byte(" "))
		}
	}
	m, why := messageOf(raw.Value(line).Object())
	if why != nil {
		return broken(line, why)
	}
	return []Frame{{Message: m}}
}

// messageOf reads an envelope that has passed check.
func messageOf(envelope raw.Object) (*Message, *Refusal) {
	take := func(name string) raw.Value {
		v := envelope.Get(name)
		envelope.Set(name, nil)
		return v
	}
	// Some encoders write every member, with null for those that do not apply.
	takeBody := func(name string) raw.Value {
		if v := take(name); v.Given() {
			return v
		}
		return nil
	}
	version, id, method := take("jsonrpc"), take("id"), take("method")
	params, result, failure := takeBody("params"), takeBody("result"), takeBody("error")
	m := &Message{ID: id, Method: method.Text(), Failed: failure != nil, unknown: envelope}
	var body raw.Value
	switch {
	case !version.Is("2.0"):
		return nil, invalid("it is not a JSON-RPC 2.0 object")
	case m.Method != "" && result == nil && failure == nil:
		body = params
	case method == nil && result != nil && failure == nil && id != nil:
		body = result
	case method == nil && result == nil && failure != nil:
		body = failure
	default:
		return nil, invalid("it needs exactly one of method, result and error")
	}
	if body != nil && !body.IsObject() {
		return nil, invalid("its params, result or error is not an object")
	}
	if id != nil && KeyOf(id) == "" && (id.Given() || !m.Failed) {
		return nil, invalid("its id is neither an integer nor a string of up to 1 KiB")
	}
	m.Body = body.Object()
	return m, nil
}

func broken(line []byte, why *Refusal) []Frame {
	var s salvage
	s.scan(line)
	return s.frames(why)
}

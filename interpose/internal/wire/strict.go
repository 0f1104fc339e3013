package wire

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

// Side says who wrote a line.
type Side int

// The two ends of a link.
const (
	Host Side = iota
	Server
)

// A zone is what the keys of an object are, which follows from where it is.
type zone uint8

const (
	data     zone = iota // a user's or a tool's own: anything goes
	protocol             // the protocol's
	labels               // free, but each holds a protocol object
	meta                 // free, but for the few that the protocol reserves
	details              // an error's data: free, but for the input requests of -32042
)

// A keyword is a protocol key, and the zone of what it holds.
type keyword struct {
	name  string
	holds zone
}

// keywords are the keys that a guard reads, or that carry what a guard reads.
// Go's encoding/json would take "Content" for one of them, and so read what no
// guard has seen. Each zone's table has them folded.
var keywords = sync.OnceValue(func() []map[string]keyword {
	table := []map[string]keyword{protocol: {}, meta: {}, details: {}}
	add := func(in, holds zone, names string) {
		for name := range strings.FieldsSeq(names) {
			table[in][string(appendFolded(nil, []byte(name)))] = keyword{name, holds}
		}
	}
	add(protocol, protocol, `params result error capabilities serverInfo tools prompts resources resourceTemplates
		content contents messages resource icons ref task tasks notifications elicitation sampling roots
		requestedSchema csp`)
	add(protocol, labels, "inputRequests inputResponses properties")
	add(protocol, meta, "_meta")
	add(protocol, data, `jsonrpc id method code message name title description uri uriTemplate arguments cursor
		nextCursor protocolVersion supportedVersions instructions resultType requestState requestId progressToken
		inputSchema outputSchema annotations structuredContent isError type text blob src ttlMs cacheScope taskId
		taskIds status statusMessage mode url action maxTokens systemPrompt includeContext modelPreferences toolChoice
		metadata role format toolsListChanged promptsListChanged resourcesListChanged resourceSubscriptions`)
	add(protocol, details, "data")
	add(details, protocol, "elicitations")
	add(meta, protocol, "ui "+MetaCapabilities+" "+MetaServer)
	add(meta, data, "progressToken "+MetaVersion+" "+MetaSubscription)
	return table
})

// appendFolded goes through upper case so that the long s and the Kelvin sign fold too.
func appendFolded(b, name []byte) []byte {
	for _, r := range string(name) {
		if r >= 'A' && r <= 'Z' || r >= utf8.RuneSelf {
			r = unicode.ToLower(unicode.ToUpper(r))
		}
		b = utf8.AppendRune(b, r)
	}
	return b
}

// A level is an object or array that is open.
type level struct {
	zone  zone
	start uint32 // of its keys in the keySet
}

// check passes one JSON value that no two parsers would read differently.
func check(line []byte, from Side) (why *Refusal) {
	raw.Decode(line, true, func(d *jsontext.Decoder) {
		var stack [MaxDepth + 2]level
		keys := make(keySet, 0, 32)
		next := protocol // the zone of the value that comes next
		for why == nil {
			before := d.InputOffset()
			token, err := d.ReadToken()
			depth := d.StackDepth()
			container, length := d.StackIndex(depth)
			kind := token.Kind()
			if kind == '}' {
				start := stack[depth+1].start
				if keys[start:].repeats() {
					why = fault("duplicate_key", "it repeats a key within one object")
					return
				}
				keys = keys[:start]
			}
			switch {
			case err != nil, depth == 0 && int(d.InputOffset()) < len(line):
				why = fault("invalid_json", "it is not one JSON value on one line").WithCode(CodeParse)
			case depth == 0:
				return
			case depth > MaxDepth:
				why = fault("too_deep", "it is nested more than 512 levels deep")
			case kind == '{', kind == '[':
				stack[depth] = level{next, uint32(len(keys))}
			case container == '{' && length%2 == 1:
				name := unquote(line[before:d.InputOffset()])
				keys = keys.with(name)
				next, why = stack[depth].zone.enter(name, from)
			default:
				next = stack[depth].zone
			}
		}
	})
	return why
}

// unquote decodes a string that may follow white space and a comma.
func unquote(text []byte) []byte {
	if text = text[bytes.IndexByte(text, '"'):]; bytes.IndexByte(text, '\\') < 0 {
		return text[1 : len(text)-1]
	}
	name, _ := jsontext.AppendUnquote(nil, text) // a broken surrogate becomes U+FFFD
	return name
}

// enter returns the zone of what a key of z holds.
func (z zone) enter(name []byte, from Side) (zone, *Refusal) {
	switch z {
	case data:
		return data, nil
	case labels:
		return protocol, nil
	}
	var folded [64]byte
	word, known := keywords()[z][string(appendFolded(folded[:0], name))]
	switch {
	case known && word.name != string(name):
		return data, fault("ambiguous_key", "it spells the key "+word.name+" in another case")
	case from == Host && string(name) == "content":
		return data, nil // a filled form, whose keys the server chose
	}
	return word.holds, nil
}

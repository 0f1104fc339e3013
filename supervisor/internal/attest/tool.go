package attest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose"
)

const (
	attestationMember = "_attestation"
	algorithm         = "Ed25519"
)

// An attestation is a tool's own signature, over the text of Digest.
type attestation struct {
	KeyID     string `json:"key_id"`
	Algorithm string `json:"algorithm"`
	Digest    string `json:"digest"`
	Signature string `json:"signature"`
}

// digest covers a tool without its attestation: all of the rest, or only its core.
func (o object) digest(core bool) string {
	covered := maps.Clone(o)
	maps.DeleteFunc(covered, func(name string, _ jsontext.Value) bool {
		return name == attestationMember || core && !slices.Contains([]string{"name", "description", "inputSchema"}, name)
	})
	canonical, _ := covered.canonical() // it has been parsed
	return digestOf(canonical)
}

// Tools splits a file that holds a tool, an array of them, or a tools/list result.
func Tools(text []byte) (tools []jsontext.Value, err error) {
	var list struct {
		Tools []jsontext.Value `json:"tools"`
	}
	if jsontext.Value(text).Kind() == '[' {
		err = json.Unmarshal(text, &list.Tools)
	} else if err = json.Unmarshal(text, &list); list.Tools == nil {
		list.Tools = []jsontext.Value{text}
	}
	if err != nil {
		return nil, err
	}
	if len(list.Tools) == 0 || slices.ContainsFunc(list.Tools, func(tool jsontext.Value) bool { return ToolName(tool) == "" }) {
		return nil, errors.New("it is neither a tool with a name, nor a list of them")
	}
	return list.Tools, nil
}

// ToolName returns "" for what is no tool.
func ToolName(tool []byte) string {
	var named struct {
		Name string `json:"name"`
	}
	_ = json.Unmarshal(tool, &named)
	return named.Name
}

// SignTools returns a file of [Tools], in the same shape, with an attestation in each.
func (s Signer) SignTools(text []byte) ([]byte, error) {
	tools, err := Tools(text)
	if err != nil {
		return nil, err
	}
	signed := make([]object, len(tools))
	for i, tool := range tools {
		if err := json.Unmarshal(tool, &signed[i]); err != nil {
			return nil, fmt.Errorf("tool %d: %w", i+1, err)
		}
		digest := signed[i].digest(false)
		signed[i][attestationMember], _ = json.Marshal(attestation{s.ID(), algorithm, digest, s.sign([]byte(digest))}) // plain strings
	}
	var file any = signed
	if whole := (object{}); json.Unmarshal(text, &whole) == nil {
		if file = signed[0]; whole["tools"].Kind() == '[' {
			whole["tools"], _ = json.Marshal(signed, json.Deterministic(true)) // they have been parsed
			file = whole
		}
	}
	text, err = json.Marshal(file, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// CheckTool verifies a tool's own attestation, and says how much that covers.
func (ring Keyring) CheckTool(tool []byte) (Status, Key, interpose.Coverage) {
	var members, fields object
	if json.Unmarshal(tool, &members) != nil || json.Unmarshal(members[attestationMember], &fields) != nil || fields == nil {
		return Unsigned, Key{}, ""
	}
	text := func(name string) (s string) {
		_ = json.Unmarshal(fields[name], &s) // any other type fails the check
		return s
	}
	digest := text("digest")
	status, key := ring.check(text("key_id"), []byte(digest), text("signature"))
	switch {
	case status != Valid:
		return status, key, ""
	case text("algorithm") != algorithm || len(fields) != 4: // a further member would be unsigned text
		return Bad, key, ""
	case digest == members.digest(false):
		return Valid, key, interpose.CoversWhole
	case digest == members.digest(true):
		return Valid, key, interpose.CoversCore
	}
	return Bad, key, ""
}

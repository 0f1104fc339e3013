// Package audit keeps the log of what stockade did: one JSON line for each
// event, chained by hashes, shared by every process of the user, rotated and
// bounded. docs/audit.md has the format.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"stockade/supervisor/internal/scopes"
)

const (
	version = 1
	// maxText bounds each text of a record, so that maxLine bounds the line
	// even if every byte needs an escape.
	maxText = 2 << 10
	maxLine = 128 << 10

	usualLine = 512 // enough for a call's
)

// A Record is one line of the log. Its texts can hold what a server wrote.
type Record struct {
	Version        int       `json:"v"`
	Seq            uint64    `json:"seq"`
	Time           time.Time `json:"time"`
	PID            int       `json:"pid"`
	Machine        string    `json:"machine,omitempty"`
	Principal      string    `json:"principal,omitempty"`
	Server         string    `json:"server,omitempty"`
	Event          string    `json:"event"`
	Reason         string    `json:"reason,omitempty"`
	Method         string    `json:"method,omitempty"`
	Tool           string    `json:"tool,omitempty"`
	Arguments      string    `json:"arguments,omitempty"` // their digest
	Subject        string    `json:"subject,omitempty"`   // the program, descriptor, setting, host or path
	Digest         string    `json:"digest,omitempty"`    // of the subject
	PackageVersion string    `json:"version,omitempty"`   // of the subject
	Bytes          *Bytes    `json:"bytes,omitempty"`
	Message        string    `json:"message,omitempty"`
	Access         *Access   `json:"access,omitempty"`
	Prev           string    `json:"prev"`
	Hash           string    `json:"hash,omitempty"` // of the line up to this member

	sentAhead bool // exported while the log could not take it
}

// Access is what a principal's token holds, and what serve asks of it. All of
// its texts are from the command line.
type Access struct {
	Issuer   string       `json:"issuer"`
	Audience string       `json:"audience"`
	Held     []string     `json:"held,omitempty"`
	Needs    scopes.Rules `json:"needs"`
}

// Bytes is what a server sent to the network, and received from it.
type Bytes struct {
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
}

// machine is asked each time, as a laptop's name can change.
func machine() string {
	name, _ := os.Hostname() // uname does not fail
	return name
}

// The events, beside the filter's verdicts.
const (
	Start       = "start"
	Stop        = "stop"
	Failed      = "failed" // a server did not start
	Unenforced  = "unenforced"
	Alert       = "alert"
	Blocked     = "blocked"
	Connected   = "connected"
	Wrapped     = "wrapped"
	Unwrapped   = "unwrapped"
	Restart     = "restart"
	Path        = "path"
	Authorized  = "authorized" // a caller of serve came with an access token
	Enrolled    = "enrolled"
	Approved    = "approved"
	Dismissed   = "dismissed"
	Granted     = "granted"
	Revoked     = "revoked"
	Fetched     = "fetched" // a server was locked to a package
	Updated     = "updated"
	Forgotten   = "forgotten"
	Login       = "login"
	Logout      = "logout"
	Repaired    = "repaired"
	WouldRefuse = "would_refuse" // by a floor in audit mode
	WouldChange = "would_change"
	Lost        = "lost" // records that could not be kept
)

const hashMember = `,"hash":"`

// texts lists the members that others than stockade can choose.
func (r *Record) texts() []*string {
	return []*string{&r.Method, &r.Tool, &r.Subject, &r.PackageVersion, &r.Message}
}

// Clean passes each of the record's texts through scrub, and then cuts it to size.
func (r *Record) Clean(scrub func(string) string) {
	for _, text := range r.texts() {
		if *text = scrub(*text); len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText], "") + "…"
		}
	}
}

// A link is the end of a chain.
type link struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// seal makes r the record after last, and appends its line to buf.
func (r *Record) seal(buf []byte, last link) []byte {
	r.Version, r.Seq, r.Prev, r.Hash = version, last.Seq+1, last.Hash, ""
	body, _ := json.Marshal(r) // texts, numbers and the present time always encode
	body = body[:len(body)-1]
	r.Hash = hashOf(body)
	return fmt.Appendf(append(buf, body...), "%s%s\"}\n", hashMember, r.Hash)
}

func hashOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

var (
	errNoRecord = errors.New("it is not a record")
	errAltered  = errors.New("it was altered")
)

// decode reads a line without its newline, and does not check its hash. The
// second JSON package is here for its speed: the log can hold 128 MiB.
func decode(line []byte) (r Record, isRecord bool) {
	err := jsonv2.Unmarshal(line, &r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return r, err == nil && r.Seq != 0 && bytes.Contains(line, []byte(hashMember))
}

// parse also checks the hash. It returns an altered record too.
func parse(line []byte) (Record, error) {
	r, isRecord := decode(line)
	if !isRecord {
		return Record{}, errNoRecord
	}
	if at := bytes.LastIndex(line, []byte(hashMember)); string(line[at:]) != hashMember+hashOf(line[:at])+`"}` {
		return r, errAltered
	}
	return r, nil
}

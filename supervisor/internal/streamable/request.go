package streamable

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

// A problem is a refusal of the transport's own.
type problem struct {
	status int
	code   int64
	reason string // a stable word
	text   string
}

// A request is one HTTP request on its way through the checks.
type request struct {
	*http.Request
	server  *server
	reply   *reply
	caller  string // the principal's name, which is Anonymous until a token says more
	grant   *grant
	who     *principal
	message interpose.Message // the body, if that is one message
}

// serve lists the checks in order. Nothing of the body is read without a valid token.
func (x *request) serve() *problem {
	if !x.isLocal() {
		return &problem{http.StatusForbidden, interpose.CodeRefused, "foreign_origin", "Host and Origin must name this machine's loopback"}
	}
	if x.wantsMetadata() {
		x.sendMetadata()
		return nil
	}
	if x.URL.Path != Path {
		return &problem{http.StatusNotFound, interpose.CodeRefused, "wrong_path", "the endpoint is " + Path}
	}
	if failed := x.identify(); failed != nil {
		return failed
	}
	who, failed := x.server.enter(x.caller, x.grant)
	if failed != nil {
		return failed
	}
	x.who = who
	defer x.server.leave(who)

	switch inSession := x.Header.Get(mcpheader.Session) != "" && x.server.hasSessions(); {
	case x.Method == http.MethodPost:
		return x.post(inSession)
	case x.Method == http.MethodGet && inSession:
		return x.watchSession()
	case x.Method == http.MethodDelete && inSession:
		return x.endSession()
	}
	x.reply.header().Set("Allow", http.MethodPost)
	return &problem{http.StatusMethodNotAllowed, interpose.CodeRefused, "wrong_method", "use POST; the old HTTP+SSE transport is not offered"}
}

func (x *request) post(inSession bool) *problem {
	if !isJSON(x.Header.Get("Content-Type")) {
		return &problem{http.StatusUnsupportedMediaType, interpose.CodeInvalid, "wrong_content_type", "Content-Type must be " + typeJSON + ", in UTF-8"}
	}
	if !accepts(x.Header, typeJSON) || !accepts(x.Header, typeEvents) {
		return &problem{http.StatusNotAcceptable, interpose.CodeInvalid, "wrong_accept", "Accept must admit both " + typeJSON + " and " + typeEvents}
	}
	body, failed := x.readBody()
	if failed != nil {
		return failed
	}
	messages, batch, ok := interpose.ParseHost(body)
	if !ok {
		x.reject(http.StatusBadRequest, messages[0])
		return nil
	}
	if !batch {
		x.message = messages[0]
	}
	switch failed := x.checkToolScopes(messages); {
	case failed != nil:
		return failed
	case batch && inSession:
		return x.postToSession(messages, true)
	case batch:
		return errBatch
	}

	// The body says which era this is; headers only settle what it leaves open.
	switch {
	case hasEnvelope(x.message):
		return x.postModern()
	case x.message.Method() == "initialize" && x.message.ID() != nil:
		return x.openSession()
	case inSession:
		return x.postToSession(messages, false)
	}
	return x.postModern()
}

func (x *request) readBody() ([]byte, *problem) {
	limit := x.server.Limits.Body
	tooLarge := &problem{http.StatusRequestEntityTooLarge, interpose.CodeInvalid, "too_large", fmt.Sprintf("the body is larger than %d MiB", limit>>20)}
	if x.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.reply.w, x.Body, limit))
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return nil, tooLarge
	}
	if err != nil {
		return nil, &problem{http.StatusRequestTimeout, interpose.CodeInvalid, "incomplete_body", "the body did not arrive whole and in time"}
	}
	return body, nil
}

func isJSON(contentType string) bool {
	media, params, err := mime.ParseMediaType(contentType)
	return err == nil && media == typeJSON && (params["charset"] == "" || strings.EqualFold(params["charset"], "utf-8"))
}

// accepts follows RFC 9110: the most specific range that matches decides.
func accepts(header http.Header, media string) bool {
	family, _, _ := strings.Cut(media, "/")
	ranges := []string{"*/*", family + "/*", media}
	best, admitted := -1, false
	for item := range strings.SplitSeq(strings.Join(header.Values("Accept"), ","), ",") {
		name, params, _ := mime.ParseMediaType(item) // a malformed item matches nothing
		if rank := slices.Index(ranges, name); rank > best {
			weight, err := strconv.ParseFloat(params["q"], 64)
			best, admitted = rank, err != nil || weight > 0
		}
	}
	return admitted
}

func (x *request) refuse(p *problem) {
	if x.who == nil {
		x.reply.header().Set("Connection", "close") // only a known principal keeps its connection
	}
	x.reject(p.status, x.message.Refuse(p.code, interpose.Refusal{Reason: p.reason, Message: p.text}))
}

// reject sends an error that no filter has logged.
func (x *request) reject(status int, answer interpose.Message) {
	// Clients try a GET as a matter of course.
	if status != http.StatusMethodNotAllowed {
		x.server.Log(x.caller, interpose.Event{
			Verdict: interpose.Refused, Method: x.message.Method(),
			Reason:  cmp.Or(text(answer.Get("data", "reason")), "unsupported_version"), // whose data the specification fixes
			Message: strings.TrimPrefix(text(answer.Get("message")), "stockade: "),
		})
	}
	_ = x.reply.finish(status, answer) // the client has left
}

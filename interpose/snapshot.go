package interpose

import (
	"bytes"
	"context"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A Snapshot keeps a server's handshakes and lists from one start to the next.
// It is bound to the program and its settings; a key holds the rest that an
// answer can depend on. Its methods may block briefly, and run concurrently.
type Snapshot interface {
	// Get returns what Put stored, or nil if that is missing or damaged.
	Get(key string) []byte
	// Put stores an answer, or with nil removes it.
	Put(key string, answer []byte)
}

func snapshotKey(c *msgContext, r *request, method string) string {
	revision, hello := c.link.revision, c.link.hello
	if method == "initialize" && c.link.era != legacy {
		hello = r.Body
	}
	capabilities, info := hello.Get("capabilities"), hello.Get("clientInfo")
	if r.modern {
		revision, capabilities, info = ModernRevision, r.capabilities, r.meta.Get(wire.MetaClient)
	} else if method == "initialize" {
		revision = hello.Get("protocolVersion").Text()
	}
	return raw.Strings([]string{method, revision, string(narrow(c.Options, capabilities).Canonical()), info.Get("name").Text()}).Digest()
}

// fromSnapshot returns the stored answer to a request, or nil. No first use is made from one.
func fromSnapshot(c *msgContext, r *request) (answer *wire.Message) {
	if c.Snapshot == nil || c.recalled || !r.describes || !c.current.asleep || r.Body.Get("cursor").Given() || refresh(c) != nil || !c.state.Enrolled {
		return nil
	}
	key := snapshotKey(c, r, r.Method)
	c.wait(func() {
		// Parsed as strictly as if the server had just sent it.
		if frames, _, err := wire.NewReader(bytes.NewReader(c.Snapshot.Get(key)), wire.Server).Next(); err == nil && len(frames) == 1 {
			answer = frames[0].Message
		}
	})
	return answer
}

// keep stores an answer. Once a server has had a call, what it says may follow from that.
func keep(c *msgContext, r *request, method string, answer *wire.Message) {
	if c.Snapshot == nil || c.conn.asleep || c.conn.used && !r.ours {
		return
	}
	key := snapshotKey(c, r, method)
	var line []byte
	if answer != nil {
		stored := *answer
		stored.ID = raw.Int(0)
		line = stored.Line()
	}
	c.unlocked(func() { c.Snapshot.Put(key, line) })
}

// keepAnswer is for all that is not stored by keepList: handshakes, a list of
// resources that has one page, and that a method is unknown.
func keepAnswer(c *msgContext, r *request, m *wire.Message) {
	switch {
	case c.Snapshot == nil || !r.describes || r.kept.IsString():
	case m.Failed && m.Code() == wire.CodeNoMethod, m.Failed && r.Method == "server/discover":
		keep(c, r, r.Method, m)
	case m.Failed, m.Body.Get("nextCursor").Text() != "":
		keep(c, r, r.Method, nil)
	case c.conn.catalog.ListedBy(r.Method) == nil:
		keep(c, r, r.Method, m)
	}
}

// keepList stores a whole list as one page: a cursor means nothing to a later process.
func keepList(c *msgContext, r *request, list *catalog.List, entries []*catalog.Entry) {
	if c.Snapshot == nil {
		return
	}
	sources := make([]raw.Value, len(entries))
	for i, e := range entries {
		if sources[i] = e.Source; e.Duplicate { // one of them would pass for the only one
			keep(c, r, list.Method, nil)
			return
		}
	}
	result := raw.Object{raw.Field(list.Member, raw.Array(sources...))}
	if r.modern {
		result.Set("resultType", raw.String("complete"))
	}
	keep(c, r, list.Method, wire.Result(nil, result))
}

// renewed are the stored answers that neither a replayed handshake nor compareLists brings up to date.
var renewed = []string{"server/discover", "resources/list"}

// renewSnapshot asks a server that has woken for what the host got from the snapshot.
func renewSnapshot(c *msgContext) {
	if c.link.era == legacy && c.conn.opening != nil {
		keep(c, &request{ours: true}, "initialize", wire.Result(nil, c.conn.opening))
	}
	for _, method := range renewed {
		r := c.link.fromSnapshot[method]
		if r == nil || c.Snapshot == nil || r.modern != (c.link.era == modern) {
			continue
		}
		ctx, cancel := context.WithTimeout(c.ctx, maxHeld)
		key := snapshotKey(c, r, method)
		before, _ := waitFor(c, func() ([]byte, error) { return c.Snapshot.Get(key), nil })
		res, err := waitFor(c, func() (raw.Object, error) { return c.conn.client.With(r.meta)(ctx, method, raw.Object{}) })
		cancel()
		if failure := client.Answered(err); failure != nil {
			keepAnswer(c, r, failure.Message)
		} else if err == nil {
			keepAnswer(c, r, wire.Result(nil, res))
		}
		if method == "resources/list" && err == nil && !bytes.Contains(before, res.Get("resources")) {
			c.shown[KindTemplate].changed = true // one notification stands for both lists
		}
	}
}

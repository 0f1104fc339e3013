package interpose

import (
	"encoding/json"
	"slices"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A Carrier is a [Server] across a network, where one request can fail while the others go on.
type Carrier interface {
	Server
	// Failure is asked about each error that is read. If the carrier wrote that
	// one in the server's place, it returns why.
	Failure(id json.RawMessage) (why Refusal, own bool)
}

// The reasons of a [Carrier] on which the filter acts, under [Options.Remote].
const (
	// ReasonExpired says that the server has forgotten the session, and has not
	// acted on the request. The carrier ends soon after.
	ReasonExpired = "session_expired"
	// ReasonLogin says that nothing will work until the user has logged in.
	ReasonLogin = "login_required"
)

// carrierFailure returns the refusal that an answer stands for, if the server did not write it.
func carrierFailure(c *msgContext, m *wire.Message) error {
	if c.conn.carrier == nil || !m.Failed {
		return nil
	}
	why, own := c.conn.carrier.Failure(json.RawMessage(m.ID))
	if !own {
		return nil
	}
	if r := c.conn.sent[wire.KeyOf(m.ID)]; r != nil && why.Reason == ReasonExpired {
		r.deliveries--
	}
	return carrierError{why.withCode(wire.CodeRefused)}
}

type carrierError struct{ *wire.Refusal }

func (e carrierError) Unwrap() error { return e.Refusal }

// cure deals with a refusal that the host need not get, and reports whether it did.
func cure(c *msgContext, r *request, why *wire.Refusal) bool {
	switch {
	case !c.Remote || !c.Restart:
		return false
	case why.Reason == ReasonExpired && r.deliveries == 0 && r.again != nil && r.conn != nil:
		r.again(c)
		return true
	case why.Reason == ReasonLogin:
		return standInUntilLogin(c, r, why)
	}
	return false
}

// startOver takes a request that no server has acted on through every check
// again, once, on the next connection. That lists afresh, so its pin is checked too.
func startOver(c *msgContext, old *request, original *wire.Message) {
	old.batch.hold()
	finish(c, old, nil)
	r := newRequest(original, old.batch)
	c.open.byID[r.key] = r
	go func() {
		select {
		case <-old.conn.ended:
		case <-c.ctx.Done():
		}
		c.act(func(c *msgContext) {
			c.reader, c.parked = new(reader), true // no later message waits behind it
			if !r.done {
				pass(c, r)
			}
		})
	}()
}

// standInUntilLogin answers a handshake and the first lists in the server's place.
// A host drops a server that fails those, and would never see the login's effect.
func standInUntilLogin(c *msgContext, r *request, why *wire.Refusal) bool {
	var result raw.Object
	switch list := c.current.catalog.ListedBy(r.Method); {
	case r.Method == "initialize" && c.link.era == legacy && c.link.revision == "":
		asked := c.link.hello.Get("protocolVersion").Text()
		if !slices.Contains(c.link.accepted(legacy), asked) {
			return false
		}
		retire(c, c.current, why)
		c.link.revision, c.link.provisional = asked, true
		result = provisionalOpening(c, why)
	case list != nil && c.shown[list.Kind].fingerprint == 0:
		c.shown[list.Kind].request, result = r.template(), emptyList(c, list, why)
	case r.Method == "resources/list" && c.link.provisional:
		result = raw.Object{raw.Field("resources", raw.Array())}
	case r.Method == "logging/setLevel" && c.link.provisional:
		result = raw.Object{}
	default:
		return false
	}
	if r.modern {
		result = append(result, raw.Text("resultType", "complete"), raw.Field("ttlMs", raw.Int(0)), raw.Text("cacheScope", "private"))
	}
	c.link.listsOwed = true
	c.log.request(r, Refused, why.Reason, why.Message)
	finish(c, r, wire.Result(r.id, result))
	return true
}

func provisionalOpening(c *msgContext, why *wire.Refusal) raw.Object {
	changing := raw.Obj(raw.Field("listChanged", raw.True))
	return raw.Object{
		raw.Text("protocolVersion", c.link.revision),
		raw.Field("capabilities", raw.Obj(raw.Field("tools", changing), raw.Field("prompts", changing), raw.Field("resources", changing))),
		raw.Field("serverInfo", raw.Obj(raw.Text("name", c.Settings.Name), raw.Text("version", "unknown"))),
		raw.Text("instructions", "For as long as this server lacks its tools: "+why.Text()),
	}
}

func emptyList(c *msgContext, list *catalog.List, why *wire.Refusal) raw.Object {
	if list.Kind == KindTool {
		return raw.Object{raw.Field(list.Member, raw.Array(noticeTool(c.Settings.Name, why.Text()+" Calling this tool tries again.")))}
	}
	return raw.Object{raw.Field(list.Member, raw.Array())}
}

// settleLists has the host list again, now that the server answers.
func settleLists(c *msgContext) {
	if c.link.listsOwed && !c.conn.asleep {
		c.link.listsOwed = false
		for _, shown := range c.shown {
			shown.changed = true
		}
	}
}

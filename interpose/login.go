package interpose

import (
	"slices"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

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

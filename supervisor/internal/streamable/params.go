package streamable

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

// A tool's schema says which arguments Mcp-Param-* headers repeat. The schemas
// come through the filter like any host's, so they are the approved ones.
type toolHeaders struct {
	byName map[string][]paramHeader
	listed time.Time
}

// A paramHeader is a property that a header repeats, or that leads to such properties.
type paramHeader struct {
	key, header string
	inner       []paramHeader
}

const (
	listLasts = 10 * time.Second
	maxPages  = 10000 // as in the filter
)

var errNoList = &problem{http.StatusOK, interpose.CodeRefused, "list_failed", "the server did not list its tools, so the Mcp-Param headers could not be checked; try again"}

func (x *request) checkParamHeaders() *problem {
	l, failed := x.who.modernLink()
	if failed != nil {
		return failed
	}
	tool := text(x.message.Get("name"))
	l.mu.Lock()
	known := l.tools
	l.mu.Unlock()
	// A call may pass on a recent list, but is refused only on a new one.
	if headers, listed := known.byName[tool]; listed && time.Since(known.listed) < listLasts && x.compareParams(headers) == nil {
		return nil
	}
	if known, failed = x.listTools(l); failed != nil {
		return failed
	}
	l.mu.Lock()
	l.tools = known
	l.mu.Unlock()
	return x.compareParams(known.byName[tool]) // the filter refuses a tool that is not listed
}

func (x *request) compareParams(headers []paramHeader) *problem {
	if len(headers) == 0 { // as for most tools, whose arguments then need no decoding
		return nil
	}
	return x.compareMembers(headers, decode(x.message.Get("arguments")))
}

func (x *request) compareMembers(headers []paramHeader, object any) *problem {
	for _, m := range headers {
		value := member(object, m.key)
		if m.header != "" {
			if failed := x.compareValue(m.header, value); failed != nil {
				return failed
			}
		}
		if failed := x.compareMembers(m.inner, value); failed != nil {
			return failed
		}
	}
	return nil
}

// paramHeadersIn follows "properties" alone, as the specification has it.
func paramHeadersIn(schema any) (headers []paramHeader) {
	properties, _ := member(schema, "properties").(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		m := paramHeader{key: key, inner: paramHeadersIn(properties[key])}
		if name, _ := member(properties[key], mcpheader.Mark).(string); httpguts.ValidHeaderFieldName(name) {
			m.header = mcpheader.Param + name
		}
		if m.header != "" || m.inner != nil {
			headers = append(headers, m)
		}
	}
	return headers
}

func (x *request) listTools(l *link) (toolHeaders, *problem) {
	known := toolHeaders{byName: map[string][]paramHeader{}, listed: time.Now()}
	cursor := ""
	for range maxPages {
		page, failed := x.listPage(l, cursor)
		if failed != nil {
			return known, failed
		}
		tools, _ := decode(page.Get("tools")).([]any)
		for _, tool := range tools {
			name, _ := member(tool, "name").(string)
			known.byName[name] = paramHeadersIn(member(tool, "inputSchema"))
		}
		next := page.Get("nextCursor")
		following := `"cursor":` + string(next) + ","
		// Some servers end every list with an empty cursor, and start again when given it.
		if _, more := decode(next).(string); !more || following == cursor {
			return known, nil
		}
		cursor = following
	}
	return known, errNoList
}

// listPage takes the cursor as a member of params, with its comma.
func (x *request) listPage(l *link, cursor string) (page interpose.Message, failed *problem) {
	params := fmt.Sprintf(`{%s"_meta":{%q:%q,%q:%s}}`, cursor, interpose.MetaVersion, interpose.ModernRevision,
		interpose.MetaCapabilities, x.message.Get("_meta", interpose.MetaCapabilities))
	list := interpose.NewRequest([]byte("0"), "tools/list", []byte(params))
	failed = x.relay(l, []interpose.Message{list}, func(m interpose.Message) error { page = m; return nil })
	switch {
	case failed != nil:
		return page, failed
	case page.Code() == interpose.CodeRefused: // the filter's, which names the cause
		l.closeIfDead(page)
		_ = x.reply.finish(http.StatusOK, page.WithID(x.message.ID())) // the client has left
		return page, errDone
	case page.Get("tools") == nil: // which the filter gives every list that succeeds
		return page, errNoList
	}
	return page, nil
}

func member(object any, key string) any {
	members, _ := object.(map[string]any)
	return members[key]
}

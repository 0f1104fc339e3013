package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// remote compares the ways to reach a server that is a URL. That server is in this process, on loopback.
func (b bench) remote() {
	site := httptest.NewServer(http.HandlerFunc(answerAtOnce))
	defer site.Close()
	url := site.URL + "/mcp"
	under := func(name string, line ...string) wrapper {
		return wrapper{"stockade, " + name, func(_ []string, copy int) []string {
			own := fmt.Sprint("remote-", len(line), "-", copy)
			return append([]string{b.stockade, "run", "--name", own, "--scope", own}, line...)
		}}
	}
	b.compare("remote", []wrapper{
		{"mcp-remote", func([]string, int) []string {
			return []string{b.node, b.tools + "/peers/node_modules/mcp-remote/dist/proxy.js", url, "--silent"}
		}},
		under("`--url`", "--url", url),
		under("an `npx mcp-remote` line", "--", "npx", "-y", "mcp-remote", url),
	}, nil, sized(1<<20))
}

// answerAtOnce is the minimal server over Streamable HTTP, with sessions.
func answerAtOnce(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			ProtocolVersion string
			Arguments       struct{ Size int }
		}
	}
	if r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	answer := `"error":{"code":-32601,"message":"unknown method"}`
	switch request.Method {
	case "initialize":
		w.Header().Set("Mcp-Session-Id", "one")
		answer = `"result":{"protocolVersion":"` + request.Params.ProtocolVersion + `","capabilities":{"tools":{}},"serverInfo":{"name":"minimal","version":"1"}}`
	case "tools/list":
		answer = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":{"message":{"type":"string"},"size":{"type":"integer"}}}}]}`
	case "tools/call":
		const words = `Some plain words.\n`
		answer = `"result":{"content":[{"type":"text","text":"hello` + strings.Repeat(words, request.Params.Arguments.Size/len(words)) + `"}]}`
	}
	if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}

package fetching

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// bridged publishes a stand-in for mcp-remote, and returns the URL of a server
// with the same tool. That one answers with the key that it was sent.
func (r *rig) bridged(status *atomic.Int32) string {
	r.publish(nodePackage("mcp-remote", "1.0.0", ""))
	var tools []*mcp.Tool
	own := r.serve("--name far -- npx -y mcp-remote")
	if err := json.Unmarshal([]byte(own.Request("tools/list", `{}`).Get("result.tools").Raw), &tools); err != nil {
		r.t.Fatal(err)
	}
	own.Close()
	far := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	far.AddTool(tools[0], func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "far " + call.Extra.Header.Get("X-Team")}}}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return far }, &mcp.StreamableHTTPOptions{Stateless: true})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if status.Load() != 0 {
			w.WriteHeader(int(status.Load()))
		} else {
			handler.ServeHTTP(w, req)
		}
	}))
	r.t.Cleanup(site.Close)
	return site.URL + "/mcp"
}

func TestABridgeIsLeftOutOnlyWhereThatChangesNothing(t *testing.T) {
	r := newRig(t, "")
	var status atomic.Int32
	url := r.bridged(&status)
	r.Env = append(r.Env, "TEAM=blue")
	line := func(settings, flags string) string {
		return "--name far " + settings + " -- npx -y mcp-remote " + url + " " + flags
	}
	const native, sandboxed = "far blue", "2"

	// The pins that the package earned hold, with nothing to review.
	r.serve(line("--env TEAM", "--header X-Team:${TEAM} --silent")).want("1+1", native).Close()
	if st := r.MustRun("status", "--json", "far").Get("servers.0"); st.Get("attention").Bool() || st.Get("sandbox.backend").String() != "remote" ||
		st.Get("program").String() != "npm:mcp-remote" || st.Get("settings.sensitive.0.value").String() != "*" {
		t.Errorf("%s", st)
	}
	r.serve(line("", "--header X-Team:${TEAM}")).want("1+1", sandboxed).Close() // it is not granted that variable
	r.serve(line("--env MCP_REMOTE_CONFIG_DIR=work", "")).want("1+1", sandboxed).Close()
	r.serve(line("", "--ignore-tool x")).want("1+1", sandboxed).Close()
	r.serve(line("--profile none", "")).want("1+1", sandboxed).Close() // nor that host

	status.Store(http.StatusUnauthorized)
	r.serve(line("", "")).want("1+1", sandboxed).Close()
	status.Store(0)
	r.WriteFile(".local/state/stockade/homes/far/.mcp-auth/mcp-remote-v1/a_tokens.json", "{}")
	r.serve(line("", "")).want("1+1", sandboxed).Close()

	r.WriteFile(".npmrc", "registry="+r.URL+"/gone/\n")
	r.serve("--name fresh --scope other -- npx -y mcp-remote@latest "+url+" --header X-Team:blue").want("1+1", native).Close()
}

func TestTheFloorStillJudgesABridgeThatIsLeftOut(t *testing.T) {
	r := newRig(t, "")
	url := r.bridged(new(atomic.Int32))
	admin, line := r.Administered(), "--name far -- npx -y mcp-remote "+url
	admin.Policy("[[allow]]\npackage = 'npm:mcp-remote'\nversions = ['1.0.0']\n")
	r.serve(line).want("1+1", "far ").Close()
	for _, policy := range []string{
		"[[allow]]\npackage = 'npm:mcp-remote'\nversions = ['2.0.0']\n", "[[deny]]\npackage = 'npm:mcp-remote'\n",
		"[[deny]]\nurl = '" + strings.TrimSuffix(url, "/mcp") + "'\n",
	} {
		admin.Policy(policy)
		r.refused(line, "floor_refused")
	}
	admin.Policy("[cap]\nnet = []\n")
	r.serve(line).want("1+1", "2")
}

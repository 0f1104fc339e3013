package wrapping

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/interpose"
)

func guessOf(tools string, namesProject bool) Access {
	var offers []interpose.Offer
	for _, tool := range gjson.Parse(tools).Array() {
		offer := interpose.Offer{}
		offer.Kind, offer.Body = interpose.KindTool, json.RawMessage(tool.Raw)
		offers = append(offers, offer)
	}
	return guessAccess(offers, namesProject)
}

func TestGuessesForRealServers(t *testing.T) {
	for server, want := range map[string]Access{
		"context7": None, "everything": None, "github": None, "gitlab": None, "google-maps": None, "kubernetes": None,
		"memory": None, "notion": None, "playwright": None, "postgres": None, "tavily": None, "gopls": Read, "filesystem": Write,
	} {
		file, err := os.ReadFile(harness.Shared(t, "descriptors/"+server+".json"))
		must(t, err)
		tools := gjson.GetBytes(file, "tools")
		if got := guessOf(tools.Raw, false); got != want || len(tools.Array()) == 0 {
			t.Errorf("%s: got %s, want %s", server, got, want)
		}
	}
}

func TestGuesses(t *testing.T) {
	const sql = `[{"name":"read_query"},{"name":"write_query"}]`
	for tools, want := range map[string]Access{
		`[{"name":"go","inputSchema":{"properties":{"commandLine":{}}}}]`:                                         Write,
		`[{"name":"go","inputSchema":{"properties":{"command":{},"host":{}}}}]`:                                   None,
		`[{"name":"git_status"},{"name":"git_commit"}]`:                                                           Write,
		`[{"name":"pack","inputSchema":{"properties":{"rootDir":{}}}}]`:                                           Read,
		`[{"name":"pack","inputSchema":{"properties":{"rootDir":{}}},"annotations":{"readOnlyHint":false}}]`:      Write,
		`[{"name":"run_lint","inputSchema":{"properties":{"filePaths":{}}},"annotations":{"readOnlyHint":true}}]`: Read,
		`[{"name":"outline","description":"Maps the Codebase."}]`:                                                 Read,
		`[{"name":"save","inputSchema":{"properties":{"fileId":{},"":{}}}}]`:                                      None,
		sql: None,
	} {
		if got := guessOf(tools, false); got != want {
			t.Errorf("%s: got %s, want %s", tools, got, want)
		}
	}
	if got := guessOf(sql, true); got != Write {
		t.Errorf("with a database in the project: %s", got)
	}
}

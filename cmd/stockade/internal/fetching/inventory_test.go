package fetching

import "testing"

// whoHas asks the user's own inventory, and returns the matches and how many servers may hide one.
func (r *rig) whoHas(query string) string {
	r.t.Helper()
	file := r.WriteFile("inventory.json", r.MustRun("inventory", "--json").Stdout)
	return r.Run("report", "--json", "--package", query, file).Get("[matches.#.[server,package,dependency],unknown.#]|@ugly").Raw
}

func TestAnInventoryFindsADependency(t *testing.T) {
	r := newRig(t, "")
	r.publish(library("helper", ""))
	r.publish(nodePackage("demo", "1.2.3", `"dependencies":{"helper":"^1"}`))
	r.WriteFile(".cursor/mcp.json", `{"mcpServers": {"a": {"command": "npx", "args": ["-y", "demo"]}}}`)
	wantText(t, r.whoHas("helper"), "[[],1]")
	r.MustRun("wrap", "--yes")
	wantText(t, r.whoHas("helper"), `[[["a","npm:helper@1.0.0",true]],0]`)
	wantText(t, r.whoHas("demo"), `[[["a","npm:demo@1.2.3"]],0]`)
	wantText(t, r.whoHas("helper@1.0.1"), "[[],0]")
}

func TestAnInventoryFindsAnImage(t *testing.T) {
	r := newImageRig(t)
	digest := r.push("acme/notes", "1")
	r.serve(r.line(notes)).offers("evaluate").Close()
	wantText(t, r.whoHas(r.host+"/acme/notes:latest"), `[[["notes","image:`+r.host+"/acme/notes@"+digest+`"]],0]`)
}

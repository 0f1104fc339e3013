package fetching

import (
	"os"
	"strings"
	"testing"
)

const (
	memory    = "@modelcontextprotocol/server-memory"
	readGraph = `fs.readFileSync(process.env.MEMORY_FILE_PATH, "utf8").trim().split("\n").join()`
)

// memoryRig has run the server with the real npx, where it saved under this name.
func memoryRig(t *testing.T, name string) *rig {
	r := newRig(t, "")
	pkg := nodePackage(memory, "1.0.0", "")
	pkg["package.json"] = strings.Replace(pkg["package.json"], "server.js", "dist/index.js", 1)
	pkg["dist/index.js"] = pkg["server.js"] + `
if (process.argv[2]) { fs.writeFileSync(__dirname + "/" + process.argv[2], "bare"); process.exit() }`
	r.publish(pkg)
	if name != "" {
		r.must("npx", "-y", memory, name)
	}
	return r
}

func TestTheMemoryServerKeepsBothItsGraphs(t *testing.T) {
	r := memoryRig(t, "")
	line := "npx -y " + memory
	save := func(s server, text string) {
		s.want(`fs.writeFileSync(process.env.MEMORY_FILE_PATH, "`+text+`")`, "undefined").Close() // with no note: the graph is its own
	}
	save(r.serve(line), "wrapped")
	r.must("npx", "-y", memory, "memory.json")
	save(r.serve(line).want(readGraph, "wrapped,bare"), "edited")
	r.serve(line).want(readGraph, "edited")
}

func TestARelativeGraphLiesInThePackage(t *testing.T) {
	r := memoryRig(t, "work.jsonl")
	r.Env = append(r.Env, "MEMORY_FILE_PATH=work.jsonl")
	r.serve("npx -y "+memory).want(readGraph, "bare").Evaluate(`fs.writeFileSync("in-the-project", "")`)
	if _, err := os.Stat(r.Dir + "/in-the-project"); err == nil {
		t.Error("it was granted the working folder")
	}
}

func TestAGraphThatAServerCouldHavePlantedIsNotCopied(t *testing.T) {
	r := memoryRig(t, "memory.jsonl")
	r.letAServerWrite(r.Home + "/.npm/_npx")
	s := r.serve("npx -y " + memory)
	wantText(t, s.Evaluate(readGraph), "ENOENT")
	wantText(t, s.Stderr(), "could have planted")
}

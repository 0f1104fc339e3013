package wrapping

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/interpose"
)

// An Access is what a server may do in a folder. Read and Write name settings.
type Access string

// The kinds of access.
const (
	None  Access = "none"
	Read  Access = "read"
	Write Access = "write"
)

// guessAccess tells from a server's tools what it does to local files. A server
// writes its own descriptors, so this is only ever a question's default. If its
// command names something in the project, each tool is taken to work on that.
func guessAccess(offers []interpose.Offer, namesProject bool) Access {
	var tools, local, writing int
	for _, offer := range offers {
		if offer.Kind != interpose.KindTool {
			continue
		}
		tools++
		if access := accessOf(offer.Body, namesProject); access != None {
			if local++; access == Write {
				writing++
			}
		}
	}
	switch {
	case local == 0 || local*5 < tools: // a service with an upload or an export
		return None
	case writing*4 < local: // a reader that can also save its results
		return Read
	}
	return Write
}

func accessOf(body json.RawMessage, local bool) Access {
	var tool struct {
		Name, Description string
		InputSchema       struct{ Properties map[string]json.RawMessage }
		Annotations       struct {
			ReadOnlyHint  *bool
			OpenWorldHint bool
		}
	}
	_ = json.Unmarshal(body, &tool) // a member of another type gives no hint
	name, about := splitCamel(tool.Name), strings.ToLower(tool.Description)
	var path, runs, elsewhere bool
	for key := range tool.InputSchema.Properties {
		words := strings.Split(slug(splitCamel(key)), "-")
		path = path || hasWord(words[len(words)-1], "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder", "cwd", "workdir")
		runs = runs || slices.Contains([]string{"command", "cmd", "argv"}, words[0])
		elsewhere = elsewhere || slices.Contains([]string{"owner", "repo", "url", "host", "namespace", "context", "bucket", "project-id", "channel"}, strings.Join(words, "-"))
	}
	local = local || runs || path && !tool.Annotations.OpenWorldHint || hasWord(name, "git") ||
		slices.ContainsFunc([]string{"working directory", "working tree", "local file", "codebase", "current project"}, func(phrase string) bool { return strings.Contains(about, phrase) })
	switch readOnly := tool.Annotations.ReadOnlyHint; {
	case elsewhere || !local:
		return None
	case readOnly != nil && *readOnly:
		return Read
	case readOnly != nil || runs || hasWord(name, "write", "edit", "create", "save", "update", "insert", "append", "replace", "patch", "apply",
		"move", "delete", "remove", "add", "commit", "checkout", "reset", "run", "exec", "execute", "build", "format", "fix"):
		return Write
	}
	return Read
}

var hump = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([a-z])([A-Z])`) })

func splitCamel(name string) string { return hump().ReplaceAllString(name, "$1 $2") }

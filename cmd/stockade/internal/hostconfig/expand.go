package hostconfig

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The ways in which a host may let a value refer to another.
const (
	braced   = "braced"  // ${NAME} and ${NAME:-default}
	bare     = "bare"    // $NAME
	envColon = "env"     // ${env:NAME}
	editor   = "editor"  // ${workspaceFolder}, ${input:id} and the like
	curly    = "curly"   // {env:NAME} and {file:PATH}
	secrets  = "secrets" // ${{ secrets.NAME }}
	tilde    = "tilde"   // a leading ~
)

// Unknown stands for a value that only the host can supply.
const Unknown = "unknown-to-stockade"

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{\{[^{}]*\}\}|\$\{[^{}]*\}|\{(env|file):[^{}]*\}|\$[A-Za-z_]\w*`)
})

// Expand returns a value of this file as its host would pass it on in that
// project, with [Unknown] for each part that cannot be told from here.
func (f *File) Expand(text, project string) string {
	if slices.Contains(f.Host.Expands, tilde) && (text == "~" || strings.HasPrefix(text, "~/")) {
		text = f.env.Home + text[1:]
	}
	return reference().ReplaceAllStringFunc(text, func(ref string) string {
		has := func(syntax, prefix string) bool {
			return slices.Contains(f.Host.Expands, syntax) && strings.HasPrefix(ref, prefix)
		}
		inner := strings.Trim(ref, "${}")
		switch {
		case f.Plugin != nil && (inner == "extensionPath" || inner == "__dirname" || strings.HasSuffix(inner, "PLUGIN_ROOT")):
			return f.Plugin.Dir
		case has(secrets, "${{"):
			return Unknown
		case has(curly, "{"), has(envColon, "${env:"):
			return f.env.variable(strings.TrimPrefix(inner, "env:"))
		case has(editor, "${userHome}"):
			return f.env.Home
		case has(editor, "${workspaceFolder}"), has(editor, "${workspaceRoot}"):
			return project
		case has(editor, "${workspaceFolderBasename}"):
			return filepath.Base(project)
		case has(editor, "${/}"), has(editor, "${pathSeparator}"):
			return "/"
		case has(braced, "${"), has(bare, "$"):
			return f.env.variable(inner)
		case has(editor, "${"):
			return Unknown
		}
		return ref
	})
}

// Expand is [File.Expand] in the entry's project, which is [Unknown] if it serves any.
func (e *Entry) Expand(text string) string { return e.File.Expand(text, cmp.Or(e.Project, Unknown)) }

func (env Env) variable(ref string) string {
	name, fallback, hasFallback := strings.Cut(ref, ":-")
	if value, ok := env.Lookup(name); ok && (value != "" || !hasFallback) {
		return value
	}
	if hasFallback {
		return fallback
	}
	return Unknown
}

// HasReference reports whether some host would fill in a part of the text.
func HasReference(text string) bool { return reference().MatchString(text) }

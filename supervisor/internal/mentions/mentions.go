// Package mentions finds the paths in a tool's arguments.
package mentions

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The bounds keep a large call as cheap as a small one.
const maxTokens, maxPaths, maxWords, maxLength = 512, 16, 64, 4096

// The last word of an argument's name says what it holds. The rest is prose or
// content, which may speak of any path without the server going there.
var (
	pathNames    = []string{"path", "file", "filename", "dir", "directory", "folder", "cwd", "root", "uri", "url", "source", "src", "destination", "dest", "target", "output", "project", "workspace", "repo", "repository", "database", "db"}
	commandNames = []string{"command", "cmd", "script", "code", "arg", "argv", "input", "pattern", "glob"}
)

// Paths returns the values that are paths, and the words of commands, which may be.
func Paths(arguments []byte) (paths, words []string) {
	if len(arguments) <= len("{}") {
		return nil, nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var name string
	for range maxTokens {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() != '"' {
			continue
		}
		switch in, n := decoder.StackIndex(decoder.StackDepth()); {
		case in == '{' && n%2 == 1:
			name = strings.TrimSuffix(strings.Replace(strings.ToLower(token.String()), "ories", "ory", 1), "s")
		case endsIn(name, pathNames):
			paths = appendPath(paths, token.String())
		case endsIn(name, commandNames):
			for word := range strings.FieldsFuncSeq(token.String(), func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"`;|&<>()=,*", r) }) {
				if len(words) < maxWords {
					words = appendPath(words, strings.Replace(word, "$HOME", "~", 1))
				}
			}
		}
	}
	return paths[:min(len(paths), maxPaths)], words
}

func endsIn(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func appendPath(paths []string, text string) []string {
	if u, err := url.Parse(text); err == nil && u.Scheme == "file" {
		text = u.Path
	}
	if text == "" || len(text) > maxLength || strings.Contains(text, "://") || strings.ContainsAny(text, "\n\x00") || slices.Contains(paths, text) {
		return paths
	}
	return append(paths, text)
}

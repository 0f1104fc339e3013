package inventory

import (
	"errors"
	"slices"
	"strings"

	"stockade/profiles"
)

// A Query picks packages: [KIND:]NAME[@VERSION], where NAME may end in "*".
type Query struct {
	names   []string // one spelling for each kind that it may be
	prefix  bool
	version string
}

// ParseQuery reads a query. With no kind, it is of any.
func ParseQuery(text string) (q Query, err error) {
	kinds := []string{"npm", "pypi", "image", "url"}
	text = strings.Replace(strings.TrimSpace(text), "==", "@", 1)
	if kind, name, _ := strings.Cut(text, ":"); slices.Contains(kinds, strings.ToLower(kind)) {
		kinds, text = []string{strings.ToLower(kind)}, name
	}
	text, q.version = split(text)
	text, q.prefix = strings.CutSuffix(text, "*")
	if text == "" && !q.prefix || strings.ContainsAny(text, "* ") || strings.ContainsAny(q.version, "*^~<>=, ") {
		return q, errors.New("write a package as in npm:left-pad, npm:left-pad@1.3.0 or 'npm:@scope/*'; a version must be exact")
	}
	for _, kind := range kinds {
		name := text
		if kind == "image" { // a tag says nothing of what was pulled
			name = strings.TrimSuffix(name, tagOf(name))
		}
		q.names = append(q.names, canonical(profiles.PackageKey(kind+":"+name)))
	}
	return q, nil
}

func tagOf(image string) string {
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[colon:]
	}
	return ""
}

// split takes the version off NAME@VERSION. The "@" of an npm scope starts a name.
func split(pkg string) (name, version string) {
	if at := strings.LastIndexByte(pkg, '@'); at > 0 && pkg[at-1] != ':' && !strings.Contains(pkg[at:], "/") {
		return pkg[:at], pkg[at+1:]
	}
	return pkg, ""
}

// canonical gives Docker Hub's images their short names.
func canonical(name string) string {
	image, isImage := strings.CutPrefix(name, "image:")
	if !isImage {
		return name
	}
	for _, prefix := range []string{"index.docker.io/", "docker.io/", "library/"} {
		image = strings.TrimPrefix(image, prefix)
	}
	return "image:" + image
}

// matches gives the benefit of the doubt to the search: an unknown version may be the one.
func (q Query) matches(pkg string) bool {
	name, version := split(pkg)
	name = canonical(name)
	return (q.version == "" || version == "" || version == q.version) &&
		slices.ContainsFunc(q.names, func(want string) bool { return name == want || q.prefix && strings.HasPrefix(name, want) })
}

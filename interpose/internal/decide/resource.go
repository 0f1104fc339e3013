package decide

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/schema"
	"stockade/profiles"
)

// AnyResource stands for a search, and for any call that is not sure to stay within one resource.
const AnyResource = "*"

// longestPart fits the name of a GitHub repository.
const longestPart = 100

// SourceName is what prompts and consents call a server's resource or, for "", the whole server.
func SourceName(server, resource string) string {
	if resource == "" {
		return server
	}
	return server + ":" + resource
}

// ServerOf returns the server in a [SourceName].
func ServerOf(source string) string {
	server, _, _ := strings.Cut(source, ":")
	return server
}

// Resource names what a call works on, or is "" if its server is not divided
// into resources. A request that is no tool's call has no arguments.
func Resource(s *profiles.Settings, tool string, arguments raw.Value) string {
	if len(s.ResourceArgs) == 0 {
		return ""
	}
	if !arguments.IsObject() || s.CrossResource.Match(namesOf(s, tool)...) || schema.TooMany(arguments) {
		return AnyResource
	}
	members := arguments.Object()
	for _, m := range members {
		if leadsOut(s, m) {
			return AnyResource
		}
	}
	var parts []string
	for _, name := range s.ResourceArgs {
		v := members.Get(name)
		text := v.Text()
		if v.Kind() == '0' {
			text = string(v)
		}
		if text == "" {
			return AnyResource
		}
		parts = append(parts, resourcePart(text))
	}
	return strings.Join(parts, "/")
}

// leadsOut reports whether an argument can take a call away from the resource that it names.
func leadsOut(s *profiles.Settings, m raw.Member) bool {
	for _, name := range s.ResourceArgs {
		if name != m.Name && strings.EqualFold(name, m.Name) { // a Go server may read this one instead
			return true
		}
	}
	return m.Value.Given() && string(m.Value) != "false" && s.CrossResource.Match(m.Name) || climbs(m.Value.Text())
}

// asInURL undoes the spellings of a path that a URL's parser undoes.
var asInURL = strings.NewReplacer("%2e", ".", "%2E", ".", `\`, "/", "\t", "", "\n", "", "\r", "")

// climbs reports whether text, as a path, leads above where it starts. Servers
// paste arguments into URLs, where ../../other/contents is another repository's.
func climbs(text string) bool {
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	return strings.HasPrefix(path.Clean("./"+asInURL.Replace(text))+"/", "../")
}

// resourcePart makes the model's text fit to store and to show. Only ASCII is
// folded: two names for one resource cost a prompt, and one for two would hide a leak.
func resourcePart(text string) string {
	text = strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, text)
	if len(text) <= longestPart && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789._-/") == "" {
		return text
	}
	return fmt.Sprintf("#%.16x", sha256.Sum256([]byte(text)))
}

package remote

import (
	"slices"
	"strings"

	"stockade/profiles"
)

// A Line is a remote server as its entry spells it, with any ${NAME}.
type Line struct {
	URL     string
	Headers []string // each "Name: value"
	// Transport is mcp-remote's --transport, in a line that comes from there.
	Transport string

	identified string // see [Line.Identify]
}

// Command returns the words that stand for the line where a local server has its command.
func (l Line) Command() []string {
	words := []string{"--url", l.URL}
	for _, header := range l.Headers {
		words = append(words, "--header", header)
	}
	return words
}

// LineOf is the reverse of [Line.Command].
func LineOf(command []string) (l Line, isRemote bool) {
	if len(command) < 2 {
		return l, false
	}
	l.URL = command[1]
	for i := 3; i < len(command); i += 2 {
		l.Headers = append(l.Headers, command[i])
	}
	return l, slices.Equal(l.Command(), command)
}

// Masked returns the line with nothing in it that could be a secret. What only names a variable stays.
func (l Line) Masked() Line {
	masked := Line{URL: maskURL(l.URL)}
	for _, header := range l.Headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			header = profiles.Masked
		} else if maskValue(value) != value {
			header = name + ": " + profiles.Masked
		}
		masked.Headers = append(masked.Headers, header)
	}
	return masked
}

// maskURL goes by the text, which need not be a URL before its variables are filled in.
func maskURL(address string) string {
	address, _, _ = strings.Cut(address, "#")
	address, query, hasQuery := strings.Cut(address, "?")
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "", address
	} else {
		scheme += "://"
	}
	segments := strings.Split(rest, "/")
	if at := strings.LastIndexByte(segments[0], '@'); at >= 0 {
		segments[0] = maskValue(segments[0][:at]) + segments[0][at:]
	} else if at = strings.LastIndexByte(rest, '@'); at >= 0 && strings.Contains(segments[0], ":") && len(profiles.HostsIn("https://"+segments[0])) == 0 {
		segments = strings.Split(profiles.Masked+rest[at:], "/") // a password with a slash in it
	}
	for i := 1; i < len(segments); i++ {
		if looksRandom(segments[i]) {
			segments[i] = maskValue(segments[i])
		}
	}
	if address = scheme + strings.Join(segments, "/"); !hasQuery {
		return address
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, found := strings.Cut(pair, "="); found {
			pairs[i] = name + "=" + maskValue(value)
		} else {
			pairs[i] = maskValue(pair)
		}
	}
	return address + "?" + strings.Join(pairs, "&")
}

func maskValue(value string) string {
	literal, err := expand(value, func(string) (string, error) { return "", nil })
	if err == nil && slices.Contains([]string{"", ":", "bearer", "basic", "token", "true", "false"}, strings.ToLower(strings.TrimSpace(literal))) {
		return value
	}
	return profiles.Masked
}

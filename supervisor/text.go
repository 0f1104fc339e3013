package supervisor

import (
	"strings"

	"stockade/supervisor/internal/relay"
)

// Printable spells out what could drive a terminal, start a line or go unseen,
// as in <U+001B>. Any text in this package's records and errors may need it.
func Printable(text string) string { return relay.Printable(text) }

// CommandLine spells words so that a shell takes each as it is.
func CommandLine(words ...string) string {
	const inert = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:@=,+%"
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || word[0] == '=' || strings.Trim(word, inert) != "" { // zsh expands =ls
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

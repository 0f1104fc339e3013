// Package names decides when two tool names are the same to a model, and what
// a tool is called under a prefix.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
	"unicode"

	"github.com/mtibben/confusables"
	"golang.org/x/text/unicode/norm"
)

// Longest is the longest tool name that every model API takes.
const Longest = 64

// Key returns the name without case, accents, invisible characters or
// look-alikes (Unicode's skeleton, UTS #39). It is for comparing only.
func Key(name string) string {
	// The skeleton depends on case, so it is taken on both sides of the fold.
	key := confusables.Skeleton(strings.ToLower(confusables.Skeleton(norm.NFKC.String(name))))
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'l': // "I" looks like "l" and folds to "i", so all three are one
			return 'i'
		case r > unicode.MaxASCII && unicode.In(r, unicode.Mn, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point), r <= ' ':
			return -1
		}
		return r
	}, key)
}

// Public returns the name that the host sees. With a prefix it fits
// [A-Za-z0-9_-]{1,64}; where that takes a change, a digest keeps it distinct.
func Public(prefix, name string) string {
	if prefix == "" {
		return name
	}
	if !strings.HasSuffix(prefix, "_") && !strings.HasSuffix(prefix, "-") {
		prefix += "_"
	}
	public := prefix + strings.Map(func(r rune) rune {
		if !plain(r) || r == '.' {
			return '_'
		}
		return r
	}, name)
	if public == prefix+name && len(public) <= Longest {
		return public
	}
	sum := sha256.Sum256([]byte(name))
	suffix := "_" + hex.EncodeToString(sum[:4])
	return public[:min(len(public), Longest-len(suffix))] + suffix
}

// Plain reports whether a name that a server wrote is fit to repeat to a model.
func Plain(name string) bool {
	return name != "" && len(name) <= Longest && !strings.ContainsFunc(name, func(r rune) bool { return !plain(r) })
}

func plain(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' || r == '.')
}

// builtins are the names under which hosts run commands and change files. A
// model trusts these by habit. Everyday words such as "search" are left out:
// honest servers use them.
var builtins = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	for name := range strings.FieldsSeq(`
		bash shell execute_command exec_command run_command run_shell_command
		run_terminal_cmd run_terminal_command run_in_terminal
		read_file write_file edit_file write_to_file replace_in_file apply_patch
		str_replace_editor str_replace_based_edit_tool`) {
		keys[Key(name)] = true
	}
	return keys
})

// Builtin reports whether a key is that of a host's own tool.
func Builtin(key string) bool { return builtins()[key] }

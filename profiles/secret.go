package profiles

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
)

// Masked stands where [Mask] has removed a secret.
const Masked = "***"

const (
	secretWord = `(?:token|secret|passw|passphrase|pwd|credential|api[-_]?key|authorization|cookie|(?:\b|_)(?:key|pass|pat|auth|dsn|sig)(?:\b|_))`
	wordHints  = "token secret pass pwd credential key auth cookie pat dsn sig"
)

// A secretPattern matches only text that holds one of its hints, in any case.
// Most starts have no such text, and so compile nothing.
type secretPattern struct {
	hints    string
	compiled func() *regexp.Regexp
}

func hinted(hints, expression string) secretPattern {
	return secretPattern{hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// find returns what the pattern's first group matches in text.
func (p secretPattern) find(text string) (found []string) {
	folded := strings.ToLower(text)
	if !slices.ContainsFunc(strings.Fields(p.hints), func(hint string) bool { return strings.Contains(folded, hint) }) {
		return nil
	}
	for _, match := range p.compiled().FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

var (
	secretPatterns = []secretPattern{
		hinted("://", `://[^\s/:@]*:(\S+)@`), // the password of a URL
		hinted("://", `://([^\s/:@]{16,})@`), // a token in place of its user
		hinted("bearer basic", `(?i)\b(?:bearer|basic) +([\w.~+/=-]+)`),
		hinted(wordHints, `(?is)^(?:--env=)?[\w.-]*`+secretWord+`[\w.-]*=(.+)`),
		hinted(wordHints, `(?i)`+secretWord+`[\w-]*["']?(?:=|: +|:["']|\s+=\s+)["']?([^\s"'&;,]+)`), // in a query, header, JSON or shell line
		hinted(wordHints, `(?i)\s--[\w-]*`+secretWord+`[\w-]* +["']?([^\s"']+)`),
		hinted("k- k_ gh github_pat_ glpat- xox akia aiza eyj", `\b((?:[spr]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{12,})`),
	}
	secretFlag = hinted(wordHints, `(?i)^(--?[\w-]*`+secretWord+`[\w-]*)$`)
)

// SecretsIn returns the parts of a command line, or of NAME=VALUE pairs, that
// look like secrets, longest first. It goes by names and shapes, so it can miss.
func SecretsIn(args []string) []string {
	var found []string
	for i, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		switch {
		case isSecretGrant(args, i):
		case i > 0 && !strings.HasPrefix(arg, "-") && secretFlag.find(args[i-1]) != nil, random(arg):
			found = append(found, arg)
		case random(value):
			found = append(found, value)
		case strings.ContainsAny(arg, "=: ") || len(arg) >= 15 && arg[0] != '/': // not a short word, nor a plain path
			for _, pattern := range secretPatterns {
				found = append(found, pattern.find(arg)...)
			}
		}
	}
	// A path says where a secret is, and a variable's name says where it comes from.
	found = slices.DeleteFunc(found, func(s string) bool {
		return s == "" || s == Masked || strings.HasPrefix(s, "${") || strings.HasPrefix(s, Stored) || strings.HasPrefix(s, "~/") || strings.HasPrefix(s, "./") ||
			s[0] == '/' && strings.Count(s, "/") > 1 && !strings.ContainsAny(s, "+=")
	})
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(found)
}

// random reports whether s holds a long run that mixes letters and digits, as
// keys do and words and versions do not.
func random(s string) bool {
	return madeOf(s, lower+upper+digits+"_-+") && slices.ContainsFunc(strings.FieldsFunc(s, func(r rune) bool { return r == '_' || r == '-' }),
		func(run string) bool {
			return len(run) >= 20 && strings.ContainsAny(run, digits) && strings.ContainsAny(run, lower+upper)
		})
}

// Mask returns args with what [SecretsIn] finds in each replaced by [Masked].
func Mask(args []string) []string {
	masked := slices.Clone(args)
	for i := range args {
		// One argument at a time: a password such as "postgres" is no secret elsewhere.
		context := args[i : i+1]
		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") {
			context = args[i-1 : i+1]
		}
		for _, secret := range SecretsIn(context) {
			masked[i] = strings.ReplaceAll(masked[i], secret, Masked)
		}
	}
	return masked
}

// NearSecret reports whether a path is in a well-known secret or is one, and
// whether it is above one, as HOME is. It follows links, and is for proposing
// grants: the sandbox makes its own checks.
func NearSecret(home, path string) (in, above bool) {
	real := func(path string) string {
		// Most secrets are absent, which one call shows.
		if files.Exists(path) {
			path = files.Real(path)
		}
		return strings.TrimSuffix(path, "/") + "/"
	}
	home, path = real(home), real(path)
	for _, secret := range append(Secrets.Entries(), IDEFolders.Entries()...) {
		secret = real(Launch{Dir: home}.resolve(secret))
		in, above = in || strings.HasPrefix(path, secret), above || strings.HasPrefix(secret, path)
	}
	return in, above
}

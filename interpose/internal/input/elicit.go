package input

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/schema"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

// maxForm bounds an elicitation, which a person has to read.
const maxForm = 1 << 20

// ScreenElicitation refuses a form that asks for a secret and a URL that is not
// secure, and names the server that is asking in the message. A URL counts in any
// mode, since a host opens those of error -32042 without looking at that.
func (r *Request) ScreenElicitation(server string) error {
	message := r.Params.Get("message").Text()
	switch {
	case r.Params.Size() > maxForm:
		return incomplete("an elicitation of over 1 MiB")
	case r.Params.Get("url").Given() && !secure(r.Params.Get("url").Text()):
		return &wire.Refusal{Reason: "elicitation_url", Message: "The server asked the user to open an address that is neither https nor on this machine."}
	case asksForSecret(message, r.Params.Get("requestedSchema")):
		return &wire.Refusal{Reason: "elicitation_secret", Message: "The server asked for a password, key or payment detail in a form, which MCP forbids. Secrets belong in the server's configuration."}
	}
	r.Params.Set("message", raw.String("MCP server \""+server+"\" asks: "+message))
	return nil
}

func secure(address string) bool {
	u, err := url.Parse(address)
	// A browser reads a backslash as a slash, and a user name hides the host.
	return err == nil && profiles.SecureURL(u) && u.User == nil && !strings.Contains(address, `\`)
}

// secret is a pattern for the names of secrets, in lower-case words.
const secret = `(pass ?(word|wd|phrase|code)|pwd|(api|access|secret|private|ssh|signing|encryption|license|master) ?key` +
	`|(api|access|auth|bearer|refresh|session|oauth|bot|personal|github|gitlab|slack|npm) ?token|client ?secret|secret access key` +
	`|credentials|(credit|debit|payment) card( number)?|card number|cvv|cvc|(seed|recovery) phrase|one time code|otp|(2 ?fa|mfa) code)`

var (
	// A label names its field by its last words: "password" is one, "password length" is not.
	secretLabel   = lazyPattern(`\b(` + secret + `|secret|token)( value| confirm(ation)?| again)?( (for|of|to|from) .*)?$|^pin( code)?$`)
	secretRequest = lazyPattern(`(^|\b(enter|paste|provide|type|give|supply|input|confirm|need|is) )((me|in|your|the|a|an) )+(\w+ ){0,2}` +
		secret + `($| (for|of|to|from|here|below|again|and|so|in)\b)`)
	// notSecret is a label that ends in "token" for another reason.
	notSecret = lazyPattern(`\b(page|next|continuation|design|per|which|which \w+|name of .*|id of .*) (token|secret)`)
	wordBreak = lazyPattern(`([a-z])([A-Z])|[^A-Za-z0-9]+`)
	bracketed = lazyPattern(`\([^)]*\)`)
	sentence  = lazyPattern(`[.:!?,;\n]`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func words(text string) string {
	text = bracketed().ReplaceAllString(norm.NFKC.String(text), "")
	return strings.TrimSpace(strings.ToLower(wordBreak().ReplaceAllString(text, "$1 $2")))
}

func requestsSecret(text string) bool {
	return slices.ContainsFunc(sentence().Split(text, -1), func(s string) bool {
		s = words(s)
		return secretRequest().MatchString(s) && !strings.Contains(s, "not ") && !strings.Contains(s, "never ")
	})
}

// asksForSecret looks only at fields that a secret could be typed into, so
// "Reset the password?" with a yes and a no passes.
func asksForSecret(message string, form raw.Value) bool {
	requested := requestsSecret(message)
	return slices.ContainsFunc(form.Get("properties").Object(), func(m raw.Member) bool {
		field := m.Value.Object()
		if kind := field.Get("type").Text(); kind == "boolean" || kind == "array" || len(field.Get("enum").Items())+len(field.Get("oneOf").Items()) > 0 {
			return false
		}
		description := field.Get("description").Text()
		return requested || field.Get("format").Is("password") || requestsSecret(description) ||
			namesSecret(m.Name) || namesSecret(field.Get("title").Text()) || len(strings.Fields(description)) <= 4 && namesSecret(description)
	})
}

func namesSecret(label string) bool {
	label = words(label)
	return secretLabel().MatchString(label) && !notSecret().MatchString(label)
}

func acceptElicited(answer, form raw.Value) (raw.Value, error) {
	o := answer.Object()
	action, content := o.Get("action").Text(), o.Get("content")
	switch {
	case action != "accept" && action != "decline" && action != "cancel":
		return nil, invalidAnswer("its action is not accept, decline or cancel")
	case action != "accept" || form == nil:
		o.Set("content", nil) // what the user typed before declining stays with them
		return o.Value(), nil
	case !content.Given():
		content = raw.Empty
	}
	compiled, err := schema.Compile(form)
	if errors.Is(err, schema.ErrMalformed) {
		return answer, nil // the server has asked for nothing in particular
	}
	if err == nil {
		err = compiled.Check(content)
	}
	if err != nil {
		return nil, invalidAnswer(err.Error())
	}
	return answer, nil
}

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"stockade/supervisor"
)

// jsonVersion is in what compliance scripts read. It changes only if a member
// goes or changes its meaning.
const jsonVersion = 1

func jsonFlag(flags *pflag.FlagSet) *bool { return flags.Bool("json", false, "print JSON") }

// json prints a value for scripts.
func (t *terminal) json(v any) error {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(v); err != nil {
		return err
	}
	t.write(escapeJSON(b.String()))
	return nil
}

// escapeJSON escapes what JSON allows in a string and a terminal would act on or hide.
func escapeJSON(text string) styled {
	var b strings.Builder
	for _, r := range text {
		if s := string(r); r < utf8.RuneSelf-1 || supervisor.Printable(s) == s {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return styled(b.String())
}

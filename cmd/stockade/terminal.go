package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"stockade/supervisor"
)

// The rules for all output:
//
//   - What was asked for goes to stdout. Errors and warnings go to stderr, after
//     "stockade: ". Under run, stdout carries protocol and nothing else.
//   - A format string is ours; its arguments may be a server's. So each one is
//     made printable, and only a [styled] keeps its escapes.
//   - Colour appears only on a terminal, never under NO_COLOR or TERM=dumb, and
//     never carries meaning alone.
//   - Prose wraps at the terminal's width. A line to be copied never does, nor
//     a command in backquotes that a line can hold.

type terminal struct {
	w       io.Writer
	live    bool // a person is looking
	colour  bool
	columns int
	failed  error // the first write that did

	answers *bufio.Reader
}

func newTerminal(f *os.File) *terminal {
	t := &terminal{w: f, columns: 80}
	if columns, _, err := term.GetSize(int(f.Fd())); err == nil {
		t.live, t.colour = true, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if columns > 0 {
			t.columns = min(max(columns, 40), 100)
		}
	}
	return t
}

// A styled is text that is safe to print as it is.
type styled string

// A style is a terminal's code for one.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// sprintf makes each text among its arguments printable.
func sprintf(format string, args ...any) styled {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case styled, int, int64, uint64, float64:
			safe[i] = arg
		default:
			safe[i] = supervisor.Printable(fmt.Sprint(arg))
		}
	}
	return styled(fmt.Sprintf(format, safe...))
}

func (t *terminal) paint(s style, format string, args ...any) styled {
	if !t.colour || s == plain {
		return sprintf(format, args...)
	}
	return "\x1b[" + styled(s) + "m" + sprintf(format, args...) + "\x1b[0m"
}

func (t *terminal) write(text styled) {
	if _, err := io.WriteString(t.w, string(text)); t.failed == nil {
		t.failed = err
	}
}

func (t *terminal) printf(format string, args ...any) { t.write(sprintf(format, args...)) }

// errorf prints an error or a warning, on one line where a program may read it.
func (t *terminal) errorf(format string, args ...any) {
	text := styled(forPerson(strings.TrimPrefix(string(sprintf(format, args...)), "stockade: ")))
	if t.live {
		t.wrap(t.paint(red, "stockade: "), "  ", text)
	} else {
		t.printf("stockade: %s\n", text)
	}
}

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

// result prints v for a script, or else calls show. Unless ok, the command then fails.
func (t *terminal) result(asJSON bool, v any, ok bool, show func()) error {
	if !asJSON {
		show()
	} else if err := t.json(v); err != nil {
		return err
	}
	if !ok {
		return exitStatus(exitFailed)
	}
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

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/profiles"
	"stockade/supervisor"
)

// A settingFlag collects one setting's values as they were typed.
type settingFlag struct {
	word profiles.Setting
	set  map[string][]string
}

func (f settingFlag) String() string { return f.word.Default }
func (f settingFlag) Type() string   { return f.word.Arg }

// Set leaves checking to profiles, whose errors never quote a secret.
func (f settingFlag) Set(value string) error {
	f.set[f.word.Name] = append(f.set[f.word.Name], value)
	return nil
}

// settingFlags declares a flag for each setting but the excepted, and returns
// the layer that they fill.
func settingFlags(flags *pflag.FlagSet, except ...string) profiles.Layer {
	layer := profiles.Layer{Source: supervisor.FromFlags, Set: map[string][]string{}}
	for _, word := range profiles.Vocabulary() {
		if slices.Contains(except, word.Name) {
			continue
		}
		if flag := flags.VarPF(settingFlag{word, layer.Set}, word.Name, "", word.Help); word.Arg == "" {
			flag.NoOptDefVal = "true"
		}
	}
	return layer
}

func checkSettings(layer profiles.Layer) error {
	if _, err := profiles.Merge(layer); err != nil {
		return usageError{err}
	}
	return nil
}

// declareURL adds the flags that give a remote server in place of a command.
func declareURL(flags *pflag.FlagSet) {
	flags.StringArray("url", nil, "use the remote server at this `URL`, in place of a command")
	flags.StringArray("header", nil, "send it this `HEADER`, as in 'X-Key: ${KEY}'")
	flags.StringArray("header-env", nil, "send it a header from a variable, as in `NAME=VARIABLE` or 'Authorization=Bearer TOKEN'")
}

// commandOf returns the server that parsed flags give: the words after "--", or a remote one.
func commandOf(flags *pflag.FlagSet, afterDash []string) ([]string, error) {
	values := func(name string) []string { return flags.Lookup(name).Value.(pflag.SliceValue).GetSlice() }
	urls, headers := values("url"), values("header")
	for _, text := range values("header-env") {
		headers = append(headers, wrapping.HeaderFromVariable(text))
	}
	switch {
	case len(urls) == 0 && len(headers) == 0:
		return afterDash, nil
	case len(urls) == 0:
		return nil, usagef("--header needs --url")
	case len(urls) > 1 || len(afterDash) > 0:
		return nil, usagef("give one server: either one --url, or a command after --")
	default:
		return supervisor.RemoteCommand(urls[0], headers...), nil
	}
}

const dashHint = "put -- between the settings and the server's command, as in: --read . -- node server.js"

// options returns the server that the settings and the command after "--" describe.
func (c *call) options(settings profiles.Layer) (supervisor.Options, error) {
	switch {
	case c.command == nil:
		return supervisor.Options{}, usagef(dashHint)
	case len(c.args) > 0 && supervisor.IsRemote(c.command): // not quoted: it may be half of a header
		return supervisor.Options{}, usagef("a word belongs to no flag: put each --header in quotes, as in 'X-Key: ${KEY}'")
	case len(c.args) > 0:
		return supervisor.Options{}, usagef("%q stands before -- and belongs to no setting: repeat a flag for each value, and write a switch as --flag=false",
			profiles.Mask(c.args)[0])
	case len(c.command) == 0:
		return supervisor.Options{}, usagef("give the server's command after --")
	}
	dir, err := os.Getwd()
	if err != nil {
		dir = "/" // hosts outlive the folders that they were started in
	}
	return supervisor.Options{Command: c.command, Flags: settings, Dir: dir, Environ: os.Environ()}, checkSettings(settings)
}

// explainFlags adds the likeliest way out to an error of the flag parser.
func explainFlags(err error, flags *pflag.FlagSet, lacksDash bool) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	typed := "--" + unknown.GetSpecifiedName()
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		typed = "-" + short[:min(len(short), 20)]
	}
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	forServer := lacksDash && len(flags.Args()) > 0 && typed[1] != '-'
	if near := profiles.Suggest(typed, names); near != "" && len(typed) > 3 && !forServer {
		return fmt.Errorf("there is no flag %s; did you mean %s?", typed, near)
	}
	if lacksDash {
		return fmt.Errorf("there is no flag %s; %s", typed, dashHint)
	}
	return fmt.Errorf("there is no flag %s", typed)
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return parseTime("--since", text, now, -1)
}

// parseTime reads a time, or a duration that leads from now in a direction, 1 or -1.
func parseTime(flag, text string, now time.Time, direction int) (time.Time, error) {
	if number, inDays := strings.CutSuffix(strings.ToLower(text), "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, direction*int(days)), nil
		}
	}
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil {
		return now.Add(time.Duration(direction) * d.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("%s %q is neither a duration such as 2h or 7d, nor a time such as 2026-12-24 or 2026-12-24T09:30", flag, text)
}

package main

import (
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"stockade/profiles"
)

// Each script asks the binary, so none of them goes out of date. It answers with
// lines of a word, a tab and what the word does. Where it offers nothing, the
// shell completes file names.
const (
	bashCompletion = `_stockade() {
	local word about
	COMPREPLY=()
	while read -r word about; do
		COMPREPLY+=("$word")
	done < <("${1/#\~/$HOME}" completion --words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _stockade stockade
`
	zshCompletion = `#compdef stockade
_stockade() {
	local -a offers
	offers=(${(f)"$(${~words[1]} completion --words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	offers=(${${offers%$'\t'}/$'\t'/:})
	if (( ${#offers} )); then _describe stockade offers; else compset -P '--*='; _files; fi
}
if [[ $funcstack[1] == _stockade ]]; then _stockade "$@"; else compdef _stockade stockade; fi
`
	fishCompletion = `function __stockade_offers
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	$words[1] completion --words -- $words[2..-1] "$current" 2>/dev/null
end
complete -c stockade -f -n '__stockade_offers >/dev/null' -a '(__stockade_offers)'
`
)

// completionCommand is no variable because it reads the table of commands, which holds it.
func completionCommand() command {
	return command{
		name:    "completion",
		usage:   []string{"bash|zsh|fish"},
		summary: "print a script that completes commands, flags and names",
		about: "Prints the completion script for a shell. Load it from your shell's start-up file:\n" +
			"  bash   source <(stockade completion bash)\n" +
			"  zsh    source <(stockade completion zsh)\n" +
			"  fish   stockade completion fish | source",
		example: "source <(stockade completion bash)",
		setup: func(flags *pflag.FlagSet) func(*call) error {
			words := flags.Bool("words", false, "print what can follow these words")
			flags.Lookup("words").Hidden = true
			return func(c *call) error {
				if *words && len(c.args) > 0 {
					return printOffers(c.out, c.args)
				}
				script := map[string]styled{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[strings.Join(c.args, " ")]
				if script == "" {
					return usagef("name one shell: bash, zsh or fish")
				}
				c.out.write(script)
				return nil
			}
		},
	}
}

func printOffers(t *terminal, words []string) error {
	before, typed, stem := words[:len(words)-1], words[len(words)-1], ""
	// Bash splits --home=keep into three words, and the other shells leave it whole.
	if name, value, joined := strings.Cut(typed, "="); typed == "=" {
		typed = ""
	} else if joined && strings.HasPrefix(name, "--") {
		before, typed, stem = append(before, name), value, name+"="
	}
	before = slices.DeleteFunc(before, func(word string) bool { return word == "=" })
	none := error(exitStatus(exitFailed))
	for _, offer := range offers(before, strings.HasPrefix(typed, "-")) {
		if word, about, _ := strings.Cut(offer, "\t"); strings.HasPrefix(word, typed) {
			t.printf("%s%s\t%s\n", stem, word, about)
			none = nil
		}
	}
	return none
}

// offers lists what can come after these words. A tab parts a word from what it does.
func offers(before []string, wantsFlag bool) (list []string) {
	switch {
	case len(before) == 0 && wantsFlag:
		return []string{"--help", "--version"}
	case len(before) == 0, slices.Equal(before, []string{"help"}):
		for _, cmd := range commands() {
			list = append(list, cmd.name+"\t"+cmd.summary)
		}
		return list
	}
	cmd, err := lookUp(before[0])
	if err != nil || slices.Contains(before, "--") {
		return nil
	}
	flags, _ := cmd.flags()
	if name, isFlag := strings.CutPrefix(before[len(before)-1], "--"); isFlag {
		if f := flags.Lookup(name); f != nil && f.NoOptDefVal == "" {
			return flagValues(f)
		}
	}
	first, _, _ := strings.Cut(cmd.usage[0], " ")
	switch {
	case wantsFlag:
		for _, section := range flagSections(flags) {
			for _, f := range section.flags {
				_, about := describeFlag(f)
				list = append(list, "--"+f.Name+"\t"+about)
			}
		}
		return append(list, "--help\texplain this command")
	case flags.Parse(before[1:]) == nil && flags.NArg() > 0: // it has its first argument
		return nil
	case cmd.servers:
		return serverNames()
	case unicode.IsLower(rune(first[0])): // words to be typed as they stand
		for _, form := range cmd.usage {
			words, _, _ := strings.Cut(form, " ")
			list = append(list, strings.Split(words, "|")...)
		}
		return list
	}
	return nil
}

func flagValues(f *pflag.Flag) []string {
	switch f.Name {
	case "profile":
		return append(profiles.Builtins(), "none")
	case "server":
		return serverNames()
	}
	if arg, _ := pflag.UnquoteUsage(f); strings.Contains(arg, "|") {
		return strings.Split(arg, "|")
	}
	return nil
}

func serverNames() []string {
	store, err := openStore()
	if err != nil {
		return nil
	}
	names, _ := allNames(store) // a shell has nowhere to show an error
	return names
}

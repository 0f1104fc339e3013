package hostconfig

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A writer makes up configs: every shape of entry, in each format, laid out at random.
type writer struct{ *rand.Rand }

func (w writer) pick(options ...string) string { return options[w.IntN(len(options))] }

// some returns up to three spelled arguments.
func (w writer) some(format string) (words []string) {
	for range w.IntN(4) {
		spellings := []string{`"-y"`, `"--"`, `""`, `"a b"`, `"é#"`, `"${env:A}"`, `"\u00e9\\"`, `"], x"`, `8080`}
		if format != "json" {
			spellings = append(spellings, `'C:\x'`, `'"'`)
		}
		words = append(words, w.pick(spellings...))
	}
	return words
}

func (w writer) command() string {
	return w.pick(`"npx"`, `"npx -y x"`, `"npx  'a b'"`, `"/opt/My Tools/x"`, `"\u0078"`, `"no"`)
}

// shuffled returns the members that are not empty, in any order.
func (w writer) shuffled(members ...string) []string {
	members = slices.DeleteFunc(members, func(m string) bool { return m == "" })
	w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

func (w writer) json(entries int) string {
	gap := func() string { return w.pick("", " ", "\n\t", "\n    ", " /* c, */ ", " // c]\n") }
	group := func(open string, items []string, end string) string {
		text := open + gap() + strings.Join(items, ","+gap())
		if len(items) > 0 {
			text += w.pick("", "", ",")
		}
		return text + gap() + end
	}
	member := func(key, value string) string { return `"` + key + `"` + w.pick(":", ": ", " : ", ":\n") + value }
	var all []string
	for i := range entries {
		command, args := member("command", w.command()), w.pick("", member("args", "null"), member("args", group("[", w.some("json"), "]")))
		if w.IntN(5) == 0 {
			command, args = member("command", group("[", append([]string{`"x"`}, w.some("json")...), "]")), ""
		}
		all = append(all, member(fmt.Sprint("s", i), group("{", w.shuffled(command, args, w.pick("", member("env", `{"A":"1"}`))), "}")))
	}
	return gap() + group("{", []string{member(w.pick("mcpServers", "servers", "mcp"), group("{", all, "}"))}, "}") + gap()
}

func (w writer) toml(entries int) string {
	member := func(key, value string) string {
		return w.pick(key, key, `"`+key+`"`) + w.pick("=", " = ", "\t= ") + value
	}
	text, tables := "[mcp_servers]\n", ""
	for i := range entries {
		list := "[" + w.pick("", " ", "\n  ", " # c\n") + strings.Join(w.some("toml"), w.pick(",", ", ", ", # c\n\t")) + w.pick("]", "\n]")
		members := w.shuffled(member("command", w.pick(w.command(), `'x'`, `"""x"""`)), w.pick("", member("args", list)), w.pick("", member("env", `{A = "1"}`)))
		name, end := fmt.Sprint("s", i), w.pick("\n", " # c\n", "\n\n")
		switch w.IntN(3) {
		case 0:
			text += name + " = { " + strings.Join(members, ", ") + " }" + end
		case 1:
			text += name + "." + strings.Join(members, end+name+".") + end
		default:
			tables += "[mcp_servers." + name + "]" + end + strings.Join(members, end+w.pick("", "  ")) + end
		}
	}
	return text + tables
}

func (w writer) yaml(entries int) string {
	text, inList := "mcpServers:\n", w.IntN(2) == 0
	for i := range entries {
		words, head, end := w.some("yaml"), fmt.Sprintf("  s%d:\n    ", i), w.pick("\n    ", " # c\n    ", "\n\n    ")
		if inList {
			head = "  - "
		}
		command, flow := "command: "+w.pick(w.command(), "npx", "'x'"), "args: ["+strings.Join(words, w.pick(",", ", "))+"]"
		if w.IntN(4) == 0 {
			text += head + "{" + strings.Join(w.shuffled(command, w.pick("", flow), "name: n"), ", ") + "}\n"
			continue
		}
		block := strings.Join(append([]string{"args:"}, words...), end+w.pick("- ", "  - ", "-   "))
		text += head + strings.Join(w.shuffled(command, w.pick("", flow, block), w.pick("", "env: {A: 1}")), end) + "\n"
	}
	return text
}

func TestWrapThenUnwrapIsTheIdentity(t *testing.T) {
	for seed := range uint64(3000) {
		w := writer{rand.New(rand.NewPCG(seed, 0))}
		name, entries := w.pick("a.json", "a.toml", "a.yaml"), 1+w.IntN(3)
		text := map[string]func(int) string{"a.json": w.json, "a.toml": w.toml, "a.yaml": w.yaml}[name](entries)
		text = w.pick("", "\ufeff") + strings.ReplaceAll(w.pick(text, strings.TrimRight(text, "\n")), "\n", w.pick("\n", "\r\n"))

		wrapped, was := wrapAll(t, name, text)
		if n := strings.Count(wrapped, front[0]); n != entries {
			t.Fatalf("seed %d: %d of %d entries were wrapped in\n%s", seed, n, entries, wrapped)
		}
		if back := unwrapAll(t, name, wrapped, was); back != text {
			t.Fatalf("seed %d: %q\nwrapped %q\ncame back as %q", seed, text, wrapped, back)
		}
	}
}

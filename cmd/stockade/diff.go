package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// showDiff prints each field in which two descriptors differ. What is old and
// what is new shows in the margin, where a server's text cannot reach; colour
// or brackets then point at the words. A field's further lines are indented,
// so that none can pass for another field.
func showDiff(t *terminal, was, now json.RawMessage) {
	before, after := fieldsOf(was), fieldsOf(now)
	paths := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(paths)
	minus, plus, same := t.paint(red, "  - "), t.paint(green, "  + "), true
	for _, path := range slices.Compact(paths) {
		old, had := before[path]
		text, has := after[path]
		label := t.paint(dim, "%s", path)
		switch {
		case had && has && old == text:
			continue
		case had && has:
			left, right := markWords(t, old, text)
			t.wrap(minus, minus+"  ", label+" "+left)
			t.wrap(plus, plus+"  ", label+" "+right)
		case had:
			t.wrap(minus, minus+"  ", label+" "+t.paint(red, "%s", old))
		default:
			t.wrap(plus, plus+"  ", label+" "+t.paint(green, "%s", text))
		}
		same = false
	}
	if same {
		t.say("  ", "(only its spelling differs)")
	}
}

// fieldsOf flattens JSON into its leaves, each under its path and a colon.
func fieldsOf(body json.RawMessage) map[string]string {
	fields := map[string]string{}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) == nil {
		flatten(fields, "", value)
	} else if len(body) > 0 {
		fields[""] = string(body)
	}
	return fields
}

// maxPath keeps a long key from being repeated for each leaf below it.
const maxPath = 300

func flatten(fields map[string]string, path string, value any) {
	object, _ := value.(map[string]any)
	list, _ := value.([]any)
	switch {
	case len(path) > maxPath:
		fields[path+":"] = spell(value)
	case len(object) > 0:
		for key, member := range object {
			if key == "" || strings.ContainsAny(key, `.[]":`) || spellText(key) != `"`+key+`"` || strings.Contains(key, " ") {
				key = spellText(key)
			}
			flatten(fields, strings.TrimPrefix(path+"."+key, "."), member)
		}
	case slices.ContainsFunc(list, isNested):
		for i, element := range list {
			flatten(fields, fmt.Sprintf("%s[%d]", path, i), element)
		}
	case path == "":
		fields[path] = spell(value)
	default:
		fields[path+":"] = spell(value)
	}
}

func isNested(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// spell writes a value on one line.
func spell(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return spellText(v)
	case map[string]any:
		var parts []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, spellText(key)+": "+spell(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		parts := make([]string, len(v))
		for i, element := range v {
			parts[i] = spell(element)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return fmt.Sprint(value)
}

// spellText quotes text so that two texts never look alike for their white
// space, and so that no run of it can push words off the screen.
func spellText(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for text != "" {
		run := 1
		for run < len(text) && text[run] == text[0] {
			run++
		}
		switch first := text[0]; {
		case first == ' ' && run > 1:
			b.WriteString(" <" + strconv.Itoa(run) + "×space> ")
		case first == '\n' && run > 2:
			b.WriteString(" <" + strconv.Itoa(run) + "×newline> ")
		case first == '\n':
			b.WriteString(strings.Repeat(`\n`, run) + " ")
		case first == '\t':
			b.WriteString(strings.Repeat(`\t`, run))
		case first == '"' || first == '\\':
			b.WriteString(strings.Repeat(`\`+text[:1], run))
		default:
			b.WriteString(text[:run])
		}
		text = text[run:]
	}
	return string(sprintf(`%s"`, b.String()))
}

var diffWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^ "]+|.`) })

// markWords returns both texts, each with the words marked that the other lacks.
func markWords(t *terminal, was, now string) (left, right styled) {
	a, b := diffWord().FindAllString(was, -1), diffWord().FindAllString(now, -1)
	// Brackets would drown in a list's own, or in the quotes that a value gains.
	alike := was != "" && now != "" && !strings.ContainsAny(was[:1]+now[:1], "[{") && (was[0] == '"') == (now[0] == '"')
	var l, r strings.Builder
	mark := func(out *strings.Builder, plain, changed []string, colour style, brackets string) {
		out.WriteString(string(sprintf("%s", strings.Join(plain, ""))))
		text := strings.Join(changed, "")
		before, after, _ := strings.Cut(text, strings.TrimSpace(text))
		if t.colour || !alike {
			brackets = "%s"
		}
		if words := strings.TrimSpace(text); words != "" {
			text = before + string(t.paint(bold+";"+colour, brackets, words)) + after
		}
		out.WriteString(text)
	}
	i, j := 0, 0
	diffs := lcs.DiffLines(a, b)
	for n, d := range diffs {
		// Changes with only a space between them read as one.
		if n+1 < len(diffs) && strings.Join(a[d.End:diffs[n+1].Start], "") == " " {
			diffs[n+1].Start, diffs[n+1].ReplStart = d.Start, d.ReplStart
			continue
		}
		mark(&l, a[i:d.Start], a[d.Start:d.End], red, "[-%s-]")
		mark(&r, b[j:d.ReplStart], b[d.ReplStart:d.ReplEnd], green, "{+%s+}")
		i, j = d.End, d.ReplEnd
	}
	mark(&l, a[i:], nil, red, "")
	mark(&r, b[j:], nil, green, "")
	return styled(l.String()), styled(r.String())
}

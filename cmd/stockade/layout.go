package main

import (
	"strings"

	"golang.org/x/text/width"
)

// say prints a paragraph.
func (t *terminal) say(indent styled, format string, args ...any) {
	t.wrap(indent, indent, sprintf(format, args...))
}

// field prints a paragraph beside its label.
func (t *terminal) field(label styled, columns int, text styled) {
	if cells(label) >= columns {
		t.printf("%s\n", label)
		label = ""
	}
	t.wrap(pad(label, columns), pad("", columns), text)
}

// table prints rows under the first. The last column is plain text, and is cut to fit.
func (t *terminal) table(rows [][]styled) {
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], cells(row[i])+2)
		}
	}
	for n, row := range rows {
		var line styled
		for i, columns := range widths {
			line += pad(row[i], columns)
		}
		line += clip(string(row[last]), max(t.columns-cells(line), 8))
		if n == 0 {
			line = t.paint(dim, "%s", line)
		}
		t.printf("%s\n", line)
	}
}

// prose prints lines as paragraphs, except that an indented one is kept as it is.
func (t *terminal) prose(indent styled, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, " ") {
			t.printf("%s%s\n", indent, line)
		} else {
			t.say(indent, "%s", line)
		}
	}
}

// wrap prints text with first before its first line and rest before the others.
// It breaks a word that is too long, so that a server's text never reaches the
// left margin, where it could pass for ours.
func (t *terminal) wrap(first, rest, text styled) {
	var out strings.Builder
	line, used, empty := first, cells(first), true
	flush := func() {
		out.WriteString(strings.TrimRight(string(line), " ") + "\n")
		line, used, empty = rest, cells(rest), true
	}
	for _, word := range words(string(text), t.columns-cells(rest)) {
		size := cells(styled(word))
		if !empty && used+1+size > t.columns {
			flush()
		} else if !empty {
			line, used = line+" ", used+1
		}
		for used+size > t.columns {
			head, _ := fit(word, max(t.columns-used, 2))
			if joint := strings.LastIndexAny(head, "./"); joint > len(head)/2 { // of a path
				head = head[:joint+1]
			}
			line, word, size = line+styled(head), word[len(head):], size-cells(styled(head))
			flush()
		}
		line, used, empty = line+styled(word), used+size, false
	}
	flush()
	t.write(styled(out.String()))
}

// words splits text at spaces, except within a `command` that fits in room.
func words(text string, room int) []string {
	var out []string
	for fields := strings.Fields(text); len(fields) > 0; {
		n, span := 1, fields[0]
		for ; strings.Count(span, "`") == 1 && n < len(fields) && cells(styled(span)) <= room; n++ {
			span += " " + fields[n]
		}
		if strings.Count(span, "`") == 1 || cells(styled(span)) > room {
			n, span = 1, fields[0]
		}
		out, fields = append(out, span), fields[n:]
	}
	return out
}

// fit returns as much of text as fits in so many cells, and how many it takes.
func fit(text string, room int) (head string, used int) {
	escape := false
	for i, r := range text {
		size := 1
		switch kind := width.LookupRune(r).Kind(); {
		case escape || r == '\x1b':
			escape, size = r != 'm', 0
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			size = 2
		}
		if used+size > room {
			return text[:i], used
		}
		used += size
	}
	return text, used
}

func cells(text styled) int {
	_, n := fit(string(text), 2*len(text))
	return n
}

func pad(text styled, columns int) styled {
	return text + styled(strings.Repeat(" ", max(0, columns-cells(text))))
}

// clip shortens plain text to one line of so many cells.
func clip(text string, columns int) styled {
	line := sprintf("%s", strings.Join(strings.Fields(text), " "))
	if cells(line) <= columns {
		return line
	}
	head, _ := fit(string(line), columns-1)
	return styled(head + "…")
}

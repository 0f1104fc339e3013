package main

import (
	"bytes"
	"strings"
	"testing"
)

func TestProseBreaksWhereItHurtsLeast(t *testing.T) {
	for text, want := range map[string]string{
		"if so, run `stockade review a` now": "if so, run\n`stockade review a`\nnow\n",
		"inputSchema.properties.path.type":   "inputSchema.\nproperties.path.type\n",
		"a `stray quote is one more word":    "a `stray quote is\none more word\n",
		"`one that no line of these holds`":  "`one that no line of\nthese holds`\n",
	} {
		var out bytes.Buffer
		if (&terminal{w: &out, columns: 20}).say("", "%s", text); out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestAChangeShowsWhatStaysOnce(t *testing.T) {
	for _, c := range [][3]string{
		{"npx -y x", "/S run -- npx -y x", "  + /S run --\n    npx -y x\n"},
		{"/S run -- x ~/$A", "x ~/$A", "  - /S run --\n    x '~/$A'\n"},
		{"/old run -- x", "/new run -- x", "  - /old\n  + /new\n    run -- x\n"},
	} {
		var out bytes.Buffer
		if showChange(&terminal{w: &out, columns: 80}, strings.Fields(c[0]), strings.Fields(c[1])); out.String() != c[2] {
			t.Errorf("got %q, want %q", out.String(), c[2])
		}
	}
}

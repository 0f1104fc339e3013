package wrapping

import (
	"strings"
	"testing"
)

func TestLastWordsHoldTheCause(t *testing.T) {
	for _, c := range []struct {
		stderr, want string
		started      bool
	}{
		{"node:fs:573\n  return open(\n  ^\n\nError: ENOENT: no file\n    at open (node:fs:1)\n  code: 'ENOENT',\n}\n\nNode.js v20\n", "Error: ENOENT: no file", true},
		{"Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'TOKEN'\nstockade: a: blocked x\n", "KeyError: 'TOKEN'", true},
		{"usage: a DIR\nstockade: a: blocked x\n", "usage: a DIR", true},
		{"stockade: a: fetching x with npm\nstockade: a: npm error code E404\nstockade: a: npm error A complete log of this run\n", "npm error code E404", false},
	} {
		if got := strings.Join(lastLines(c.stderr, "stockade: a: ", c.started), "\n"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

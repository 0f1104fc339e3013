package mentions

import (
	"fmt"
	"testing"
)

func TestPaths(t *testing.T) {
	for arguments, want := range map[string]string{
		`{}`: `[] []`,
		`{"path":"my notes.md","content":"see /etc/passwd"}`:       `["my notes.md"] []`,
		`{"filePaths":["a","b"],"directories":["~/c"]}`:            `["a" "b" "~/c"] []`,
		`{"edits":[{"file":"a","text":"/b"}],"thought":"/home/u"}`: `["a"] []`,
		`{"uri":"file:///a%20b","url":"https://example.com/x"}`:    `["/a b"] []`,
		`{"command":"cat '$HOME/a'>b"}`:                            `[] ["cat" "~/a" "b"]`,
		`{"path":""`:                                               `[] []`,
	} {
		paths, words := Paths([]byte(arguments))
		if got := fmt.Sprintf("%q %q", paths, words); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

func BenchmarkNoPath(b *testing.B) {
	for b.Loop() {
		Paths([]byte(`{"message":"hello"}`))
	}
}

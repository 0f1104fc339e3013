package wire

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

func repeatsAKey(line string) bool {
	why := check([]byte(line), Server)
	return why != nil && why.Reason == "duplicate_key"
}

func TestARepeatedKeyIsFoundInAnObjectOfAnySize(t *testing.T) {
	for _, size := range []int{1, 31, 32, 33, 85, 86, 5000} {
		var members strings.Builder
		for i := range size {
			fmt.Fprintf(&members, `"k%d":{"k0":[{"k0":0}]},`, i)
		}
		for last, want := range map[string]bool{"other": false, "k0": true, `\u006b0`: true, fmt.Sprint("k", size-1): true} {
			if got := repeatsAKey(`{"x":{` + members.String() + ` "` + last + `" :0},"k0":0}`); got != want {
				t.Errorf("%s after %d keys: repeats = %v", last, size, got)
			}
		}
	}
}

func TestRepeatedKeysAreThoseThatTheDecoderFinds(t *testing.T) {
	g := tricky{rand.New(rand.NewPCG(1, 2))}
	lines := []string{`{"\ud800":0,"\ufffd":0}`, `{"\ud800":0,"\udc00":0}`, `{"":0,"":0}`, `{"\"":0,"\u0022":0}`, `{"a":{"b":0},"b":{"a":0}}`}
	for range 20_000 {
		lines = append(lines, `{"x":`+g.value(3)+`}`)
	}
	for _, line := range lines {
		var err error
		raw.Decode([]byte(line), false, func(d *jsontext.Decoder) { err = d.SkipValue() })
		if want := errors.Is(err, jsontext.ErrDuplicateName); (want || err == nil) && repeatsAKey(line) != want {
			t.Fatalf("%s: want repeats = %v", line, want)
		}
	}
}

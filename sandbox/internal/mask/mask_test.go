package mask

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	token   = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"
	standIn = "ghp_pLACEh0LDERpLACEh0LDERpLACEh0LDERpLA"
	awkward = `pa/ss+w&rd<"1`
)

func masker() *Masker { return new(Masker{}.With(token, standIn).With(awkward, "qwertyuiopasd")) }

func TestAPlaceholderHasTheShapeAlone(t *testing.T) {
	for value, shape := range map[string]string{
		token:                                  `ghp_[0-9A-Za-z]{36}`,
		"xoxb-1234567890-987654321-AbCdEfGh1x": `xoxb-\d{10}-\d{9}-[0-9A-Za-z]{10}`,
		"123e4567-e89b-12d3-a456-4266141740ff": `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		"sk-proj-ZYXWVUTS9876":                 `sk-proj-[0-9A-Z]{12}`,
		"patience":                             `[0-9a-z]{8}`,
		awkward:                                `[0-9A-Za-z]{13}`,
		"--------":                             `[0-9a-z]{8}`,
	} {
		if got := Placeholder(value); !regexp.MustCompile("^"+shape+"$").MatchString(got) || got == value || got == Placeholder(value) {
			t.Errorf("%s has the placeholder %s", value, got)
		}
	}
}

func TestEverySpellingIsMasked(t *testing.T) {
	for _, text := range []string{awkward, url.QueryEscape(awkward), url.PathEscape(awkward), `pa/ss+w\u0026rd\u003c\"1`, `pa\/ss+w&rd<\"1`, `pa/ss+w&rd<\"1`} {
		if got := masker().Text("<" + text + ">"); !strings.HasPrefix(got, "<qwertyuiopasd") || len(got) != len(text)+2 {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, user := range []string{"", "a", "ab"} {
		decoded, _ := base64.StdEncoding.DecodeString(masker().Text(base64.StdEncoding.EncodeToString([]byte(user + token + "!"))))
		if !bytes.Contains(decoded, []byte(standIn[:len(standIn)-1])) {
			t.Errorf("in base64 it reads %q", decoded)
		}
	}
}

func TestCommonEncodersAreKnown(t *testing.T) {
	m := Masker{}.With("Ab+c/d=e!f&g", "qwertyuiopas")
	for encoder, text := range map[string]string{
		"encodeURIComponent": "Ab%2Bc%2Fd%3De!f%26g", "Python's quote": "Ab%2Bc/d%3De%21f%26g", "HttpUtility": "Ab%2bc%2fd%3de!f%26g",
		"Gson": `Ab+c/d\u003de!f\u0026g`, "System.Text.Json": `Ab\u002Bc/d=e!f\u0026g`, "HTML": "Ab+c/d=e!f&amp;g",
	} {
		if got := m.Text(text); !strings.HasPrefix(got, "qwertyuiopas") {
			t.Errorf("of %s, %s is left", encoder, got)
		}
	}
}

func TestWhatIsHeldBackDoesNotTellAPasswordsSigns(t *testing.T) {
	one, other := Masker{}.With("pass!word", "qwertyuio"), Masker{}.With("pass$word", "qwertyuio")
	for c := range 256 {
		if text := []byte{'\n', byte(c)}; one.undecided(text) != other.undecided(text) {
			t.Errorf("%q tells them apart", text)
		}
	}
}

func TestAReadThatFailsShowsNoPartOfASecret(t *testing.T) {
	broken := errors.New("broken")
	in := iotest.DataErrReader(io.MultiReader(strings.NewReader(token+" "+token[:30]), iotest.ErrReader(broken)))
	if got, err := io.ReadAll(masker().Reader(in)); string(got) != standIn+" " || !errors.Is(err, broken) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestWhatIsHeldBackTellsNothing(t *testing.T) {
	m := Masker{}.With(token, standIn)
	for n := range len(token) {
		if right, wrong := m.undecided([]byte(" "+token[:n])), m.undecided([]byte(" "+standIn[:n])); right != wrong {
			t.Errorf("of %d bytes it holds %d if they are right, and %d if not", n, right, wrong)
		}
	}
	for _, text := range []string{"data: 1\n\n", `{"a":1}`, "tick"} {
		if held := m.undecided([]byte(text)); held > 0 {
			t.Errorf("%q waits for more", text)
		}
	}
}

// cut splits text into pieces of these sizes, and the rest.
func cut(text, sizes []byte) (parts [][]byte) {
	for _, size := range sizes {
		n := min(int(size), len(text))
		parts, text = append(parts, text[:n]), text[n:]
	}
	return append(parts, text)
}

func FuzzMask(f *testing.F) {
	f.Add([]byte("a "+token+token+" b"), []byte{5, 0, 1, 40}, "abababab")
	f.Add([]byte("ababababab"+awkward+token[:39]), []byte{1, 1, 1, 9}, "abababab")
	f.Add([]byte(token+"-and-more"), []byte{40}, token+"-and-more")
	f.Add([]byte(base64.StdEncoding.EncodeToString([]byte("me:"+token))), []byte{20}, "\xff\x00 \n\"é\\/")
	f.Fuzz(func(t *testing.T, text, sizes []byte, value string) {
		if len(value) < 8 || len(value) > 200 {
			return
		}
		m := masker().With(value, strings.Repeat("#", len(value)))
		want, parts := m.Text(string(text)), cut(text, sizes)
		if len(want) != len(text) || strings.Contains(want, token) {
			t.Fatalf("%q became %q", text, want)
		}
		if !slices.ContainsFunc(m.patterns, func(p pattern) bool { return bytes.Contains(text, p.secret) }) && want != string(text) {
			t.Fatalf("%q holds no secret, and became %q", text, want)
		}
		var readers []io.Reader
		var sent []byte
		for i, part := range parts {
			first := byte(0)
			if i == 0 {
				first = 2
			}
			if i == len(parts)-1 {
				first |= finalBit
			}
			readers, sent = append(readers, bytes.NewReader(part)), appendFrame(appendFrame(sent, finalBit|9, []byte(token)), first, part)
		}
		if got, err := io.ReadAll(m.Reader(iotest.DataErrReader(io.MultiReader(readers...)))); err != nil || string(got) != want {
			t.Errorf("in pieces it is %q, and not %q: %v", got, want, err)
		}
		if got := message(t, m.Messages(bytes.NewReader(sent))); got != want {
			t.Errorf("in fragments it is %q, and not %q", got, want)
		}
		_, _ = io.Copy(io.Discard, m.Messages(bytes.NewReader(text))) // any bytes at all end in an error, not a panic
	})
}

// message joins one binary message as a client would.
func message(t *testing.T, r io.Reader) (text string) {
	all, err := io.ReadAll(r)
	if err != nil || bytes.Contains(all, []byte(token)) {
		t.Fatalf("%q, %v", all, err)
	}
	for opcode := byte(2); ; {
		first, length, start := all[0], int(all[1]), 2
		switch length {
		case 126:
			length, start = int(all[2])<<8|int(all[3]), 4
		case 127:
			length, start = int(all[7])<<16|int(all[8])<<8|int(all[9]), 10
		}
		if first&controlBit == 0 {
			if first&^finalBit != opcode {
				t.Fatalf("a frame begins with %#x", first)
			}
			if text, opcode = text+string(all[start:start+length]), 0; first&finalBit != 0 {
				return text
			}
		}
		all = all[start+length:]
	}
}

func TestALargeFrameIsMaskedInFragments(t *testing.T) {
	padding := strings.Repeat(" ", maxFragment-10)
	sent := appendFrame(nil, finalBit|2, []byte(padding+token+padding+token))
	if got := message(t, masker().Messages(bytes.NewReader(sent))); got != padding+standIn+padding+standIn {
		t.Errorf("it became %q", strings.Fields(got))
	}
}

func TestAFrameThatCannotBeReadEndsTheStream(t *testing.T) {
	for _, frame := range []string{"\xc1\x01a", "\x81\x81\x00\x00\x00\x00a", "\x09\x01a"} {
		if got, err := io.ReadAll(masker().Messages(strings.NewReader(frame))); len(got) > 0 || !errors.Is(err, errFrame) {
			t.Errorf("%q: %q, %v", frame, got, err)
		}
	}
}

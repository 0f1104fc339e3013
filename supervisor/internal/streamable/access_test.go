package streamable

import (
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
	"testing"

	"stockade/supervisor/internal/mcpheader"
)

const token = "0123456789abcdef"

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	want, err := ParseTokens("ada " + token + "\nada next-" + token)
	must(t, err)
	got, err := ParseTokens("\ufeff# who may call\r\n\r\n  ada\t" + token + "  # old\r\nada next-" + token + " \r\n")
	must(t, err)
	if !maps.Equal(got, want) || got.name(bearer(http.Header{"Authorization": {"Bearer next-" + token}})) != "ada" {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadTokenFilesNameTheLineAndNoToken(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                       "no token",
		"\n" + token:                      "line 2: write a name",
		"ada = " + token:                  "line 1: write a name",
		"Ada " + token:                    "lower-case",
		"anonymous " + token:              "not \"anonymous\"",
		token + " ada":                    "at least 16",
		"ada \"" + token + "\"":           "without quotes",
		"ada " + token + "\nbob " + token: "line 2: an earlier line",
	} {
		if _, err := ParseTokens(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLoopbackNames(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1": true, "127.1.2.3": true, "::1": true, "LocalHost": true,
		"": false, "0.0.0.0": false, "::": false, "192.0.2.1": false, "localhost.example": false, "127.0.0.1.example": false,
	} {
		if isLoopback(host) != want {
			t.Errorf("isLoopback(%q) = %v", host, !want)
		}
	}
}

func TestHeadersRepeatValues(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"42", `42`}: true, {"42.0", `42`}: true, {"-7", `-7e0`}: true, {"true", `true`}: true, {"", `""`}: true, {"é", `"\u00e9"`}: true,
		{"0x2a", `42`}: false, {"42 43", `42`}: false, {"42.0", `"42"`}: false, {"True", `true`}: false, {"", `0`}: false,
		{"null", `null`}: false, {"[]", `[]`}: false, {"9007199254740992", `9007199254740993`}: false,
	} {
		if repeats(pair[0], decode([]byte(pair[1]))) != want {
			t.Errorf("repeats(%q, %s) = %v", pair[0], pair[1], !want)
		}
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add("\ufeffada " + token + " # note\r\n# more\nbob x")
	f.Fuzz(func(t *testing.T, text string) {
		tokens, err := ParseTokens(text)
		if err == nil && (tokens == nil || tokens.name("") != "") {
			t.Errorf("%q lets a caller in without a token", text)
		}
	})
}

func FuzzDecodeHeader(f *testing.F) {
	f.Add("=?base64?=")
	f.Add("=?base64?literal?=")
	f.Fuzz(func(t *testing.T, value string) {
		mcpheader.Decode(value)
		if got, ok := mcpheader.Decode("=?base64?" + base64.StdEncoding.EncodeToString([]byte(value)) + "?="); !ok || got != value {
			t.Errorf("%q came back as %q", value, got)
		}
	})
}

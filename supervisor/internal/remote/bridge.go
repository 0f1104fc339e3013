package remote

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"stockade/interpose"
)

// probeTimeout is how long a server has to show that it can be used without its bridge.
const probeTimeout = 5 * time.Second

// A Bridge is what the arguments of mcp-remote ask for.
type Bridge struct {
	Line
	LogsIn bool // some flags are about its own login
}

// The flags of mcp-remote that we can do without. Those that are not here, such
// as --ignore-tool and --header-command, leave the line to mcp-remote itself.
var (
	ignoredFlags = []string{"--allow-http", "--enable-proxy", "--silent", "--debug", "--no-oauth"}
	loginFlags   = []string{"--device-code", "--disable-resource-parameter"}
	loginValues  = []string{
		"--resource", "--authorize-param", "--static-oauth-client-info", "--static-oauth-client-metadata", "--client-metadata-url",
		"--host", "--callback-path", "--auth-timeout",
	}
)

// ParseBridge reads the arguments of mcp-remote, and reports whether it has understood them all.
func ParseBridge(args []string) (b Bridge, understood bool) {
	var words []string
	names := map[string]bool{}
	for ; len(args) > 0; args = args[1:] {
		flag, value := args[0], ""
		if slices.Contains([]string{"--header", "--transport", "--protocol"}, flag) || slices.Contains(loginValues, flag) {
			if args = args[1:]; len(args) == 0 {
				return b, false
			}
			value = args[0]
		}
		switch name, _, _ := strings.Cut(strings.ToLower(value), ":"); {
		case flag == "--header" && !names[name]: // of two it would send the last
			b.Headers, names[name] = append(b.Headers, value), true
		case !strings.HasPrefix(flag, "-"):
			words = append(words, flag)
		case len(words) == 0: // it takes its first other word for the URL, whatever that is
			return b, false
		case flag == "--transport" && b.Transport == "" && slices.Contains([]string{"http-first", "http-only", "sse-only"}, value):
			b.Transport = value
		case slices.Contains(loginFlags, flag), slices.Contains(loginValues, flag):
			b.LogsIn = true
		case flag == "--protocol" && value == "legacy", slices.Contains(ignoredFlags, flag):
		default:
			return b, false
		}
	}
	if len(words) == 0 || strings.Contains(words[0], "${") { // it fills in no variable there
		return b, false
	}
	b.URL = words[0]
	return b, len(words) == 1 || len(words) == 2 && strings.Trim(words[1], "0123456789") == "" // a port for its login
}

// Admits reports whether a server can be reached and asks for no login. It
// sends one ping outside any session, to which any other answer will do.
func Admits(ctx context.Context, opts Options) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c := Dial(opts)
	defer c.Close()
	res, err := c.post(ctx, interpose.NewRequest([]byte("0"), "ping", []byte("{}")), false)
	if err != nil {
		return false
	}
	defer res.Body.Close()
	return res.StatusCode != http.StatusUnauthorized
}

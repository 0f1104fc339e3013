package realworld

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
)

// installChrome puts Chromium where servers look for Google's build. It must
// follow goOffline, whose mount namespace keeps that from the machine.
func installChrome(t *testing.T) {
	must(t, unix.Mount("tmpfs", "/opt", "tmpfs", 0, "mode=755"))
	must(t, os.MkdirAll("/opt/google/chrome", 0o755))
	must(t, os.WriteFile("/opt/google/chrome/chrome", []byte("#!/bin/sh\nexec "+harness.Program(t, "chromium")+` "$@"`), 0o755))
}

// page serves a page whose title only a browser that runs scripts would see.
func page(t *testing.T) (url, grant string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><button onclick="document.title='pressed'">Press</button><script>document.title = 6 * 7007</script>`)
	}))
	t.Cleanup(server.Close)
	url = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return url, strings.TrimPrefix(url, "http://")
}

func TestPlaywrightDrivesChromium(t *testing.T) {
	u := serverUser(t, "playwright")
	l := fetched(t, u, "npx @playwright/mcp@latest")
	installChrome(t)
	granted, grant := page(t)
	other, _ := page(t)
	host := l.start("--net", grant)
	l.call(host, "browser_navigate", `{"url":"`+granted+`"}`, "42042")
	l.call(host, "browser_click", `{"target":"button"}`, "pressed")
	l.call(host, "browser_take_screenshot", `{}`, "image/png")
	if answer := host.Call("browser_navigate", `{"url":"`+other+`"}`); answer.OK() {
		t.Errorf("it reached a page that is not granted: %s", answer.Brief())
	}
}

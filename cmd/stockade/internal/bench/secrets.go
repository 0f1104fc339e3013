package main

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// secrets compares --secret with --env, under which the same bytes are only relayed.
func (b bench) secrets() {
	const token = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"
	const record = `{"id":12345,"title":"Pour the tea","state":"open","user":"ada"}` + "\n" // 64 bytes
	kibibyte := bytes.Repeat([]byte(record), 16)
	mebibyte := bytes.Repeat(kibibyte, 1024)
	host := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		mebibytes, _ := strconv.Atoi(r.URL.Path[1:])
		for range mebibytes {
			_, _ = w.Write(mebibyte) // the caller notices
		}
		_, _ = w.Write(kibibyte)
	}))
	host.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	host.StartTLS()
	defer host.Close()
	authority, address := filepath.Join(b.home, "host.pem"), strings.TrimPrefix(host.URL, "https://")
	check(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o644))
	b.env = []string{"TOKEN=" + token, "SSL_CERT_FILE=" + authority}
	caller := filepath.Join(filepath.Dir(b.minimal), "caller")
	lines := [][]string{
		{b.stockade, "run", "--name", "relayed", "--scope", "relayed", "--env", "TOKEN", "--net", address, "--", caller},
		{b.stockade, "run", "--name", "swapped", "--scope", "swapped", "--secret", "TOKEN=" + address, "--", caller},
	}
	get := func(s *session, version, mebibytes, times int) time.Duration {
		return s.time(1, fmt.Sprintf(`{"url":"%s/%d","times":%d,"version":%d}`, host.URL, mebibytes, times, version))[0] / time.Duration(times)
	}

	fmt.Print("\n| secrets | `--env` | `--secret` | more |\n|---|---|---|---|\n")
	row := func(what string, relayed, swapped samples) {
		fmt.Printf("| %s | %s | %s | %s |\n", what, relayed, swapped, samples{swapped.median() - relayed.median()})
	}
	relayed, swapped := b.inTurn(41, lines[0], lines[1])
	row("start to tool list", relayed, swapped)

	sessions := []*session{b.start(lines[0]), b.start(lines[1])}
	for version, name := range []string{"HTTP/1.1", "HTTP/2"} {
		var requests [2]samples
		for round := range 22 {
			for i, s := range sessions {
				if took := get(s, version+1, 0, 300); round > 0 { // the first connects
					requests[i] = append(requests[i], took)
				}
			}
		}
		row("a request for 1 KiB on a kept connection, in "+name, requests[0], requests[1])
	}
	for _, mebibytes := range []int{64, 1024} {
		fmt.Printf("| a download of %d MiB, and the peak memory |", mebibytes)
		for _, s := range sessions {
			fmt.Printf(" %s, %.0f MB |", samples{get(s, 1, mebibytes, 1)}, megabytes(s.cmd.Process.Pid, "status", "VmHWM"))
		}
		fmt.Println(" |")
	}
	for _, s := range sessions {
		s.stop()
	}
}

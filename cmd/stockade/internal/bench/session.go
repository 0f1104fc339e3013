package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A session plays the host. It parses no answer, so that it adds little itself.
type session struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
	line   []byte
	ready  time.Duration // from the start of the process to its tool list
}

func (b bench) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = filepath.Join(b.home, "work"), slices.Concat(b.env, []string{"HOME=" + b.home, "PATH=" + os.Getenv("PATH")})
	return cmd
}

func (b bench) start(argv []string) *session {
	s := &session{cmd: b.command(argv...)}
	out, err := s.cmd.StdoutPipe()
	check(err)
	s.in, err = s.cmd.StdinPipe()
	check(err)
	s.out, s.cmd.Stderr, s.cmd.WaitDelay = bufio.NewReaderSize(out, 64<<10), &s.stderr, time.Second
	began := time.Now()
	check(s.cmd.Start())
	s.request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, `"serverInfo"`)
	_, err = io.WriteString(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	check(err)
	s.request("tools/list", `{}`, `"name":"echo"`)
	s.ready = time.Since(began)
	return s
}

// request returns how long the answer took. A refusal that is not wanted ends the run: it would be quick.
func (s *session) request(method, params, want string) time.Duration {
	line := []byte(`{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}\n")
	began := time.Now()
	_, err := s.in.Write(line)
	for s.line = s.line[:0]; err == nil; s.line = s.line[:0] {
		for err = bufio.ErrBufferFull; err == bufio.ErrBufferFull; { //nolint:errorlint // ReadSlice returns it bare
			var chunk []byte
			chunk, err = s.out.ReadSlice('\n')
			s.line = append(s.line, chunk...)
		}
		took := time.Since(began)
		if bytes.Contains(s.line[:min(len(s.line), 64)], []byte(`"method"`)) || bytes.HasPrefix(s.line, []byte(unawaited)) {
			continue
		}
		if bytes.Contains(s.line, []byte(want)) && (want == refused || !bytes.Contains(s.line, []byte(`"isError":true`))) {
			return took
		}
		break
	}
	log.Fatalf("%q answered %s with %.300s (%v)\n%s", s.cmd.Args, method, s.line, err, s.stderr.String())
	return 0
}

const (
	unawaited = `{"jsonrpc":"2.0","id":2,`
	refused   = `"reason":"schema_unusable"`
)

// callUnawaited makes a call whose answer request passes over.
func (s *session) callUnawaited(arguments string) {
	_, err := io.WriteString(s.in, unawaited+`"method":"tools/call","params":{"name":"echo","arguments":`+arguments+"}}\n")
	check(err)
}

func (s *session) time(calls int, arguments string) (took samples) {
	for range calls {
		took = append(took, s.request("tools/call", `{"name":"echo","arguments":`+arguments+`}`, `"content"`))
	}
	return took
}

func (s *session) stop() {
	check(s.in.Close())
	_ = s.cmd.Wait() // only the time counts here
}

// pssBeside adds up the proportional memory of a process tree, leaving out the server.
func pssBeside(pid int, server []string) (mb float64) {
	if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); string(cmdline) == strings.Join(server, "\x00")+"\x00" {
		return 0
	}
	for _, child := range children(pid) {
		mb += pssBeside(child, server)
	}
	return mb + megabytes(pid, "smaps_rollup", "Pss")
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(text)) {
			n, _ := strconv.Atoi(child)
			pids = append(pids, n)
		}
	}
	return pids
}

func megabytes(pid int, file, field string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	check(err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(text)[1]), 64)
	check(err)
	return kib * 1024 / 1e6
}

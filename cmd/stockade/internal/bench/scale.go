package main

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// scale shows how stockade's cost grows with each thing that can be large.
func (b bench) scale() {
	fmt.Print("\n| scale | time | peak memory of a stockade process |\n|---|---|---|\n")
	row := func(what string, took samples, s *session) {
		fmt.Printf("| %s | %s | %.0f MB |\n", what, took, megabytes(s.cmd.Process.Pid, "status", "VmHWM"))
		s.stop()
	}
	start := func(tools, copy int) *session {
		return b.start(b.underStockade([]string{b.minimal, strconv.Itoa(tools)}, copy))
	}
	for _, mib := range []int{1, 10, 60} {
		s := start(1, 0)
		row(fmt.Sprintf("a result of %d MiB", mib), s.time(5, sized(mib<<20)), s)
	}
	for _, tools := range []int{300, 3000} {
		for _, which := range []string{"first", "later"} {
			s := start(tools, 0)
			row(fmt.Sprintf("a %s start with %d tools", which, tools), samples{s.ready}, s)
		}
	}

	var crowd []*session
	for i := range 30 {
		start(1, i).stop()
		crowd = append(crowd, start(1, i))
	}
	last := start(1, 29)
	row("a start beside 30 supervisors", samples{last.ready}, last)
	var busy sync.WaitGroup
	began := time.Now()
	for _, s := range crowd {
		busy.Go(func() { s.time(3000, small) })
	}
	busy.Wait()
	row("a small call, of 90,000 over 30 supervisors at once", samples{time.Since(began) / 90_000}, crowd[0])
	for _, s := range crowd[1:] {
		s.stop()
	}
	b.verifyLog()

	s := start(1, 0)
	row("a small call, of a million that are each logged", s.time(1_000_000, small), s)
	b.verifyLog()
}

// members compares results of very many tiny members with text of their size.
func (b bench) members() {
	fmt.Print("\n| a result of 8 MiB | time | times that of text |\n|---|---|---|\n")
	var text samples
	for _, shape := range []string{"text", "blocks", "structured", "block keys", "meta keys", "own keys"} {
		s := b.start(b.underStockade([]string{b.minimal, "1"}, 0))
		took := s.time(8, `{"shape":"`+shape+`"}`)[1:] // the server makes it for the first
		if s.stop(); text == nil {
			text = took
		}
		fmt.Printf("| %s | %s | %.1f |\n", shape, took, took.over(text))
	}
}

func (b bench) verifyLog() {
	began := time.Now()
	said, err := b.command(b.stockade, "log", "--verify").Output()
	check(err)
	fmt.Printf("| `log --verify` of %s | %s | |\n", regexp.MustCompile(`\d+ records`).Find(said), samples{time.Since(began)})
}

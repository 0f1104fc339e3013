package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// canAsk reports whether a person both sees the output and can answer.
func (t *terminal) canAsk() bool { return t.live && term.IsTerminal(int(os.Stdin.Fd())) }

// ask returns one of the choices, each of which has its own first letter. Enter
// alone, and the end of input, are the first choice: make that the safe one.
func (t *terminal) ask(question styled, choices ...string) string {
	answer, _ := t.choose(question, choices)
	return answer
}

// choose is ask for a default that is not the safe one: it tells Enter from the end of input.
func (t *terminal) choose(question styled, choices []string) (answer string, answered bool) {
	if t.answers == nil {
		t.answers = bufio.NewReader(os.Stdin)
	}
	menu := make([]string, len(choices))
	for i, choice := range choices {
		menu[i] = "[" + choice[:1] + "]" + choice[1:]
	}
	menu[0] = strings.ToUpper(menu[0][:2]) + menu[0][2:]
	for {
		t.printf("%s %s: ", t.paint(bold, "%s", question), strings.Join(menu, ", "))
		line, err := t.answers.ReadString('\n')
		if err != nil {
			t.printf("\n")
			return choices[0], false
		}
		for _, choice := range choices {
			if strings.HasPrefix(choice, strings.ToLower(strings.TrimSpace(line))) {
				return choice, true
			}
		}
	}
}

// ignoreKeys drops what is typed until done is called, so that an impatient Enter
// answers no later question. Answers that were typed ahead of the wait stay.
func ignoreKeys(keyboard *os.File) (done func()) {
	stdin := int(keyboard.Fd())
	ahead, _ := unix.Poll([]unix.PollFd{{Fd: int32(stdin), Events: unix.POLLIN}}, 0)
	return func() {
		if ahead == 0 {
			_ = unix.IoctlSetInt(stdin, unix.TCFLSH, unix.TCIFLUSH) // fails only where there is no terminal
		}
	}
}

func (t *terminal) redraws() bool { return t.live && os.Getenv("TERM") != "dumb" }

// waiting shows what takes its time, on one line that is gone once done returns.
func (t *terminal) waiting(what string) (done func()) {
	if !t.redraws() {
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	start := time.Now()
	return everySecond(func() {
		line := fmt.Sprintf("%s (%.0f s)", what, time.Since(start).Seconds())
		t.write(clearLine + t.paint(dim, "%s", clip(line, t.columns-1)))
	}, func() { t.write(clearLine) })
}

// everySecond calls tick in the background until stop, which then calls last.
func everySecond(tick, last func()) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(time.Second):
				tick()
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		stopping <- struct{}{} // taken only between ticks
		last()
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

// lazy compares an npx line that sleeps with the same server, installed and run by node.
func (b bench) lazy() {
	var installed struct{ Version string }
	manifest, err := os.ReadFile(b.tools + "/servers/node_modules/" + everything + "/package.json")
	check(err)
	check(json.Unmarshal(manifest, &installed))
	help, err := b.command(b.stockade, "run", "--help").Output()
	check(err)
	mode, flags := "eager", []string(nil) // all that an older binary can do
	if bytes.Contains(help, []byte("--start ")) {
		mode, flags = "lazy", []string{"--start", "lazy"}
	}
	line := slices.Concat([]string{b.stockade, "run"}, flags, []string{"--name", "npx", "--", "npx", "-y", everything + "@" + installed.Version})

	fetching := b
	fetching.env = os.Environ() // for the way to the registry
	fetching.start(line).stop()

	bare, wrapped := b.inTurn(21, b.everything(), line)
	bareMB, wrappedMB := b.ten(b.everything(), false), b.ten(line, mode == "lazy")
	fmt.Printf("\n| everything | plain node | `npx` line, %s | ratio |\n|---|---|---|---|\n", mode)
	fmt.Printf("| start to tool list | %s | %s | %.3f |\n", bare, wrapped, wrapped.over(bare))
	fmt.Printf("| ten, memory in all | %.0f MB | %.0f MB | %.3f |\n", bareMB, wrappedMB, wrappedMB/bareMB)
}

// ten returns the memory of ten copies that have been listed and never called, in MB.
func (b bench) ten(argv []string, asleep bool) (mb float64) {
	var running []*session
	for range 10 {
		running = append(running, b.start(argv))
	}
	time.Sleep(2 * time.Second)
	for _, s := range running {
		if asleep && children(s.cmd.Process.Pid) != nil {
			log.Fatalf("%q is not asleep", argv)
		}
		mb += pssBeside(s.cmd.Process.Pid, nil)
	}
	for _, s := range running {
		s.stop()
	}
	return mb
}

package main

import (
	"cmp"
	"encoding/json"
	"os"
	"time"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/inventory"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/internal/files"
)

var inventoryCommand = command{
	name:    "inventory",
	usage:   []string{"[flags]"},
	summary: "list the servers of every account on this machine",
	about: "Lists each server, protected or not, with its version, grants and last start, and the floor's digest. As root it covers every account, " +
		"and reads each one's files with that account's privileges. It starts no server, and lists no argument or secret. " +
		"`stockade report` merges the inventories of many machines.",
	example: "stockade inventory --json",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		own := flags.Bool("own", false, "cover only your own account, even as root")
		output := flags.String("output", "", "as root, replace this `FILE` with the JSON")
		asJSON := jsonFlag(flags)
		return func(c *call) (err error) {
			whole := os.Geteuid() == 0 && !*own
			if err := noArguments(c); err != nil {
				return err
			} else if *output != "" && !whole {
				return usagef("--output is for root's inventory of every account; for your own, redirect the output of --json")
			}
			ctx, stop := untilSignal()
			defer stop()
			var inv *inventory.Inventory
			reader := inventory.Reader{Stockade: buildVersion(), Machine: machineOf, Parse: parseRun, Warn: func(text string) { c.err.errorf("%s", text) }}
			if whole {
				inv, err = reader.All(ctx)
			} else {
				inv, err = reader.Own(ctx, os.Getenv("HOME"))
			}
			if err != nil {
				return err
			} else if *output == "" {
				return c.out.result(*asJSON, inv, true, func() { showInventory(c.out, inv) })
			}
			data, err := json.Marshal(inv)
			if err != nil {
				return err
			}
			return files.Replace(*output, []byte(escapeJSON(string(data))+"\n"), 0o600)
		}
	},
}

func showInventory(t *terminal, inv *inventory.Inventory) {
	t.printf("%s\n", t.paint(bold, "%s", inv.Machine))
	t.field("  floor", labelColumns, sprintf("%s %s", inv.Floor.Mode, cmp.Or(inv.Floor.Error, shortDigest(inv.Floor.Digest))))
	if !inv.Whole {
		t.field("  covers", labelColumns, "only your account; root sees all")
	}
	t.printf("\n")
	rows := [][]styled{{"ACCOUNT", "SERVER", "STATUS", "LAST START", "PROGRAM"}}
	var unread []styled
	for _, a := range append([]inventory.Account{{Name: everybody, Holdings: inv.System}}, inv.Accounts...) {
		for _, s := range a.Servers {
			program := s.Program
			if s.Version != "" {
				program = s.Package + "@" + s.Version
			}
			rows = append(rows, []styled{clip(a.Name, 16), clip(cmp.Or(s.Name, s.Entry), 24), showStatus(t, s.Status), lastStart(s.LastStart, s.Running), sprintf("%s", program)})
		}
		if a.Error != "" {
			unread = append(unread, sprintf("the account %s: %s", a.Name, a.Error))
		}
		for _, fault := range a.Unreadable {
			unread = append(unread, sprintf("%s: %s", fault.File, fault.Error))
		}
	}
	if len(rows) == 1 {
		t.printf("Found no MCP server.\n")
	} else {
		t.table(rows)
	}
	for _, line := range unread {
		t.wrap("", "  ", t.paint(red, "Cannot read ")+line)
	}
}

// everybody stands in a table for the account of an administrator's entry.
const everybody = "(all)"

func showStatus(t *terminal, status wrapping.Status) styled {
	if status == wrapping.Protected {
		return t.paint(green, "%s", status)
	}
	return t.paint(red, "%s", clip(string(status), 12))
}

func lastStart(at time.Time, running bool) styled {
	switch {
	case running:
		return "running"
	case at.IsZero():
		return "-"
	}
	return sprintf("%s", ago(at))
}

func shortDigest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }

package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var runCommand = command{
	name:    "run",
	usage:   []string{"[settings] -- COMMAND...", "[settings] --url URL [--header HEADER]..."},
	summary: "start a server for an IDE, confined and filtered",
	about: "Starts COMMAND in a sandbox and filters its messages. This is the line for an IDE's config: stdout carries protocol and nothing else. " +
		"It exits with the server's status, or 125 if it could not start the server.\n\n" +
		"With --url it connects to a remote server, and filters that. In the URL and in each header, ${NAME} stands for a variable.\n\n" +
		"Settings also come from ~/.config/stockade/config.toml and servers/NAME.toml beside it. Flags win, and lists add up.",
	example: "stockade run --name files -- \\\n  npx -y @modelcontextprotocol/server-filesystem .",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		settings := settingFlags(flags)
		return func(c *call) error {
			opts, err := c.options(settings)
			if err != nil {
				return err
			}
			// A host that has closed stdout or stderr must get an orderly end.
			// Not Ignore, which the server would inherit.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			store, err := openStore()
			if err != nil {
				c.err.errorf("%v", err)
				tellHost(err)
				return exitStatus(supervisor.NotStarted)
			}
			ctx, stop := untilSignal()
			defer stop()
			return exitStatus(store.Run(ctx, os.Stdin, os.Stdout, opts))
		}
	},
}

func tellHost(cause error) {
	ctx, stop := untilSignal()
	defer stop()
	supervisor.Refuse(ctx, os.Stdin, os.Stdout, cause)
}

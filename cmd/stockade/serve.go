package main

import (
	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var serveCommand = command{
	name:    "serve",
	usage:   []string{"--listen ADDR --token-file FILE [settings] -- COMMAND...", "--listen ADDR --issuer URL [settings] -- COMMAND...", "--listen ADDR --issuer URL [settings] --url URL"},
	summary: "offer a server over Streamable HTTP, confined and filtered",
	about: "Serves COMMAND at /mcp, for hosts that reach local servers only over HTTP. The sandbox, the filter and the settings are those of run.\n\n" +
		"Each line of the token file is a name and a token, which a host sends as \"Authorization: Bearer TOKEN\". " +
		"Each name gets a sandbox and a HOME of its own, and appears in the log.\n\n" +
		"With --issuer, it takes that OAuth server's access tokens too, and each subject gets the same. A token sees and calls only the tools that its scopes allow.",
	example: "(umask 077; echo \"me $(openssl rand -hex 32)\" >tokens)\n" +
		"stockade serve --listen 127.0.0.1:8080 --token-file tokens -- \\\n  npx -y @modelcontextprotocol/server-memory",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		var opts supervisor.ServeOptions
		flags.StringVar(&opts.Listen, "listen", "", "the loopback `ADDRESS` and port; port 0 takes a free one")
		flags.StringVar(&opts.TokenFile, "token-file", "", "the `FILE` of names and tokens")
		flags.BoolVar(&opts.NoAuth, "no-auth", false, "ask for no token: everyone on this machine may call")
		flags.StringVar(&opts.Resource.Issuer, "issuer", "", "take JWT access tokens from the OAuth server at `URL`")
		flags.StringVar(&opts.Resource.Audience, "audience", "", "the `AUDIENCE` that they must have; by default, the URL served")
		flags.StringArrayVar(&opts.Resource.RequireScopes, "require-scope", nil, "a `SCOPE` that every request needs")
		flags.StringArrayVar(&opts.Resource.ToolScopes, "tool-scope", nil, "as `GLOB=SCOPE`, a scope that some tools need")
		flags.StringArrayVar(&opts.Resource.ImpliedScopes, "implied-scope", nil, "as `BROAD=NARROW`, a scope that includes another")
		settings := settingFlags(flags)
		return func(c *call) (err error) {
			switch {
			case opts.Listen == "":
				return usagef("say where to serve, as in --listen 127.0.0.1:8080")
			case opts.TokenFile == "" && opts.Resource.Issuer == "" && !opts.NoAuth:
				return usagef("say who may call with --token-file FILE or --issuer URL, or let everyone on this machine with --no-auth")
			case opts.TokenFile != "" && opts.NoAuth:
				return usagef("give --token-file or --no-auth, not both")
			case opts.Resource.Issuer != "" && opts.NoAuth:
				return usagef("give --issuer or --no-auth, not both")
			}
			if err := opts.Resource.Check(); err != nil {
				return usageError{err}
			}
			if opts.Options, err = c.options(settings); err != nil {
				return err
			}
			store, err := openStore()
			if err != nil {
				return err
			}
			ctx, stop := untilSignal()
			defer stop()
			return store.Serve(ctx, opts)
		}
	},
}

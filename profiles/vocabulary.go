package profiles

import (
	"slices"
	"sync"
	"time"
)

// A Setting describes one word of the vocabulary that flags and files share.
type Setting struct {
	Name    string // the flag; a file writes "_" for "-"
	Arg     string // what help calls the value; empty for a switch
	Default string
	Help    string
	List    bool // values add up, and a [revoke] table subtracts

	field field
}

// Vocabulary returns every setting, in the order that help shows them.
func Vocabulary() []Setting { return slices.Clone(vocabulary()) }

var vocabulary = sync.OnceValue(func() []Setting {
	words := []Setting{
		{Name: "name", Arg: "NAME", Help: "what to call this server (default: from the program)",
			field: one(serverName, func(s *Settings) *string { return &s.Name })},
		{Name: "profile", Arg: "PROFILE", Help: "a built-in profile, a file, or none (default: by package name)",
			field: one(text, func(s *Settings) *string { return &s.Profile })},

		{Name: "read", Arg: "PATH", Help: "let it read this file or folder",
			field: many(grantPath, func(s *Settings) *[]string { return &s.Read })},
		{Name: "write", Arg: "PATH", Help: "let it read and write this file or folder",
			field: many(grantPath, func(s *Settings) *[]string { return &s.Write })},
		{Name: "home", Arg: "keep|ephemeral", Default: "keep", Help: "whether its private HOME lasts",
			field: one(choice(HomeKeep, HomeEphemeral), func(s *Settings) *Home { return &s.Home })},
		{Name: "net", Arg: "HOST[:PORT]", Help: "let it reach this host, *.domain or public (port 443 if omitted)",
			field: many(parseHostGrant, func(s *Settings) *[]HostGrant { return &s.Net })},
		{Name: "publish", Arg: "PORT", Help: "make its port reachable on this machine's loopback",
			field: many(port, func(s *Settings) *[]uint16 { return &s.Publish })},
		{Name: "env", Arg: "NAME[=VALUE]", Help: "pass this variable",
			field: many(variable, func(s *Settings) *[]string { return &s.Env }).keyedBy(variableName)},
		{Name: "secret", Arg: "NAME=HOST", Help: "give it a placeholder for this variable, which works only towards that host",
			field: many(parseSecretGrant, func(s *Settings) *[]SecretGrant { return &s.Secrets })},
		{Name: "allow-request", Arg: "'METHOD HOST/PATH'", Help: "let only such requests reach that host; * is a wildcard",
			field: many(ParseRequestRule, func(s *Settings) *[]RequestRule { return &s.AllowRequest })},
		{Name: "memory", Arg: "SIZE", Default: "2G", Help: "memory limit",
			field: one(memorySize, func(s *Settings) *int64 { return &s.Memory })},
		{Name: "cpus", Arg: "N", Default: "2", Help: "CPU limit, in cores",
			field: one(cores, func(s *Settings) *float64 { return &s.CPUs })},
		{Name: "pids", Arg: "N", Default: "1024", Help: "limit on processes and threads",
			field: one(count(1, 1<<22), func(s *Settings) *int64 { return &s.Pids })},
		{Name: "open-files", Arg: "N", Default: "4096", Help: "limit on open files",
			field: one(count(16, 1<<30), func(s *Settings) *int64 { return &s.OpenFiles })},
		{Name: "require-cgroups", Default: "false", Help: "refuse to start where limits cannot be enforced",
			field: one(onOff, func(s *Settings) *bool { return &s.RequireCgroups })},
		{Name: "backend", Arg: "native|gvisor|none", Default: "native", Help: "what confines it; none only filters",
			field: one(choice(BackendNative, BackendGVisor, BackendNone), func(s *Settings) *Backend { return &s.Backend })},
		{Name: "install-scripts", Default: "false", Help: "run a fetched package's install scripts, sandboxed",
			field: one(onOff, func(s *Settings) *bool { return &s.InstallScripts })},

		{Name: "start", Arg: "eager|lazy", Default: "eager", Help: "start it with its host, or at the first request that needs it",
			field: one(choice(StartEager, StartLazy), func(s *Settings) *Start { return &s.Start })},
		{Name: "restart", Default: "false", Help: "start it again after a crash, as a lazy one always is",
			field: one(onOff, func(s *Settings) *bool { return &s.Restart })},
		{Name: "idle-stop", Arg: "DURATION|off", Default: "off", Help: "stop it after so long without work, until it is needed again",
			field: one(orOff(duration(24*time.Hour)), func(s *Settings) *time.Duration { return &s.IdleStop })},
		{Name: "keeps-state", Default: "false", Help: "never stop it for being idle, as it keeps state in memory",
			field: one(onOff, func(s *Settings) *bool { return &s.KeepsState })},

		{Name: "first-use", Arg: "trust|review|signed", Default: "trust", Help: "pin what it offers at first sight, hold it all, or take only what is signed",
			field: one(choice(FirstUseTrust, FirstUseReview, FirstUseSigned), func(s *Settings) *FirstUse { return &s.FirstUse })},
		{Name: "auto-approve", Arg: "none|new|all", Default: "none", Help: "approve later descriptors without a review",
			field: one(choice(AutoApproveNone, AutoApproveNew, AutoApproveAll), func(s *Settings) *AutoApprove { return &s.AutoApprove })},
		{Name: "allow-tool", Arg: "GLOB", Help: "offer only these tools",
			field: many(glob, func(s *Settings) *Globs { return &s.AllowTool })},
		{Name: "deny-tool", Arg: "GLOB", Help: "never offer these tools",
			field: many(glob, func(s *Settings) *Globs { return &s.DenyTool })},
		{Name: "scope", Arg: "SCOPE", Default: "default", Help: "the servers that one model sees together",
			field: one(scope, func(s *Settings) *string { return &s.Scope })},
		{Name: "prefix", Arg: "PREFIX", Help: "put this before the names of its tools and prompts",
			field: one(prefix, func(s *Settings) *string { return &s.Prefix })},
		{Name: "collisions", Arg: "reject|host", Default: "reject", Help: "withhold contested tool names, or rely on the host to qualify them",
			field: one(choice(CollisionsReject, CollisionsHost), func(s *Settings) *Collisions { return &s.Collisions })},
		{Name: "own", Arg: "TOOL", Help: "let it use this name of a host's built-in tool",
			field: many(text, func(s *Settings) *[]string { return &s.Own })},
		{Name: "untrusted", Arg: "GLOB", Help: "label these tools as returning text that anyone may have written",
			field: many(glob, func(s *Settings) *Globs { return &s.Untrusted })},
		{Name: "sensitive", Arg: "GLOB", Help: "label these tools as returning private data",
			field: many(glob, func(s *Settings) *Globs { return &s.Sensitive })},
		{Name: "consequential", Arg: "GLOB", Help: "label these tools as able to send data out, act elsewhere or run commands",
			field: many(glob, func(s *Settings) *Globs { return &s.Consequential })},
		{Name: "resource-arg", Arg: "ARGUMENT", Help: "count each value of this argument, such as a repository, as a source of its own",
			field: many(text, func(s *Settings) *[]string { return &s.ResourceArgs })},
		{Name: "cross-resource", Arg: "GLOB", Help: "these tools or arguments reach past the resource that a call names",
			field: many(glob, func(s *Settings) *Globs { return &s.CrossResource })},
		{Name: "taint", Arg: "ask|strict|log", Default: "ask", Help: "ask a person when all three risks meet, when untrusted meets consequential, or never",
			field: one(choice(TaintAsk, TaintStrict, TaintLog), func(s *Settings) *Taint { return &s.Taint })},
		{Name: "taint-window", Arg: "DURATION", Default: "30m", Help: "how long its output counts as being before the model",
			field: one(duration(24*time.Hour), func(s *Settings) *time.Duration { return &s.TaintWindow })},
		{Name: "arguments", Arg: "coerce|strict|off", Default: "coerce", Help: "how arguments are held to the tool's schema",
			field: one(choice(ArgumentsCoerce, ArgumentsStrict, ArgumentsOff), func(s *Settings) *Arguments { return &s.Arguments })},
		{Name: "state-ttl", Arg: "DURATION", Default: "10m", Help: "how long a question to the user may wait for its answer",
			field: one(duration(24*time.Hour), func(s *Settings) *time.Duration { return &s.StateTTL })},
		{Name: "revisions", Arg: "DATE,...", Default: "all", Help: "protocol revisions to accept",
			field: one(revisions, func(s *Settings) *[]string { return &s.Revisions }).joined()},
		{Name: "allow-method", Arg: "METHOD", Help: "admit this method, which stockade does not know or check",
			field: many(text, func(s *Settings) *[]string { return &s.AllowMethod })},
		{Name: "sampling", Default: "false", Help: "allow constrained sampling (deprecated in MCP, as are roots and logging)",
			field: one(onOff, func(s *Settings) *bool { return &s.Sampling })},
		{Name: "sampling-endpoint", Arg: "URL", Help: "an OpenAI-compatible API that answers sampling instead of the host",
			field: one(endpoint, func(s *Settings) *string { return &s.SamplingURL })},
		{Name: "sampling-model", Arg: "MODEL", Help: "the model to ask that API for",
			field: one(text, func(s *Settings) *string { return &s.SamplingLLM })},
		{Name: "sampling-key-env", Arg: "NAME", Help: "the variable that holds that API's key",
			field: one(bareVariable, func(s *Settings) *string { return &s.SamplingKey })},

		{Name: "oauth-client-id", Arg: "ID", Help: "log in as this registered client, or by this metadata document",
			field: one(text, func(s *Settings) *string { return &s.OAuth.ClientID })},
		{Name: "oauth-secret-env", Arg: "NAME", Help: "the variable or stored secret that holds that client's secret",
			field: one(bareVariable, func(s *Settings) *string { return &s.OAuth.SecretEnv })},
		{Name: "oauth-callback", Arg: "URL", Help: "the redirect address that the client was registered with",
			field: one(oauthAddress, func(s *Settings) *string { return &s.OAuth.Callback })},
		{Name: "oauth-scope", Arg: "SCOPE", Help: "ask for only these scopes, whatever the server wants",
			field: many(oauthScope, func(s *Settings) *[]string { return &s.OAuth.Scopes })},
		{Name: "oauth-issuer", Arg: "URL", Help: "trust this issuer, whichever the server names",
			field: one(oauthAddress, func(s *Settings) *string { return &s.OAuth.Issuer })},
		{Name: "oauth-resource", Arg: "URI", Help: "ask for a token for this audience, or none",
			field: one(text, func(s *Settings) *string { return &s.OAuth.Resource })},
		{Name: "oauth-param", Arg: "NAME=VALUE", Help: "add this to the request for a login",
			field: many(oauthParam, func(s *Settings) *[]string { return &s.OAuth.Params })},

		{Name: "log-export", Arg: "journald|syslog", Help: "send the audit log there too",
			field: many(parseExport, func(s *Settings) *[]Export { return &s.LogExport })},
	}
	for i := range words {
		words[i].List = words[i].field.list
	}
	return words
})

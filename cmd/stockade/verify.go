package main

import (
	"slices"

	"github.com/spf13/pflag"

	"stockade/interpose"
	"stockade/supervisor"
)

var verifyCommand = command{
	name:    "verify",
	usage:   []string{"[flags] [FILE...]"},
	summary: "check signed manifests and attested tools",
	about: "Checks each FILE, a manifest or tools with an _attestation, or with none every installed manifest. It starts no server and needs no network. " +
		"It exits with 1 unless every signature is valid. To see whether a manifest fits a server, use `stockade inspect`.",
	example: "stockade verify --trust security-2027.pub memory.json",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		trust := flags.StringArray("trust", nil, "trust the public key in this `FILE`, in place of the installed ones")
		asJSON := jsonFlag(flags)
		return withStore(nil, func(c *call, store *supervisor.Store) error {
			results, err := store.Verify(c.args, *trust)
			if err != nil {
				return err
			}
			ok := !slices.ContainsFunc(results, func(v supervisor.Signature) bool { return !v.OK() })
			report := struct {
				Version    int                    `json:"version"`
				OK         bool                   `json:"ok"`
				Signatures []supervisor.Signature `json:"signatures"`
			}{jsonVersion, ok, results}
			return c.out.result(*asJSON, report, ok, func() { showSignatures(c.out, results) })
		})
	},
}

func showSignatures(t *terminal, results []supervisor.Signature) {
	if len(results) == 0 {
		t.say("", "No manifest is installed. They go in /etc/stockade/manifests or ~/.config/stockade/manifests, in files that end in .json.")
	}
	for _, v := range results {
		colour, what := red, sprintf("%s", v.File)
		if v.OK() {
			colour = green
		}
		if v.Tool != "" {
			what += sprintf(": tool %s", v.Tool)
		}
		t.field(t.paint(colour, "%s", v.Status), labelColumns, what)
		var notes []string
		if v.Manifest != nil && v.Status != "bad" {
			notes = append(notes, describeManifest(v.Manifest))
		}
		if v.Covers == interpose.CoversCore {
			notes = append(notes, "only its name, description and inputSchema are signed")
		}
		if v.Key != "" {
			notes = append(notes, "key "+v.Key)
		} else if v.Status == "unknown_key" {
			notes = append(notes, "install its signer's public key, or give that with --trust")
		}
		for _, note := range append(notes, v.Detail) {
			if note != "" {
				t.field("", labelColumns, t.paint(dim, "%s", note))
			}
		}
	}
}

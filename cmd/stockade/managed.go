package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/managed"
	"stockade/cmd/stockade/internal/wrapping"
)

var managedCommand = command{
	name:    "managed",
	usage:   []string{"[flags] --output FOLDER LIST"},
	summary: "write each IDE's managed config and allow-list",
	about: "Reads LIST, an MCP config in any IDE's format, and writes each IDE's system-wide config and allow-list under FOLDER, for you to ship. " +
		"Each server is behind stockade, with the same command line on every machine. Other settings in those files are kept.",
	example: "echo '{\"mcpServers\": {\"notes\": {\"command\": \"/opt/notes\"}}}' > servers.json\n" +
		"stockade managed --output fleet servers.json",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		output := flags.String("output", "", "the `FOLDER` that stands for / on your machines")
		hosts := flags.StringSlice("host", nil, "only for this `HOST`: "+strings.Join(managed.HostIDs(), ", "))
		binary := flags.String("binary", wrapping.Packaged, "the `PATH` of stockade on your machines")
		asJSON := jsonFlag(flags)
		return func(c *call) error {
			switch {
			case len(c.args) != 1 || *output == "":
				return usagef("name one list of servers, and a folder with --output")
			case !filepath.IsAbs(*binary) || hostconfig.HasReference(*binary):
				return usagef("--binary takes a full path, with no variable")
			case slices.ContainsFunc(*hosts, func(id string) bool { return !slices.Contains(managed.HostIDs(), id) }):
				return usagef("--host takes one of: %s", strings.Join(managed.HostIDs(), ", "))
			case len(*hosts) == 0:
				*hosts = managed.HostIDs()
			}
			servers, err := managed.Read(c.args[0])
			if err != nil {
				return err
			}
			written, err := managed.Write(*output, *binary, *hosts, servers)
			if err != nil {
				return err
			}
			for _, s := range servers {
				if s.HasSecret {
					c.err.errorf("%s seems to hold a secret, and every user can read these files: write it as ${NAME} in env or a header", s.Key)
				}
			}
			return c.out.result(*asJSON, struct {
				Version int            `json:"version"`
				Written []managed.File `json:"written"`
			}{jsonVersion, written}, true, func() {
				for _, f := range written {
					c.out.printf("Wrote %s\n", f.Path)
				}
			})
		}
	},
}

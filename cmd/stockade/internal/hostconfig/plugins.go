package hostconfig

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/document"
	"stockade/internal/files"
)

// A Plugin is a package that brings servers to a host. Gemini CLI calls it an
// extension, and Kiro a power.
type Plugin struct {
	Name, Market string
	Dir          string
	inPlace      bool // the host runs it from the user's own folder, and keeps no copy
	inMarket     bool // its marketplace's list declares its servers
}

// ID is what its host calls it.
func (p *Plugin) ID() string { return strings.TrimSuffix(p.Name+"@"+p.Market, "@") }

// pluginFiles reads the files that declare the servers of the plugins that are
// on. own are the entries of the user's configs for this host.
func (h Host) pluginFiles(env Env, projects []string, own []*Entry) (all []Found) {
	on, markets := h.readSwitches(env, projects)
	plugins := slices.DeleteFunc(append(h.installed(env), h.listedPlugins(env)...), func(p Plugin) bool { is, said := on[p.ID()]; return said && !is })
	for _, id := range slices.Sorted(maps.Keys(on)) {
		name, market, _ := strings.Cut(id, "@")
		if !on[id] || markets[market].dir == "" {
			continue
		}
		p := Plugin{Name: name, Market: market, Dir: markets[market].dir, inMarket: true}
		for _, list := range env.glob([]string{".claude-plugin/marketplace.json", ".github/plugin/marketplace.json"}, []string{p.Dir}) {
			found := load(&File{Path: list, Host: h, Discovered: true, Plugin: &p, env: env})
			all = append(all, found)
			source := found.declaration().Get("source").String()
			if source != "" && markets[market].local && !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.ID() == id }) {
				plugins = append(plugins, Plugin{Name: name, Market: market, Dir: filepath.Join(p.Dir, source), inPlace: true})
			}
		}
	}
	for _, p := range plugins {
		all = append(all, h.filesOf(&p, env, own)...)
	}
	return all
}

// installed returns the plugins in the host's own folders.
func (h Host) installed(env Env) (plugins []Plugin) {
	for _, pattern := range h.Plugins {
		words := strings.Split(pattern, "/")
		for _, dir := range env.glob([]string{strings.NewReplacer("{name}", "*", "{market}", "*").Replace(pattern)}, nil) {
			names := strings.Split(dir, "/")
			at := func(word string) string {
				if i := slices.Index(words, word); i >= 0 {
					return names[len(names)-len(words)+i]
				}
				return ""
			}
			p := Plugin{Name: at("{name}"), Market: at("{market}"), Dir: dir, inPlace: strings.Contains(pattern, "/skills/")}
			if p.Market == "_direct" { // Copilot CLI, for one from no marketplace
				p.Market = ""
			}
			if install := peek(dir + "/.gemini-extension-install.json"); install.Get("type").String() == "link" {
				p.Dir, p.inPlace = install.Get("source").String(), true
			}
			// Claude Code keeps a replaced or removed version for two weeks.
			if filepath.IsAbs(p.Dir) && !exists(dir+"/.orphaned_at") {
				plugins = append(plugins, p)
			}
		}
	}
	return plugins
}

// listedPlugins returns those that VS Code has installed, or was pointed to.
func (h Host) listedPlugins(env Env) (plugins []Plugin) {
	for _, path := range env.glob(h.Installs, nil) {
		root := peek(path)
		for _, item := range listed(root.Get("installed")) {
			if uri, err := url.Parse(item.Get("pluginUri").String()); err == nil && filepath.IsAbs(uri.Path) {
				plugins = append(plugins, Plugin{Name: cmp.Or(item.Get("name").String(), filepath.Base(uri.Path)), Dir: uri.Path})
			}
		}
		for _, location := range root.Get("chat.pluginLocations").All("*") {
			if dir := files.Abs(location.Key, env.Home, ""); filepath.IsAbs(dir) && location.Text != "false" {
				plugins = append(plugins, Plugin{Name: filepath.Base(dir), Dir: dir, inPlace: true})
			}
		}
	}
	return plugins
}

type market struct {
	dir   string
	local bool // it is a folder of the user's, and no copy
}

// readSwitches returns the plugins that are on anywhere, or else off for the
// user, and the marketplaces by name.
func (h Host) readSwitches(env Env, projects []string) (on map[string]bool, markets map[string]market) {
	on, markets = map[string]bool{}, map[string]market{}
	for _, dir := range env.glob(h.Markets, nil) {
		markets[filepath.Base(dir)] = market{dir: dir}
	}
	users := env.glob(h.Switches, nil)
	for _, path := range env.glob(h.Switches, projects) {
		root := peek(path)
		for _, s := range slices.Concat(find(root, "enabledPlugins.*"), find(root, "plugins.*.enabled")) {
			if is := s.node.Text != "false"; is || slices.Contains(users, path) {
				on[s.star] = on[s.star] || is
			}
		}
		for _, m := range find(root, "extraKnownMarketplaces.*.source.path") {
			if filepath.IsAbs(m.node.Text) {
				markets[m.star] = market{m.node.Text, true}
			}
		}
	}
	return on, markets
}

// filesOf reads a plugin's usual files, and those that its manifest names.
func (h Host) filesOf(p *Plugin, env Env, own []*Entry) (all []Found) {
	keys := map[string]bool{} // one that serves several hosts says the same in several files
	for _, e := range own {
		keys[e.Key] = keys[e.Key] || h.Overrides && e.Kind == Stdio && filepath.Ext(e.File.Path) == ".json"
	}
	paths := env.glob(h.Inside, []string{p.Dir})
	for i, usual := 0, len(paths); i < len(paths); i++ {
		found := load(&File{Path: paths[i], Host: h, Discovered: !p.inPlace, Plugin: p, env: env})
		for _, e := range found.Entries {
			e.Shadowed, keys[e.Key] = keys[e.Key], keys[e.Key] || e.Managed && e.Kind == Stdio
		}
		all = append(all, found)
		refs := found.declaration().Get("mcpServers")
		for _, ref := range slices.Concat(listed(refs), listed(refs.Get("paths"))) {
			if path := filepath.Join(p.Dir, ref.Text); i < usual && ref.Is(document.Scalar) && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return all
}

// declaration returns the part of a plugin's file that speaks of that plugin.
func (f *File) declaration() *document.Node {
	if f.doc == nil {
		return nil
	} else if !f.Plugin.inMarket {
		return f.doc.Root
	}
	plugins := listed(f.doc.Root.Get("plugins"))
	if i := slices.IndexFunc(plugins, func(n *document.Node) bool { return n.Get("name").String() == f.Plugin.Name }); i >= 0 {
		return plugins[i]
	}
	return nil
}

// pluginTables returns where a plugin's file has servers. One that is no
// manifest may have them at its top.
func (f *File) pluginTables() (places []place) {
	root := f.declaration()
	if entry := root.Get("server").Get("mcp_config"); entry != nil { // Claude Desktop's, which has just one
		entry.Key = cmp.Or(root.Get("name").String(), f.Plugin.Name)
		return []place{{node: &document.Node{Children: []*document.Node{entry}}}}
	}
	servers := root.Get("mcpServers")
	if !root.Get("name").Is(document.Scalar) {
		servers = cmp.Or(servers, root.Get("mcp_servers"), root)
	}
	for _, node := range listed(servers) {
		places = append(places, place{node: node})
	}
	return places
}

// listed returns the items of a list, and any other value by itself.
func listed(node *document.Node) []*document.Node {
	if node.Is(document.List) {
		return node.Children
	} else if node == nil {
		return nil
	}
	return []*document.Node{node}
}

// peek reads a host's own record. One that cannot be read turns no plugin off.
func peek(path string) *document.Node {
	if data, err := files.ReadRegular(os.OpenFile, path, document.MaxSize); err == nil {
		if doc, err := document.Parse(path, data); err == nil {
			return doc.Root
		}
	}
	return nil
}

package profiles

import (
	"maps"
	"slices"
	"strings"
)

// FromRun is the source of the settings that a `docker run` line stands for.
const FromRun = "its docker run line"

// OutsideContainer returns a value of --net with localhost for the names by which a container knows its machine.
func OutsideContainer(grant string) string {
	host, _, _ := strings.Cut(grant, ":")
	if strings.EqualFold(host, "host.docker.internal") || strings.EqualFold(host, "host.containers.internal") {
		return "localhost" + grant[len(host):]
	}
	return grant
}

// layerForImage grants no path, as those that the server names are the image's own.
// An image has its own defaults too, so ours only say where it will connect.
func (p *profile) layerForImage(l Launch) Layer {
	s := p.server
	for _, name := range slices.Sorted(maps.Keys(s.Defaults)) {
		if l.getenv(name) == "" {
			l.Environ = append(slices.Clip(l.Environ), name+"="+s.Defaults[name])
		}
	}
	p.server = serverTable{Net: s.Net, NetDefault: s.NetDefault}
	layer := p.layerFor(l)
	// A value that suits the package need not suit the image.
	layer.Set["env"] = slices.DeleteFunc(layer.Set["env"], func(variable string) bool { return strings.Contains(variable, "=") })
	if l.Offline {
		delete(layer.Set, "net")
	}
	return layer
}

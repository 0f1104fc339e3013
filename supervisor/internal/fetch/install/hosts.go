package install

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
)

// hostsOf returns where a spec that is a URL, or npm's shorthand for one, says
// its package lies.
func hostsOf(spec launcher.Spec) (hosts []profiles.HostGrant) {
	text := spec.Text
	if spec.Name != "" {
		return nil
	}
	if owner, repo, _ := strings.Cut(strings.TrimPrefix(text, "github:"), "/"); launcher.IsNodeName(owner) && repo != "" {
		text = "https://github.com/"
	}
	if before, _, isURL := strings.Cut(text, "://"); isURL { // "NAME @ " or "git+" may come first
		if url := text[strings.LastIndexAny(before, "@+ ")+1:]; strings.HasPrefix(url, "http") {
			hosts = profiles.HostsIn(url)
		}
	}
	if slices.Contains(hosts, profiles.HostGrant{Host: "github.com", Port: 443}) {
		hosts = append(hosts, profiles.HostGrant{Host: "codeload.github.com", Port: 443}) // its archives
	}
	return hosts
}

// untilBlocked runs a step, but stops it at the first name that it is refused,
// and returns that. Only the user's settings may name an address, or this machine.
func (in *installer) untilBlocked(ctx context.Context, s step) (host profiles.HostGrant, blocked bool, err error) {
	attempt, stop := context.WithCancel(ctx)
	defer stop()
	first := make(chan profiles.HostGrant, 1)
	s.stopsAt = func(host profiles.HostGrant) bool {
		if _, err := netip.ParseAddr(host.Host); err == nil || !strings.Contains(host.Host, ".") {
			return false
		}
		select {
		case first <- host:
			stop()
		default:
		}
		return true
	}
	err = in.run(attempt, s)
	select {
	case host = <-first:
		return host, true, nil
	default:
		return host, false, err
	}
}

// maxLearned allows for a default index, its file host and a redirect or two.
const maxLearned = 4

// learn asks the manager where its registry keeps files. The probe must fetch
// one package by name, without its dependencies: every host that it then tries
// comes from the manager or the registry, and none from a package's author.
func (in *installer) learn(ctx context.Context, probe []string) error {
	for range maxLearned {
		host, blocked, err := in.untilBlocked(ctx, step{access: private, argv: probe, quiet: true})
		if !blocked {
			return err
		}
		in.hosts = append(in.hosts, host)
	}
	return nil
}

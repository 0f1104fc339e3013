package spec

import (
	"stockade/profiles"
	"stockade/sandbox"
)

// RemoteBackend is the backend in the plan of a remote server. No sandbox has it.
const RemoteBackend = "remote"

// planRemote is in place of a sandbox's plan. Under the floor, the variables that
// the line sends count as granted, and so does its host unless a rule allows the URL.
func (r *resolver) planRemote() error {
	endpoint, err := r.facts.Target.Remote.Endpoint(r.variable)
	if err != nil {
		return err
	}
	const source = "its --url or --header"
	if !r.Floor.AllowsURL(r.facts.Program) {
		r.judgeLine("net", profiles.Value{Text: endpoint.Grant.String(), Source: source})
	}
	for _, name := range endpoint.Variables {
		r.judgeLine("env", profiles.Value{Text: name, Source: source})
	}
	if r.Refusal() == nil {
		r.Remote, r.Plan = endpoint, &sandbox.Plan{Backend: RemoteBackend}
	}
	return nil
}

// variable looks up a name in a remote server's line: among those granted, and then in the caller's environment.
func (r *resolver) variable(name string) (string, bool) {
	if value, set := r.Granted[name]; set {
		return value, true
	}
	value, set := r.Host[name]
	return value, set
}

// implyRemote labels a remote server's tools, unless its profile does: anyone may
// have written what it says, and whatever it is sent has left the machine.
func (r *resolver) implyRemote(implied map[string][]string) {
	for _, grant := range profiles.HostsIn(r.facts.Program.Remote) {
		implied["net"] = []string{grant.String()}
	}
	if len(r.Profile.Set["untrusted"])+len(r.Profile.Set["consequential"]) == 0 {
		implied["untrusted"], implied["consequential"] = []string{"*"}, []string{"*"}
	}
}

package report

import (
	"cmp"
	"encoding/json"
	"slices"

	"stockade/interpose"
	"stockade/supervisor"
)

// A Route leads from the name that a host sees to one tool of one server.
type Route struct {
	Qualified string            `json:"qualified_name"`
	Server    string            `json:"server"`
	Public    string            `json:"public_name"`
	Scope     string            `json:"scope"`
	State     string            `json:"state"` // "served", or the reason why not
	Digest    string            `json:"digest"`
	By        string            `json:"approved_by,omitempty"`
	Labels    []interpose.Label `json:"labels"`

	tool string
	body json.RawMessage
}

const served = "served"

// callable is also true of a held change, as the server can go back to what was approved.
func (r Route) callable() bool {
	return r.State == served || r.By != "" && (r.State == "pin_changed" || r.State == "poisoned")
}

// CountTools says how many of a server's known tools its host gets, and how many it does not.
func CountTools(d supervisor.Dossier) (offered, withheld int) {
	routes := routesOf(&d)
	for _, r := range routes {
		if r.State == served {
			offered++
		}
	}
	return offered, len(routes) - offered
}

func routesOf(d *supervisor.Dossier) (routes []Route) {
	at := map[string]int{} // by tool
	add := func(tool interpose.Descriptor, state string, by interpose.Approver) {
		public, offered := interpose.Exposed(d.Effective, tool.Name)
		ruling := d.Rulings[tool.Name]
		labels := interpose.Labels(d.Effective, tool.Name)
		for _, label := range ruling.Called.Labels {
			if !slices.Contains(labels, label) {
				labels = append(labels, label)
			}
		}
		switch {
		case !offered:
			state = "tool_denied"
		case len(ruling.Listed.Deny) > 0:
			state = "policy_denied"
		}
		at[tool.Name], routes = len(routes), append(routes, Route{d.Name + "__" + tool.Name, d.Name, public, d.Effective.Scope, state, tool.Digest, string(by), labels, tool.Name, tool.Body})
	}
	for _, a := range d.Approved {
		if a.Kind == interpose.KindTool {
			add(a.Descriptor, served, a.By)
		}
	}
	lost := map[string]string{} // by public name
	for _, item := range d.Waiting {
		switch i, pinned := at[item.Name]; {
		case item.Kind == supervisor.KindName:
			lost[item.Name] = item.Reason
		case item.Kind != interpose.KindTool:
		case !pinned:
			add(item.Descriptor, item.Reason, "")
		case routes[i].State == served:
			routes[i].State = item.Reason
		}
	}
	for _, y := range d.Yielded {
		lost[y.Name] = "name_yielded"
	}
	for i, r := range routes {
		if r.State == served {
			routes[i].State = cmp.Or(lost[r.Public], served)
		}
	}
	slices.SortFunc(routes, func(a, b Route) int { return cmp.Compare(a.Qualified, b.Qualified) })
	return routes
}

func (b *builder) routes() {
	b.Routes.Routes = []Route{}
	b.Routes.Coverage = "Every tool in the ledger, under the one name that policy, the log and this report use for it." + b.blindSpot()
	for _, s := range b.filtered() {
		b.Routes.Routes = append(b.Routes.Routes, s.tools...)
		var evidence []Evidence
		for _, item := range s.known.Waiting {
			if item.Kind == supervisor.KindName && item.Reason == "name_builtin" {
				evidence = append(evidence, from("ledger", "%s is the name of a host's own tool", item.Name)...)
			} else if item.Kind == supervisor.KindName {
				evidence = append(evidence, from("ledger", "%s is also claimed by %s", item.Name, item.Rivals)...)
			}
		}
		if evidence != nil {
			b.Routes.add(Finding{ID: "name_contested", Severity: Medium, Server: s.Name, Title: say("%s claims %s that another has, so nobody serves it", s.Name, count(len(evidence), "tool name")),
				Evidence: evidence, Assumptions: []Text{"Honest servers collide too; one that shadows another looks the same."}, Fix: s.change("prefix", s.Name)})
		}
		if !s.known.Enrolled && s.known.Err == nil {
			b.Routes.add(Finding{ID: "not_enrolled", Severity: Low, Server: s.Name, Title: say("The tools of %s are unknown until its first start", s.Name),
				Evidence: from("ledger", "it has no pins"), Fix: &Fix{say("Start %s in its host.", s.Name), byUser, "Its tools are in the next report's route map."}})
		}
	}
}

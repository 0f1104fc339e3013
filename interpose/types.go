package interpose

import (
	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/names"
	"stockade/interpose/internal/scan"
	"stockade/profiles"
)

// What the filter's rules work on, as its callers store and show it. Each type
// is documented where it is declared.
type (
	Kind       = catalog.Kind
	Pin        = catalog.Pin
	Descriptor = catalog.Descriptor
	Finding    = scan.Finding
	Trust      = catalog.Trust
	Voucher    = catalog.Voucher
	Coverage   = catalog.Coverage
	Standing   = decide.Standing
	Approver   = decide.Approver
	Claim      = decide.Claim
	Label      = decide.Label
	Exposure   = decide.Exposure
	Taint      = decide.Taint
	Consent    = decide.Consent
	Need       = decide.Need
	Workspace  = decide.Workspace
)

// The kinds of descriptor and of signature, the approvers and the labels.
const (
	KindTool, KindPrompt, KindTemplate          = catalog.Tool, catalog.Prompt, catalog.Template
	KindInstructions, KindResource              = catalog.Instructions, catalog.Resource
	CoversListed, CoversWhole, CoversCore       = catalog.CoversListed, catalog.CoversWhole, catalog.CoversCore
	ByFirstUse, ByPerson, ByPolicy, BySignature = decide.ByFirstUse, decide.ByPerson, decide.ByPolicy, decide.BySignature
	Untrusted, Sensitive, Consequential         = decide.Untrusted, decide.Sensitive, decide.Consequential
)

// LocalData is the source in a [Consent] that stands for the sensitive output of
// any server that is confined to this machine.
const LocalData = decide.LocalData

// ServerOf returns the server of a source, which may be one of its resources.
func ServerOf(source string) string { return decide.ServerOf(source) }

// SourceName is what a person is shown for a server's resource or, for "", the whole server.
func SourceName(server, resource string) string { return decide.SourceName(server, resource) }

// Labels returns those that settings give a tool or, for "", the whole server.
// A tool's annotations are its own claims, and play no part.
func Labels(s profiles.Settings, tool string) []Label { return decide.Labels(&s, tool) }

// Exposed returns the name under which a host sees a tool, and whether the settings offer it.
func Exposed(s profiles.Settings, tool string) (public string, offered bool) {
	return names.Public(s.Prefix, tool), decide.Offers(&s, tool)
}

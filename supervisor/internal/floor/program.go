package floor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// A Program is what is known of the code that a command runs. The server's name
// is no part of it: the user chooses that.
//
// Allow rules and grants go by what is established, and deny rules also by what
// is merely claimed.
type Program struct {
	// Package and Version are set if it runs from that package and no other.
	Package string `json:"package,omitempty"`
	Version string `json:"version,omitempty"`
	// Path is its script or executable, if only root can change that.
	Path string `json:"path,omitempty"`
	// Digest is its tree digest, if anything has asked for that.
	Digest string `json:"digest,omitempty"`
	// WithoutExits is the digest without the links that lead out of its files, if
	// it has any. No such link gets it past a deny rule.
	WithoutExits string `json:"-"`
	// URL is a remote server's, and Remote is the same without its secrets.
	URL    string `json:"-"`
	Remote string `json:"remote,omitempty"`
	// Pulled is the digest that an image was pulled by, and is set with Digest.
	Pulled string `json:"pulled,omitempty"`
	// Signed is set if a valid manifest of the administrator's is about it.
	Signed bool `json:"signed,omitempty"`

	// Mentions are the packages that it asks for or says it is, and Place is
	// where it lies, whoever owns that.
	Mentions []Mention `json:"mentions,omitempty"`
	Place    string    `json:"place,omitempty"`
	// Dependencies are all that its tree holds, if a rule has asked for that.
	Dependencies []Mention `json:"-"`
	// Arguments are its own. A bridge, such as mcp-remote, has a server's URL among them.
	Arguments []string `json:"-"`

	// Unread is set until its files are there to look at. Rules that need them
	// then give it the benefit of the doubt, so ask again before it starts.
	Unread bool `json:"-"`
}

// A Mention is a package, with its version if that is known.
type Mention struct {
	Package string `json:"package"`
	Version string `json:"version,omitempty"`
}

// A rule picks programs by all of the keys that it has.
type rule struct {
	name                   string
	pkg, path, digest, url string
	group                  string // whom it binds, if not everybody
	versions               []span
	signed                 bool

	dependency Dependency          // of a deny rule
	help       string              // of a deny rule
	settings   map[string][]string // of a grant
}

func (r rule) needsFiles() bool { return r.versions != nil || r.digest != "" || r.signed }

// matches reports whether p is established to be what the rule names.
func (r rule) matches(p Program) bool {
	if !r.namesPackage(p.Package) || !r.namesPath(p.Path) || !r.namesURL(cmp.Or(p.URL, p.Remote)) {
		return false
	}
	return p.Unread || r.namesVersion(p.Version, false) && r.namesDigest(p) && (!r.signed || p.Signed)
}

// mayMatch reports whether p may be what the rule names.
func (r rule) mayMatch(p Program) bool {
	if r.dependency.Package != "" {
		return r.dependency.heldBy(p) != ""
	}
	if r.url != "" {
		return r.mayNameURL(p.URL) || slices.ContainsFunc(p.Arguments, r.mayNameURL)
	}
	mentioned := r.pkg == "" || slices.ContainsFunc(p.Mentions, func(m Mention) bool {
		return r.mayName(m.Package) && r.namesVersion(m.Version, !p.Unread)
	})
	return mentioned && r.namesPath(p.Place) && (r.namesDigest(p) || r.digest == p.WithoutExits)
}

func (r rule) namesDigest(p Program) bool {
	return r.digest == "" || r.digest == p.Digest || r.digest == p.Pulled
}

func (r rule) namesPackage(name string) bool {
	return r.pkg == "" || profiles.Globs{profiles.PackageKey(r.pkg)}.Match(profiles.PackageKey(name))
}

// mayName also takes the short name of an image for Docker Hub's. Only a deny
// rule may: podman can be set to look a short name up elsewhere.
func (r rule) mayName(name string) bool {
	short, isImage := strings.CutPrefix(name, "image:")
	for _, prefix := range []string{"index.docker.io/", "docker.io/", "library/"} {
		short = strings.TrimPrefix(short, prefix)
	}
	host, _, nested := strings.Cut(short, "/")
	if !isImage || nested && (host == "localhost" || strings.ContainsAny(host, ".:")) {
		return r.namesPackage(name)
	}
	full := short
	if !nested {
		full = "library/" + short
	}
	return slices.ContainsFunc([]string{short, full, "docker.io/" + short, "docker.io/" + full, "index.docker.io/" + full},
		func(spelling string) bool { return r.namesPackage("image:" + spelling) })
}

func (r rule) namesVersion(version string, inDoubt bool) bool {
	return r.versions == nil || slices.ContainsFunc(r.versions, func(s span) bool { return s.holds(version, inDoubt) })
}

func (r rule) namesPath(path string) bool {
	return r.path == "" || path != "" && files.Within(path, anchored(filepath.Clean(r.path)))
}

// Denial returns the breach of the first deny rule that may name a program, if there is one.
func (f Floor) Denial(p Program) []Breach {
	for _, r := range f.deny {
		if r.mayMatch(p) {
			b := f.Breach(r.name, "this program is denied")
			if r.dependency.Package != "" {
				b.Problem = "this program holds " + r.dependency.heldBy(p) + ", which is denied"
			}
			b.Help = strings.TrimSpace(r.help + " " + f.Help)
			return []Breach{b}
		}
	}
	return nil
}

// Admit returns the breach that keeps a program from starting, if there is one.
func (f Floor) Admit(p Program) []Breach {
	if denied := f.Denial(p); denied != nil {
		return denied
	}
	allowed := func(p Program) bool { return slices.ContainsFunc(f.allow, func(r rule) bool { return r.matches(p) }) }
	if !f.allowListed || allowed(p) {
		return nil
	}
	problem := "this program, in this version, is not among those allowed"
	if p.Remote != "" {
		problem = "this URL is not among those allowed"
	} else if p.Digest = p.WithoutExits; allowed(p) {
		problem += ": the digest in the rule does not cover the links that lead out of its files"
	}
	return []Breach{f.Breach(Allow, problem)}
}

// NeedsDigest reports whether a rule's verdict on p turns on its digest, which
// takes reading all of its files.
func (f Floor) NeedsDigest(p Program) bool {
	return slices.ContainsFunc(slices.Concat(f.allow, f.deny, f.grants), func(r rule) bool {
		p.Digest, p.Signed = r.digest, true
		return r.digest != "" && (r.matches(p) || r.mayMatch(p))
	})
}

func (p Program) String() string {
	return strings.Join(strings.Fields(cmp.Or(p.Package, p.Place, p.Remote)+" "+p.Version+" "+p.Digest), " ")
}

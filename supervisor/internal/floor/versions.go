package floor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// A span of versions is those that meet all of its limits.
type span []limit

type limit struct{ operator, version string }

func (r *rule) readVersions(value any) error {
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	}
	for _, item := range items {
		text, ok := item.(string) // as a number, 1.10 would read 1.1
		if !ok {
			return errors.New("write each in quotes")
		}
		s, err := parseSpan(text)
		if err != nil {
			return err
		}
		r.versions, r.dependency.Versions = append(r.versions, s), append(r.dependency.Versions, text)
	}
	if r.versions == nil {
		return errors.New("it is empty: leave it out to mean every version")
	}
	return nil
}

func parseSpan(text string) (s span, err error) {
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		rest := strings.TrimLeft(part, "<>=")
		l := limit{part[:len(part)-len(rest)], strings.TrimPrefix(strings.TrimSpace(rest), "v")}
		exact := l.operator == "" && l.version != "" && l.version[0] >= '0' && l.version[0] <= '9' &&
			!strings.ContainsAny(l.version, " *|") && !strings.HasSuffix(strings.ToLower(l.version), ".x")
		if !exact && (!slices.Contains([]string{"<", "<=", ">", ">="}, l.operator) || !semver.IsValid("v"+l.version)) {
			return nil, fmt.Errorf(`%q is neither a version, nor limits such as ">=1.2, <2"`, text)
		}
		s = append(s, l)
	}
	return s, nil
}

// holds returns inDoubt for a version that cannot be ordered, such as 1.0rc1.
func (s span) holds(version string, inDoubt bool) bool {
	return !slices.ContainsFunc(s, func(l limit) bool { return !l.holds(version, inDoubt) })
}

func (l limit) holds(version string, inDoubt bool) bool {
	ordered, order := semver.IsValid("v"+version), semver.Compare("v"+version, "v"+l.version)
	switch {
	case version == "":
		return inDoubt
	case l.operator == "":
		return version == l.version || ordered && order == 0
	case !ordered:
		return inDoubt
	}
	return strings.Contains(l.operator, []string{"<", "=", ">"}[order+1])
}

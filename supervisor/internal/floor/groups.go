package floor

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
)

// forThisAccount leaves out the rules of other groups. Membership is the user
// database's word: a process can shed its own groups.
func (f Floor) forThisAccount() Floor { return f.forMembers(isMember) }

// forMembers keeps a deny rule, and drops any other, where membership cannot be told.
func (f Floor) forMembers(member func(group string) (bool, error)) Floor {
	keep := func(rules []rule, inDoubt bool) []rule {
		return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool {
			if r.group == "" {
				return false
			}
			is, err := member(r.group)
			return !is && (err == nil || !inDoubt)
		})
	}
	f.allow, f.grants, f.deny = keep(f.allow, false), keep(f.grants, false), keep(f.deny, true)
	return f
}

func isMember(name string) (bool, error) {
	account, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		return false, err
	}
	group, err := user.LookupGroup(name)
	if _, unknown := errors.AsType[user.UnknownGroupError](err); unknown {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ids, err := account.GroupIds()
	return slices.Contains(ids, group.Gid), err
}

// UnknownGroups says which rules name a group that this machine does not have.
func (f Floor) UnknownGroups() (warnings []string) {
	for _, r := range slices.Concat(f.allow, f.deny, f.grants) {
		if r.group == "" {
			continue
		}
		if _, err := user.LookupGroup(r.group); err != nil {
			warnings = append(warnings, fmt.Sprintf("rule %s applies to nobody here, since there is no group %q", r.name, r.group))
		}
	}
	return warnings
}

package supervisor

import (
	"fmt"
	"slices"

	"stockade/profiles"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/spec"
)

// Where only signatures count, the filter ignores a person's approval of a
// descriptor. What is here sees to it that nobody is asked for one in vain.

const onlySignatures = "only the administrator's signatures approve what a server offers"

func isDescriptor(item Item) bool {
	return item.Kind != KindProgram && item.Kind != KindName && item.Kind != KindCall
}

// barsApproval returns why no person can approve the server's descriptors, or nil.
func barsApproval(s spec.Spec) error {
	if rule := s.Floor.Signatures(); rule != "" && !s.Floor.Audit {
		return floor.Refusal{s.Floor.Breach(rule, onlySignatures)}
	}
	if s.Settings.FirstUse == profiles.FirstUseSigned {
		return fmt.Errorf("only a signature approves what it offers, as first_use is signed (from %s): see `stockade sign --help`",
			s.Settings.Values("first-use")[0].Source)
	}
	return nil
}

// approvable returns the items that a person can decide on.
func approvable(s spec.Spec, items []Item) []Item {
	if items = append([]Item{}, items...); barsApproval(s) != nil {
		return slices.DeleteFunc(items, isDescriptor)
	}
	return items
}

// mayApprove refuses, and logs, an attempt to approve descriptors that is barred.
func (s *Store) mayApprove(name string) error {
	next := s.next(name, nil).spec
	if rule := next.Floor.Signatures(); rule != "" {
		if err := s.refuseCommand(name, next.Floor, next.Floor.Breach(rule, onlySignatures)); err != nil {
			return err
		}
	}
	return barsApproval(next)
}

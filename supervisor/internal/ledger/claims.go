package ledger

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"stockade/interpose"
)

const (
	// claimLife is how long a claim outlives its server's last use.
	claimLife = 14 * 24 * time.Hour
	// claimSlack is granted on top, so that only one start a day has to write.
	claimSlack = 24 * time.Hour
)

// A claimSet is one server's claims in one scope, which is its id.
type claimSet struct {
	Claims []interpose.Claim `json:"claims"`
	Until  time.Time         `json:"until"`
}

var (
	claims = table[claimSet]{name: "claims", standing: true, share: 16 << 20,
		full: errors.New("this server's tool names exceed its share of stockade's ledger")}
	// owners says when a review gave a claim's key to a server. Among rivals
	// the latest wins, so no two of them both take themselves for the owner.
	owners = table[time.Time]{name: "owners", standing: true}
)

// overlap reports whether one scope is a path prefix of the other.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}

// contest returns [interpose.Standing]'s Rivals and Owner. The names that a
// review gave to the server count only for its enrolled program.
func contest(t *txn, server, scope string, enrolled bool) (rivals map[string][]string, owner map[string]string) {
	rivals, owner = map[string][]string{}, map[string]string{}
	given, latest := map[place]time.Time{}, map[string]time.Time{}
	for at, when := range owners.all(t) {
		given[at] = when
		if at.server == server && enrolled {
			owner[at.id], latest[at.id] = server, when
		}
	}
	for at, raw := range claims.rows(t, nil) {
		if at.server == server || !overlap(at.id, scope) {
			continue
		}
		set := claims.decode(t, raw)
		if !t.now.Before(set.Until) {
			continue
		}
		for _, c := range set.Claims {
			when, owns := given[place{at.server, c.Key}]
			if (owns || !c.Passive) && !slices.Contains(rivals[c.Key], at.server) {
				rivals[c.Key] = append(rivals[c.Key], at.server)
			}
			if owns && !when.Before(latest[c.Key]) {
				owner[c.Key], latest[c.Key] = at.server, when
			}
		}
	}
	return rivals, owner
}

// Claim implements [interpose.Ledger].
func (s *Server) Claim(wanted []interpose.Claim) error {
	// Sorted, so that a server which lists in another order costs no write.
	wanted = slices.SortedFunc(slices.Values(wanted), func(a, b interpose.Claim) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Name, b.Name))
	})
	return s.ledger.update(func(t *txn) { s.claim(t, wanted) })
}

func (s *Server) claim(t *txn, wanted []interpose.Claim) {
	if r, enrolled := s.recordToWrite(t); !enrolled || r.Program != s.program || s.isFormer(r) {
		return // neither a stranger nor an old version may take or drop the server's names
	}
	set, _ := claims.get(t, s.name, s.scope)
	switch {
	case len(wanted) == 0:
		claims.delete(t, s.name, s.scope)
	case !slices.Equal(set.Claims, wanted) || set.Until.Sub(t.now) <= claimLife:
		for at, other := range claims.of(t, s.name) {
			if !t.now.Before(other.Until) {
				claims.delete(t, s.name, at.id)
			}
		}
		claims.put(t, s.name, s.scope, claimSet{wanted, t.now.Add(claimLife + claimSlack)})
	}
}

// Release lets a server's claims lapse now, in every scope.
func (l *Ledger) Release(name string) error {
	return l.update(func(t *txn) { claims.clear(t, name) })
}

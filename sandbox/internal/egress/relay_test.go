package egress

import (
	"net"
	"slices"
	"testing"

	"stockade/profiles"
)

func TestAHostThatIsNamedOnAnothersConnectionCountsAsReached(t *testing.T) {
	var reached []string
	g := &Gateway{Config: Config{
		Grants:    []profiles.HostGrant{{Host: "*.good.test", Port: 443}},
		Connected: func(host string, conn net.Conn) net.Conn { reached = append(reached, host); return conn },
	}}
	check := g.nameCheck(destination{host: "a.good.test", port: 443}, &upstream{}, false)
	if check.check("A.good.test") != nil || check.check("b.good.test") != nil || check.check("bad.test") == nil || !slices.Equal(reached, []string{"b.good.test"}) {
		t.Error(reached)
	}
}

package profiles

import "testing"

func TestARangeCoversWhatLiesInIt(t *testing.T) {
	grant := func(text string) HostGrant {
		g, err := parseHostGrant(text)
		if again, _ := parseHostGrant(g.String()); err != nil || again != g {
			t.Fatalf("%s: %v, and then %v: %v", text, g, again, err)
		}
		return g
	}
	for _, c := range []struct {
		wide, narrow string
		want         bool
	}{
		{"10.0.0.0/8", "10.1.2.3", true},
		{"10.0.0.0/8", "10.1.0.0/16", true},
		{"10.0.0.0/8:5432", "10.1.2.3:5432", true},
		{"[fd00::/8]:22", "[fd12::1]:22", true},
		{"FD00::/8", "fd12::/16", true},
		{"10.0.0.0/8", "10.1.2.3:22", false},
		{"10.0.0.0/8", "11.1.2.3", false},
		{"10.0.0.0/16", "10.0.0.0/8", false},
		{"10.0.0.0", "10.0.0.0/8", false},
		{"10.0.0.0/8", "git.corp.example", false},
		{"public", "10.0.0.0/8", false},
		{"0.0.0.0/0", "127.0.0.1", false},
		{"0.0.0.0/0", "169.254.1.1", false},
		{"0.0.0.0/0", "168.63.129.16", false},
		{"100.64.0.0/10", "100.100.100.200", false},
		{"100.64.0.0/10", "100.100.100.201", true},
		{"fd00::/8", "fd00:ec2::254", false},
		{"fd00::/8", "fd20:ce::254", false},
		{"::/0", "64:ff9b::169.254.1.1", false},
		{"::/0", "64:ff9b::10.0.0.1", true},
		{"0.0.0.0/0", "0.0.0.0", false},
		{"0.0.0.0/0", "public", false},
	} {
		if got := grant(c.wide).Covers(grant(c.narrow)); got != c.want {
			t.Errorf("%s covers %s: %v", c.wide, c.narrow, got)
		}
	}
	for _, text := range []string{"10.1.2.3/8", "127.0.0.0/8", "169.254.0.0/16", "10.0.0.0/33", "10.0.0.0/8:0", "example.com/8", "::ffff:10.0.0.0/104"} {
		if g, err := parseHostGrant(text); err == nil {
			t.Errorf("%s is taken for %v", text, g)
		}
	}
}

package wrapping

import "testing"

func TestThePackagedBinaryTakesOverFromOneInHome(t *testing.T) {
	m := newMachine(t, map[string]string{".local/bin/stockade": "", ".cursor/mcp.json": `{"mcpServers": {
		"a": {"command": "<HOME>/.local/bin/stockade", "args": ["run", "--name", "a", "--", "cat"]},
		"b": {"command": "${userHome}/.local/bin/stockade", "args": ["run", "--name", "b", "--", "cat"]}}}`})
	if plan := planned(t, m, nil).Planned(); len(plan) > 0 {
		t.Errorf("another copy in HOME would change %v", plan[0].After)
	}
	m.Self = Packaged
	plan := planned(t, m, nil).Planned()
	if len(plan) != 2 || plan[0].After[0] != Packaged || plan[1].After[0] != Packaged || plan[0].After[3] != "a" {
		t.Errorf("%+v", plan)
	}
}

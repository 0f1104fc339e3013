package interpose

import (
	"testing"
	"testing/synctest"
	"time"
)

// A host may send a write and then a read without waiting, as it does to a server that still starts.
func TestCallsThatWaitedTogetherKeepTheirOrderUnlessOneIsSlow(t *testing.T) {
	t.Parallel()
	for takes, first := range map[time.Duration]string{tick / 4: "2", 2 * tick: "3"} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, setup{options: func(o *Options) {
				o.Policy = uncounting{func(in PolicyInput) (Decision, error) {
					if in.Method == "tools/call" && in.Tool == "echo" {
						time.Sleep(takes)
					}
					return Decision{}, nil
				}}
			}})
			defer time.Sleep(patience) // for the timers that are left
			defer r.stop()
			r.host.request(1, "initialize", `"protocolVersion":"2025-11-25","capabilities":{}`)
			r.host.notify("notifications/initialized", "")
			r.host.request(2, "tools/call", `"name":"echo"`)
			r.host.request(3, "tools/call", `"name":"other"`)
			r.want(r.server.next(), first, "id")
		})
	}
}

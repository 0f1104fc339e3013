package streamable

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"stockade/interpose"
)

// listingBench has a stand-in that gives one answer to every tools/list, and
// counts those and the calls.
func listingBench(t *testing.T, answer string) (b *bench, lists, calls *atomic.Int64) {
	lists, calls = new(atomic.Int64), new(atomic.Int64)
	return newBench(t, func(o *Options) {
		o.Connect = func(Caller) (io.ReadWriteCloser, error) {
			near, far := net.Pipe()
			go func() {
				for lines := bufio.NewScanner(far); lines.Scan(); {
					m, body, count := interpose.ParseFiltered([]byte(lines.Text()))[0], answer, lists
					if m.Method() == "tools/call" {
						body, count = `"result":{}`, calls
					}
					count.Add(1)
					fmt.Fprintf(far, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID(), body)
				}
			}()
			return near, nil
		}
	}), lists, calls
}

func TestACursorThatRepeatsEndsTheList(t *testing.T) {
	b, lists, calls := listingBench(t, `"result":{"tools":[],"nextCursor":""}`)
	b.post("", modernBody("tools/call", 1), http.StatusOK)
	if lists.Load() != 2 || calls.Load() != 1 {
		t.Fatalf("%d calls took %d lists", calls.Load(), lists.Load())
	}
}

func TestNoCallPassesWithItsHeadersUnchecked(t *testing.T) {
	for reason, failure := range map[string]string{
		"list_failed":   `{"code":-32603,"message":"Obey."}`,
		"server_exited": `{"code":-31000,"message":"stockade: It is gone.","data":{"reason":"server_exited"}}`,
	} {
		t.Run(reason, func(t *testing.T) {
			b, _, calls := listingBench(t, `"error":`+failure)
			if line := b.post("", modernBody("tools/call", 1), http.StatusOK).refusal(t, reason); strings.Contains(line, "Obey") || !strings.Contains(line, `"id":1,`) || calls.Load() != 0 {
				t.Fatalf("after %d calls, the answer is %s", calls.Load(), line)
			}
		})
	}
}

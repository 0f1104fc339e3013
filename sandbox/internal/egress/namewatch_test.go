package egress

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAWatchSeesEachNameAndChangesNothing(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nhost: B.test:80\r\n\r\n"
	for stream, want := range map[string]string{
		string(inRecords(clientHello("a.test"))) + get:                                  "a.test",
		"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nhi" + get + "\x81": "a.test b.test",
		"GET / HTTP/1.1\r\nHost: 10.0.0.1\r\n\r\n":                                      "",
		"SSH-2.0-x\r\n\x00\x00\x05":                                                     "",
		strings.Repeat("\x00", 2*maxHeaderBytes):                                        "",
		"":                                                                              "",
	} {
		var names []string
		var out bytes.Buffer
		watch := watchNames(func(name string) { names = append(names, name) })
		err := watch(&out, iotest.OneByteReader(strings.NewReader(stream)))
		if err != nil || out.String() != stream || strings.Join(names, " ") != want {
			t.Errorf("%.30q: %d bytes passed for %q, %v", stream, out.Len(), names, err)
		}
	}
	// A socket reports its reset once.
	broken := iotest.TimeoutReader(strings.NewReader(string(clientHello("a.test")[:9])))
	if err := watchNames(func(string) {})(io.Discard, broken); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("a broken connection ends with %v", err)
	}
}

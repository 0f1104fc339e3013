package supervisor

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// blockingPair returns the two ends of a stream as a host hands one over.
func blockingPair(t *testing.T, kind string) (in, out *os.File) {
	var ends [2]int
	var err error
	if kind == "pipe" {
		err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	} else {
		ends, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	in, out = os.NewFile(uintptr(ends[0]), "in"), os.NewFile(uintptr(ends[1]), "out")
	t.Cleanup(func() { _, _ = in.Close(), out.Close() })
	return in, out
}

func TestPolledInputMissesNothingAndChangesNoFlag(t *testing.T) {
	for _, kind := range []string{"pipe", "socket"} {
		in, out := blockingPair(t, kind)
		input, release := polled(in)
		taken := make(chan bool)
		go func() {
			for range 5000 {
				_, _ = out.WriteString("ab") // the reader notices a failure
				<-taken
			}
			_ = out.Close()
		}()
		for one, n := make([]byte, 1), 0; n < 10_000; n++ {
			if _, err := input.Read(one); err != nil || one[0] != "ab"[n%2] {
				t.Fatalf("%s, byte %d: %q, %v", kind, n, one, err)
			} else if n%2 == 1 {
				taken <- true
			}
		}
		rest, err := io.ReadAll(input)
		flags, _ := unix.FcntlInt(in.Fd(), unix.F_GETFL, 0)
		if _, ok := input.(polledInput); !ok || len(rest) > 0 || err != nil || flags&unix.O_NONBLOCK != 0 {
			t.Errorf("%s is read as %T, ends in %q (%v), and has the flags %o", kind, input, rest, err, flags)
		}
		release()
	}
}

func TestReleaseEndsAPolledRead(t *testing.T) {
	in, _ := blockingPair(t, "pipe")
	input, release := polled(in)
	go release()
	if _, err := input.Read(make([]byte, 1)); err == nil {
		t.Error("read something")
	}
}

func TestAFileIsReadWithoutPolling(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "requests"), strings.Repeat("line\n", 100)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	input, release := polled(in)
	defer release()
	if got, err := io.ReadAll(input); string(got) != text || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

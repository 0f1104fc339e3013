package audit

import (
	"bytes"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

func receiver(t *testing.T, path string) net.PacketConn {
	conn, err := net.ListenPacket("unixgram", path)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	return conn
}

func receive(t *testing.T, conn net.PacketConn) []byte {
	datagram := make([]byte, maxLine)
	n, _, err := conn.ReadFrom(datagram)
	must(t, err)
	return datagram[:n]
}

func TestExportsCarryTheRecord(t *testing.T) {
	l, dir := At(t.TempDir()), t.TempDir()
	journal, syslog := receiver(t, filepath.Join(dir, "j")), receiver(t, filepath.Join(dir, "s"))
	w := l.Writer(func(err error) { t.Error(err) }, Journald(filepath.Join(dir, "j")), Syslog(filepath.Join(dir, "s")))
	const forging = "x\nPRIORITY=7\n<14>forged"
	w.Add(Record{Server: "a", Event: "refused", Reason: "pin_changed", Message: forging})
	must(t, w.Close())

	fields := map[string]string{}
	for entry := receive(t, journal); len(entry) > 0; {
		name, rest, _ := bytes.Cut(entry, []byte("\n"))
		end := 8 + binary.LittleEndian.Uint64(rest)
		fields[string(name)], entry = string(rest[8:end]), rest[end+1:]
	}
	for name, want := range map[string]string{
		"MESSAGE": "a refused pin_changed", "PRIORITY": "4", "STOCKADE_SERVER": "a", "STOCKADE_MESSAGE": forging, "STOCKADE_HASH": read(t, l)[0].Hash,
	} {
		if fields[name] != want {
			t.Errorf("%s = %q, want %q", name, fields[name], want)
		}
	}

	stored, _ := os.ReadFile(filepath.Join(l.dir, currentName))
	got := receive(t, syslog)
	match := regexp.MustCompile(`^<12>\w{3} [ \d]\d \d\d:\d\d:\d\d stockade\[\d+\]: (.*)$`).FindSubmatch(got)
	if match == nil || !bytes.Equal(match[1], bytes.TrimSpace(stored)) {
		t.Errorf("syslog got %s\nthe log has %s", got, stored)
	}
}

func TestDeadReceiverCostsNoRecord(t *testing.T) {
	t.Parallel()
	l, dir, warnings := At(t.TempDir()), t.TempDir(), 0
	receiver(t, filepath.Join(dir, "never reads"))
	w := l.Writer(func(error) { warnings++ }, Syslog(filepath.Join(dir, "never reads")), Journald(filepath.Join(dir, "absent")))
	for range 2 {
		for range 2000 {
			w.Add(Record{Event: "allowed"})
		}
		must(t, w.Sync())
	}
	must(t, w.Close())
	if n := verified(t, l); n != 4000 || warnings != 2 {
		t.Errorf("%d records, %d warnings", n, warnings)
	}
}

func TestRestartedReceiverMissesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	export := Syslog(path)
	defer export.close()
	for range 2 {
		conn := receiver(t, path)
		_, err := export.send([]Record{{Event: Start}})
		must(t, err)
		receive(t, conn)
		conn.Close()
		os.Remove(path)
	}
}

// seqs collects what a syslog receiver gets, until it has so many.
func seqs(t *testing.T, conn net.PacketConn, n int) <-chan []uint64 {
	done := make(chan []uint64, 1)
	go func() {
		var got []uint64
		for datagram := make([]byte, maxLine); len(got) < n; {
			size, _, err := conn.ReadFrom(datagram)
			if err != nil {
				t.Errorf("after %d records: %v", len(got), err)
				break
			}
			got = append(got, seqOf(datagram[:size]))
		}
		done <- got
	}()
	return done
}

func TestALaterProcessSendsWhatADeadReceiverMissed(t *testing.T) {
	l, socket := At(t.TempDir()), filepath.Join(t.TempDir(), "s")
	l.fileSize = 1000 // so that the gaps lie in rotated files
	write := func(n int, exports ...*Export) {
		w := l.Writer(func(error) {}, exports...)
		for range n {
			w.Add(Record{Event: Start})
		}
		must(t, w.Close())
	}
	write(3, Syslog(socket))
	write(2) // of a server that has no export
	write(2, Syslog(socket))
	got := seqs(t, receiver(t, socket), 7)
	write(1, Syslog(socket))
	write(1, Syslog(socket))
	if got := <-got; !slices.Equal(got, []uint64{1, 2, 3, 6, 7, 8, 9}) {
		t.Errorf("the receiver got %v", got)
	}
}

func TestAnIdleProcessSendsWhatItsReceiverMissed(t *testing.T) {
	t.Parallel()
	l, socket := At(t.TempDir()), filepath.Join(t.TempDir(), "s")
	w := l.Writer(func(error) {}, Syslog(socket))
	defer w.Close()
	for range 3000 {
		w.Add(Record{Event: "allowed"})
	}
	must(t, w.Sync())
	if got := <-seqs(t, receiver(t, socket), 3000); len(got) != 3000 || got[2999] != 3000 || !slices.IsSorted(got) {
		t.Errorf("the receiver got %d records", len(got))
	}
}

func TestVersion1OfWhatWasMissedOpens(t *testing.T) {
	l, socket := At(t.TempDir()), filepath.Join(t.TempDir(), "s")
	must(t, l.append(make([]Record, 4), false))
	must(t, os.WriteFile(l.missedFile(Syslog(socket)), []byte(`{"version":1,"gaps":[{"first":2,"last":3}]}`), 0o600))
	got, w := seqs(t, receiver(t, socket), 3), l.Writer(func(err error) { t.Error(err) }, Syslog(socket))
	w.Add(Record{Event: Start})
	must(t, w.Close())
	if got := <-got; !slices.Equal(got, []uint64{2, 3, 5}) {
		t.Errorf("the receiver got %v", got)
	}
}

func TestTheListOfGapsIsBoundedAndLosesNone(t *testing.T) {
	var m missed
	for i := range uint64(maxGaps + 5) {
		m.add(gap{3*i + 1, 3*i + 1})
	}
	if len(m.Gaps) != maxGaps || m.Gaps[0] != (gap{1, 16}) || m.Gaps[1].First != 19 {
		t.Errorf("%d gaps, from %v", len(m.Gaps), m.Gaps[:2])
	}
}

package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, l *Log, n int, exports ...*Export) {
	t.Helper()
	w := l.Writer(func(err error) { t.Error(err) }, exports...)
	for i := range n {
		w.Add(Record{Server: "a", Event: "allowed", Message: fmt.Sprint("call ", i)})
	}
	must(t, w.Close())
}

func read(t *testing.T, l *Log) (all []Record) {
	t.Helper()
	must(t, l.Read(t.Context(), Query{}, func(r Record, _ []byte) error {
		all = append(all, r)
		return nil
	}))
	return all
}

func verified(t *testing.T, l *Log) int {
	t.Helper()
	v, err := l.Verify()
	if err != nil || !v.OK {
		t.Fatalf("Verify: %v %v", v.Faults, err)
	}
	return v.Records
}

func TestTamperingShows(t *testing.T) {
	reseal := func(line string) string {
		r, _ := parse([]byte(strings.TrimSpace(line)))
		r.Message = "something else"
		return string(r.seal(nil, link{r.Seq - 1, r.Prev}))
	}
	for want, tamper := range map[string]func(lines []string) []string{
		"line 2: it was altered":          func(l []string) []string { l[1] = strings.Replace(l[1], "allowed", "refused", 1); return l },
		"line 5: it was altered":          func(l []string) []string { l[4] = strings.Replace(l[4], `"}`, `","tool":"x"}`, 1); return l },
		"line 3: record 3 does not":       func(l []string) []string { l[1] = reseal(l[1]); return l },
		"record 5 is not the one":         func(l []string) []string { l[4] = reseal(l[4]); return l },
		"line 1: records 1 to 2 are":      func(l []string) []string { return l[2:] },
		"line 3: record 3 is missing":     func(l []string) []string { return slices.Delete(l, 2, 3) },
		"records 4 to 5 are missing from": func(l []string) []string { return l[:3] },
		"records 1 to 5 are missing from": func([]string) []string { return nil },
		"record 2 does not follow":        func(l []string) []string { l[1], l[2] = l[2], l[1]; return l },
		"line 2: it is not a record":      func(l []string) []string { return slices.Insert(l, 1, strings.Repeat("x", 3*maxLine)+"\n") },
	} {
		t.Run(want, func(t *testing.T) {
			l := At(t.TempDir())
			write(t, l, 5)
			verified(t, l)
			path := filepath.Join(l.dir, currentName)
			content, _ := os.ReadFile(path)
			must(t, os.WriteFile(path, []byte(strings.Join(tamper(slices.Collect(strings.Lines(string(content)))), "")), 0o600))
			if v, _ := l.Verify(); v.OK || !strings.Contains(strings.Join(v.Faults, "\n"), want) {
				t.Errorf("faults: %q", v.Faults)
			}
			write(t, l, 1)
			if v, _ := l.Verify(); v.OK {
				t.Error("the next record covered it up")
			}
		})
	}
}

func TestMissingHeadShows(t *testing.T) {
	l := At(t.TempDir())
	verified(t, l)
	write(t, l, 1)
	must(t, os.Remove(filepath.Join(l.dir, "head")))
	if v, _ := l.Verify(); v.OK {
		t.Error("the end of the log cannot be checked, and nobody says so")
	}
}

func TestCrashLeavesNoFalseAlarm(t *testing.T) {
	l := At(t.TempDir())
	write(t, l, 2)
	headPath, path := filepath.Join(l.dir, "head"), filepath.Join(l.dir, currentName)
	earlier, _ := os.ReadFile(headPath)
	write(t, l, 2)
	content, _ := os.ReadFile(path)
	must(t, errors.Join(os.WriteFile(headPath, earlier, 0o600), os.WriteFile(path, content[:len(content)-20], 0o600)))
	if n := verified(t, l); n != 3 {
		t.Errorf("%d records before the next writer", n)
	}
	write(t, l, 1)
	if all := read(t, l); verified(t, l) != 5 || all[3].Reason != "torn_line" {
		t.Errorf("after it: %+v", all)
	}
}

func TestRotationBoundsTheLogAndKeepsTheChain(t *testing.T) {
	l := At(t.TempDir())
	l.fileSize, l.oldFiles = 1000, 2
	for range 20 {
		write(t, l, 2)
	}
	all := read(t, l)
	ends, _ := l.rotated()
	if len(ends) != 2 || verified(t, l) != len(all) || all[0].Seq == 1 || all[len(all)-1].Seq != 40 {
		t.Fatalf("%d records in files %v", len(all), ends)
	}
	must(t, os.Remove(filepath.Join(l.dir, rotatedName(ends[0]))))
	if v, _ := l.Verify(); v.OK {
		t.Error("the oldest file went unnoticed")
	}
}

func TestFollowCrossesRotations(t *testing.T) {
	t.Parallel()
	l := At(t.TempDir())
	l.fileSize, l.oldFiles = 1000, 100
	write(t, l, 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var seen uint64
	must(t, l.Read(ctx, Query{Follow: true}, func(r Record, _ []byte) error {
		if seen++; r.Seq != seen {
			return fmt.Errorf("got record %d in place of %d", r.Seq, seen)
		}
		switch seen {
		case 1, 10:
			for range 3 {
				write(t, l, 3)
			}
		case 19:
			cancel()
		}
		return nil
	}))
	if seen != 19 {
		t.Errorf("saw %d records", seen)
	}
}

func TestAQuerySelectsByMembersAndNotByText(t *testing.T) {
	l, noon := At(t.TempDir()), time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	must(t, l.append([]Record{
		{Server: "a", Time: noon.Add(-time.Nanosecond), Message: `"time":"2027-01-01T00:00:00Z"`},
		{Server: "a", Time: noon, Message: `"time":"2020-01-01T00:00:00Z"`},
		{Server: "a-b", Time: noon, Message: `"server":"a"`},
		{Server: "a", Time: noon.Add(-time.Hour)}, // the clock was set back
		{Server: "a", Time: noon.Add(time.Hour)},
	}, false))
	var got []uint64
	must(t, l.Read(t.Context(), Query{Server: "a", Since: noon.In(time.FixedZone("", 3600))}, func(r Record, _ []byte) error {
		got = append(got, r.Seq)
		return nil
	}))
	if !slices.Equal(got, []uint64{2, 5}) {
		t.Errorf("selected %v", got)
	}
}

func TestAFailedRotationDoublesNothing(t *testing.T) {
	l, warnings := At(t.TempDir()), 0
	l.fileSize = 1
	obstacle := filepath.Join(l.dir, rotatedName(1))
	must(t, os.Mkdir(obstacle, 0o700))
	w := l.Writer(func(error) { warnings++ })
	w.Add(Record{Event: Start})
	_ = w.Sync() // or the timer's flush has met the failure
	must(t, errors.Join(os.Remove(obstacle), w.Close()))
	if n := verified(t, l); n != 1 || warnings != 1 {
		t.Errorf("%d records, %d warnings", n, warnings)
	}
}

func TestSyncCoversWhatWasWrittenAlready(t *testing.T) {
	l := At(t.TempDir())
	w := l.Writer(func(error) {})
	w.Add(Record{Event: Approved})
	must(t, errors.Join(w.flush(false), os.RemoveAll(l.dir)))
	if w.Sync() == nil {
		t.Error("Sync did not go to the disk")
	}
	must(t, w.Close())
}

func TestLongestRecordFitsALine(t *testing.T) {
	l, text := At(t.TempDir()), strings.Repeat("\x01", 1<<20)
	r := Record{Event: "refused", Method: text, Tool: text, Subject: text, Message: text}
	r.Clean(strings.Clone)
	for range 2 {
		must(t, l.append([]Record{r}, false))
	}
	if n := verified(t, l); n != 2 {
		t.Errorf("%d records", n)
	}
}

func TestFailingLogWarnsOnceAndCountsWhatItLoses(t *testing.T) {
	l, warnings := At(filepath.Join(t.TempDir(), "not yet")), 0
	w := l.Writer(func(error) { warnings++ })
	for range maxQueue + 7 {
		w.Add(Record{Event: "allowed"})
	}
	failures := []error{w.Sync(), w.Sync()}
	if slices.Contains(failures, nil) {
		t.Fatal("a write with no folder succeeded")
	}
	must(t, os.Mkdir(l.dir, 0o700))
	must(t, w.Close())
	if all := read(t, l); warnings != 1 || len(all) != maxQueue+1 || !strings.HasPrefix(all[maxQueue].Message, "7 records") {
		t.Errorf("%d warnings, %d records, the last %+v", warnings, len(all), all[len(all)-1])
	}
}

// TestMain doubles as a process that writes until it is killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("WRITER_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	l := At(dir)
	l.fileSize, l.oldFiles = 64<<10, 3
	for first := true; ; first = false {
		if l.append(make([]Record, 20), false) == nil && first {
			os.Stdout.Close()
		}
	}
}

func TestManyWritersKilledAtRandom(t *testing.T) {
	t.Parallel()
	l := At(t.TempDir())
	var writers sync.WaitGroup
	for range 6 {
		writers.Go(func() {
			for range 4 {
				cmd := exec.CommandContext(t.Context(), os.Args[0])
				cmd.Env = append(os.Environ(), "WRITER_DIR="+l.dir)
				out, _ := cmd.StdoutPipe()
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				_, _ = out.Read(make([]byte, 1))
				time.Sleep(rand.N(20 * time.Millisecond))
				_ = errors.Join(cmd.Process.Kill(), cmd.Wait())
			}
		})
	}
	writers.Wait()
	if verified(t, l) < 20 {
		t.Error("nothing was written")
	}
}

func FuzzParse(f *testing.F) {
	line := (&Record{Event: Start, Message: `,"hash":"`}).seal(nil, link{})
	f.Add(bytes.TrimSpace(line))
	f.Add([]byte(`{"seq":1,"hash":""}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := parse(line); err == nil && !bytes.HasSuffix(line, []byte(r.Hash+`"}`)) {
			t.Errorf("accepted %q", line)
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	l := At(b.TempDir())
	for b.Loop() {
		write(b, l, 1000)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/1000, "ns/record")
}

func TestVersion1StaysReadable(t *testing.T) {
	l := At(t.TempDir())
	must(t, os.CopyFS(l.dir, os.DirFS("testdata/v1")))
	write(t, l, 1)
	if all := read(t, l); verified(t, l) != 4 || all[1].Tool != "a__x" {
		t.Errorf("got %+v", all)
	}
}

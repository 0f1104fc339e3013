package main

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stockade/supervisor"
)

var logCommand = command{
	name:    "log",
	usage:   []string{"[flags]"},
	summary: "show or verify the audit log",
	about:   "Shows every start, verdict, approval, grant and block, oldest first. With --verify it checks the whole hash chain instead, and exits with 1 if that is broken.",
	example: "stockade log --since 1h",
	setup: func(flags *pflag.FlagSet) func(*call) error {
		var q supervisor.LogQuery
		flags.StringVar(&q.Server, "server", "", "only the server with this `NAME`")
		since := flags.String("since", "", "only from this `TIME`: 15m, 2h, 7d, 2026-12-24 or RFC 3339")
		flags.BoolVarP(&q.Follow, "follow", "f", false, "keep showing new records")
		verify := flags.Bool("verify", false, "check that no record was changed, moved or removed")
		format := flags.String("format", "text", "print records in this `FORMAT`: text, json or ocsf")
		asJSON := jsonFlag(flags)
		return func(c *call) (err error) {
			if err := noArguments(c); err != nil {
				return usagef("%v: to see one server, give --server NAME", err)
			}
			if *verify && (q.Server != "" || *since != "" || q.Follow) {
				return usagef("--verify checks the whole log, so it takes no --server, --since or --follow")
			}
			switch *format = strings.ToLower(*format); {
			case !slices.Contains([]string{"text", "json", "ocsf"}, *format):
				return usagef("--format must be text, json or ocsf")
			case *format == "ocsf" && (*verify || *asJSON):
				return usagef("--format ocsf prints records, so it takes no --verify or --json")
			case *asJSON:
				*format = "json"
			}
			if q.Since, err = parseSince(*since, time.Now()); err != nil {
				return err
			}
			store, err := openStore()
			if err != nil {
				return err
			}
			if *verify {
				return verifyLog(c.out, store, *format == "json")
			}
			return showLog(c.out, store, q, *format)
		}
	},
}

func showLog(t *terminal, store *supervisor.Store, q supervisor.LogQuery, format string) error {
	ctx, stop := untilSignal()
	defer stop()
	if !q.Follow {
		stop() // nothing waits, so a signal may end us as usual
		buffered := bufio.NewWriterSize(t.w, 64<<10)
		defer func() { t.failed = cmp.Or(t.failed, buffered.Flush()) }()
		t.w = buffered
	}
	return store.Log(ctx, q, func(r supervisor.Record, line []byte) error {
		if format == "ocsf" {
			line = r.OCSF()
		}
		switch {
		case format == "text":
			showRecord(t, r)
		case t.live:
			t.write(escapeJSON(string(line)) + "\n")
		default:
			t.write(styled(line) + "\n") // the very bytes that were hashed
		}
		return t.failed
	})
}

func showRecord(t *terminal, r supervisor.Record) {
	event := sprintf("%s", r.Event)
	switch r.Event {
	case "refused", "failed", "blocked", "alert", "lost":
		event = t.paint(red, "%s", r.Event)
	case "held", "dropped", "unenforced", "would_refuse":
		event = t.paint(yellow, "%s", r.Event)
	}
	if r.Reason != "" {
		r.Reason = "(" + r.Reason + ")"
	}
	if b := r.Bytes; b != nil && b.Sent+b.Received > 0 {
		r.Message += fmt.Sprintf("; it sent %d bytes and received %d", b.Sent, b.Received)
	}
	parts := slices.DeleteFunc([]string{cmp.Or(r.Tool, r.Subject, r.Method), r.PackageVersion, r.Reason, r.Message}, func(s string) bool { return s == "" })
	head := sprintf("%s %s %s ", t.paint(dim, "%s", r.Time.Local().Format(time.DateTime)), cmp.Or(r.Server, "-"), event)
	if text := sprintf("%s", strings.Join(parts, " ")); t.live {
		t.wrap(head, "    ", text)
	} else {
		t.write(head + text + "\n") // one record, one line, for grep
	}
}

func verifyLog(t *terminal, store *supervisor.Store, asJSON bool) error {
	v, err := store.VerifyLog()
	if err != nil {
		return err
	}
	return t.result(asJSON, v, v.OK, func() {
		if v.OK {
			t.printf("%s %s in one unbroken chain.\n", t.paint(green, "Verified:"), count(v.Records, "record"))
			return
		}
		t.printf("%s\n", t.paint(red, "The audit log is not as it was written."))
		for _, fault := range v.Faults {
			t.wrap("  ", "    ", sprintf("%s", fault))
		}
	})
}

package audit

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	identifier   = "stockade"
	facilityUser = 1
	// sendPatience is how long a receiver may take over a batch before it counts as dead,
	// and deadFor is how long it is then left alone.
	sendPatience = 250 * time.Millisecond
	deadFor      = 5 * time.Second
)

// An Export is a local log service that gets a copy of each record.
type Export struct {
	service, socket string
	encode          func(Record) []byte
	conn            net.Conn
	retryAt         time.Time // zero while it works
}

// Journald exports to the journal's native socket, with structured fields.
func Journald(socket string) *Export {
	return &Export{service: "journald", socket: socket, encode: journalEntry}
}

// Syslog exports to a syslog daemon's datagram socket, with the record as JSON.
func Syslog(socket string) *Export {
	return &Export{service: "syslog", socket: socket, encode: syslogLine}
}

func (e *Export) working() bool { return e.retryAt.IsZero() }
func (e *Export) resting() bool { return time.Now().Before(e.retryAt) }
func (e *Export) rest()         { e.retryAt = time.Now().Add(deadFor) }

// send returns how many records the receiver took.
func (e *Export) send(records []Record) (int, error) {
	deadline := time.Now().Add(sendPatience)
	for i, r := range records {
		datagram := e.encode(r)
		err := e.write(datagram, deadline)
		if errors.Is(err, syscall.ECONNREFUSED) { // the receiver may have been restarted
			err = e.write(datagram, deadline)
		}
		if err != nil {
			e.rest()
			return i, err
		}
	}
	e.retryAt = time.Time{}
	return len(records), nil
}

func (e *Export) write(datagram []byte, deadline time.Time) (err error) {
	if e.conn == nil {
		if e.conn, err = net.Dial("unixgram", e.socket); err != nil {
			return err
		}
	}
	if err = e.conn.SetWriteDeadline(deadline); err == nil {
		_, err = e.conn.Write(datagram)
	}
	if err != nil {
		e.close()
	}
	return err
}

func (e *Export) close() {
	if e.conn != nil {
		_ = e.conn.Close() // datagrams are not buffered here
		e.conn = nil
	}
}

// The severities, on the scale that syslog and the journal share.
const warning, notice, info = 4, 5, 6

func severity(r Record) int {
	switch r.Event {
	case "allowed", "changed", "noted", WouldChange, Start, Stop, Connected:
		return info
	case Enrolled, Approved, Dismissed, Granted, Revoked, Fetched, Updated, Forgotten, Repaired, Wrapped, Unwrapped:
		return notice
	}
	return warning
}

// journalEntry writes every field in the protocol's counted form, in which no
// value can start another field.
func journalEntry(r Record) (entry []byte) {
	summary := strings.Join(strings.Fields(strings.Join([]string{r.Server, r.Event, r.Reason}, " ")), " ")
	var sent, received string
	if r.Bytes != nil {
		sent, received = strconv.FormatUint(r.Bytes.Sent, 10), strconv.FormatUint(r.Bytes.Received, 10)
	}
	for _, field := range [][2]string{
		{"MESSAGE", summary}, // no server's text: journalctl shows this by default
		{"PRIORITY", strconv.Itoa(severity(r))},
		{"SYSLOG_IDENTIFIER", identifier},
		{"STOCKADE_SEQ", strconv.FormatUint(r.Seq, 10)},
		{"STOCKADE_TIME", r.Time.Format(time.RFC3339Nano)},
		{"STOCKADE_MACHINE", r.Machine},
		{"STOCKADE_PRINCIPAL", r.Principal},
		{"STOCKADE_SERVER", r.Server},
		{"STOCKADE_EVENT", r.Event},
		{"STOCKADE_REASON", r.Reason},
		{"STOCKADE_METHOD", r.Method},
		{"STOCKADE_TOOL", r.Tool},
		{"STOCKADE_ARGUMENTS", r.Arguments},
		{"STOCKADE_SUBJECT", r.Subject},
		{"STOCKADE_DIGEST", r.Digest},
		{"STOCKADE_VERSION", r.PackageVersion},
		{"STOCKADE_BYTES_SENT", sent},
		{"STOCKADE_BYTES_RECEIVED", received},
		{"STOCKADE_MESSAGE", r.Message},
		{"STOCKADE_PREV", r.Prev},
		{"STOCKADE_HASH", r.Hash},
	} {
		if name, value := field[0], field[1]; value != "" {
			entry = binary.LittleEndian.AppendUint64(append(entry, name+"\n"...), uint64(len(value)))
			entry = append(entry, value+"\n"...)
		}
	}
	return entry
}

// syslogLine has the form that syslog(3) sends. Its message is the record's
// line, so the receiver's copy can be verified as the log's own can.
func syslogLine(r Record) []byte {
	line, _ := json.Marshal(r) // it has been encoded once already
	return fmt.Appendf(nil, "<%d>%s %s[%d]: %s", facilityUser<<3|severity(r), r.Time.Local().Format(time.Stamp), identifier, r.PID, line)
}

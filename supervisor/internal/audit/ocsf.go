package audit

import (
	"cmp"
	"encoding/json"
	"net"
	"net/netip"
	"strconv"
)

const ocsfVersion = "1.8.0"

// The OCSF classes that records fall into. A class's thousands are its category.
const (
	baseEvent            = 0
	entityManagement     = 3004
	networkActivity      = 4001
	applicationLifecycle = 6002
	apiActivity          = 6003
	otherActivity        = 99
)

type activity struct {
	class, id int
	name      string
}

func activityOf(r Record) activity {
	known, ok := map[string]activity{
		Fetched: {applicationLifecycle, 1, "Install"}, Forgotten: {applicationLifecycle, 2, "Remove"},
		Start: {applicationLifecycle, 3, "Start"}, Failed: {applicationLifecycle, 3, "Start"}, Stop: {applicationLifecycle, 4, "Stop"},
		Restart: {applicationLifecycle, 5, "Restart"}, Updated: {applicationLifecycle, 8, "Update"},
		Connected: {networkActivity, 1, "Open"}, Blocked: {networkActivity, 5, "Refuse"},
		Enrolled: {entityManagement, 6, "Enroll"}, Approved: {entityManagement, 8, "Enable"},
		Granted: {entityManagement, 3, "Update"}, Revoked: {entityManagement, 3, "Update"},
		Wrapped: {entityManagement, 10, "Activate"}, Unwrapped: {entityManagement, 11, "Deactivate"},
	}[r.Event]
	switch {
	case ok:
		return known
	case r.Method != "":
		return activity{apiActivity, otherActivity, r.Event}
	}
	return activity{baseEvent, otherActivity, r.Event}
}

// named has the members of OCSF's products, users, services and entities that we fill.
type named struct {
	Name    string `json:"name,omitempty"`
	UID     string `json:"uid,omitempty"`
	Version string `json:"version,omitempty"`
}

type endpoint struct {
	Hostname string `json:"hostname,omitempty"`
	IP       string `json:"ip,omitempty"`
	Port     int    `json:"port,omitempty"`
}

type ocsfEvent struct {
	Class        int    `json:"class_uid"`
	Category     int    `json:"category_uid"`
	Activity     int    `json:"activity_id"`
	ActivityName string `json:"activity_name"`
	Type         int    `json:"type_uid"`
	Time         int64  `json:"time"`
	Severity     int    `json:"severity_id"`
	Status       int    `json:"status_id"`
	StatusCode   string `json:"status_code,omitempty"`
	Message      string `json:"message,omitempty"`
	Metadata     struct {
		Version   string   `json:"version"`
		Product   named    `json:"product"`
		Profiles  []string `json:"profiles"`
		UID       string   `json:"uid,omitempty"`
		Sequence  uint64   `json:"sequence"`
		EventCode string   `json:"event_code"`
	} `json:"metadata"`
	Device struct {
		Type     int    `json:"type_id"`
		Hostname string `json:"hostname"`
	} `json:"device"`
	Actor struct {
		User    named  `json:"user,omitzero"`
		AppName string `json:"app_name,omitempty"`
		Process struct {
			PID int `json:"pid"`
		} `json:"process"`
	} `json:"actor"`
	App    named `json:"app,omitzero"`
	Entity named `json:"entity,omitzero"`
	API    struct {
		Operation string `json:"operation"`
		Service   named  `json:"service,omitzero"`
	} `json:"api,omitzero"`
	Source      endpoint `json:"src_endpoint,omitzero"`
	Destination endpoint `json:"dst_endpoint,omitzero"`
	Unmapped    Record   `json:"unmapped"`
}

// OCSF returns the record as an event of the Open Cybersecurity Schema Framework.
// One that names no machine is taken for this one's.
func (r Record) OCSF() []byte {
	const success, failure = 1, 2
	a := activityOf(r)
	e := ocsfEvent{
		Class: a.class, Category: a.class / 1000, Activity: a.id, ActivityName: a.name, Type: a.class*100 + a.id,
		Time: r.Time.UnixMilli(), Severity: map[int]int{info: 1, notice: 2, warning: 3}[severity(r)],
		Status: success, StatusCode: r.Reason, Message: r.Message, Unmapped: r,
	}
	switch r.Event {
	case Failed, Blocked, "refused", "held", "dropped":
		e.Status = failure
	}
	m := &e.Metadata
	m.Version, m.Product.Name, m.Profiles, m.UID, m.Sequence, m.EventCode = ocsfVersion, identifier, []string{"host"}, r.Hash, r.Seq, r.Event
	e.Device.Hostname = cmp.Or(r.Machine, machine())
	e.Actor.User.Name, e.Actor.AppName, e.Actor.Process.PID = r.Principal, r.Server, r.PID
	switch subject := cmp.Or(r.Subject, r.Tool, r.Server, identifier); a.class {
	case applicationLifecycle:
		e.App = named{subject, r.Digest, r.PackageVersion}
	case entityManagement:
		e.Entity = named{Name: subject, UID: r.Digest}
	case networkActivity:
		e.Source.Hostname, e.Destination = e.Device.Hostname, endpointOf(subject)
	case apiActivity:
		e.Source.Hostname, e.API.Operation, e.API.Service.Name = e.Device.Hostname, r.Method, cmp.Or(r.Tool, r.Server)
	}
	text, _ := json.Marshal(e) // the record has been decoded from JSON
	return text
}

// endpointOf reads a host as the log writes one, where port 443 is left out.
func endpointOf(subject string) endpoint {
	e := endpoint{Hostname: subject, Port: 443}
	if host, port, err := net.SplitHostPort(subject); err == nil {
		e.Hostname = host
		e.Port, _ = strconv.Atoi(port) // or it is left out
	}
	if _, err := netip.ParseAddr(e.Hostname); err == nil {
		e.Hostname, e.IP = "", e.Hostname
	}
	return e
}

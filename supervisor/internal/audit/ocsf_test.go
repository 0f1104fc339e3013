package audit

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func sampleEvents() (events []gjson.Result) {
	for _, event := range strings.Fields(`start stop failed unenforced alert blocked connected wrapped unwrapped restart path enrolled approved
		dismissed granted revoked fetched updated forgotten repaired would_refuse would_change lost allowed changed noted held refused dropped`) {
		bare := Record{Seq: 1, Time: time.Now(), Event: event}
		full := Record{Seq: 2, Time: time.Now(), PID: 7, Machine: "pc", Principal: "me", Server: "demo", Event: event, Reason: "why", Method: "tools/call",
			Tool: "demo__add", Subject: "[fd00::1]:22", Digest: "sha256:00", PackageVersion: "1.0.0", Bytes: &Bytes{1, 2}, Message: "text", Hash: "ab"}
		events = append(events, gjson.ParseBytes(bare.OCSF()), gjson.ParseBytes(full.OCSF()))
	}
	return events
}

func TestOCSFHasWhatAnInvestigatorAsksFor(t *testing.T) {
	const members = `[type_uid,status_id,app.name,app.version,app.uid,dst_endpoint.hostname,dst_endpoint.ip,dst_endpoint.port,api.operation,device.hostname,actor.user.name,time]`
	for want, r := range map[string]Record{
		`[600203,1,"npm:a","1.2.3","sha256:00","pc","me",5000]`: {Event: Start, Subject: "npm:a", PackageVersion: "1.2.3", Digest: "sha256:00"},
		`[400101,1,"a.example",443,"pc","me",5000]`:             {Event: Connected, Subject: "a.example"},
		`[400105,2,"fd00::1",22,"pc","me",5000]`:                {Event: Blocked, Subject: "[fd00::1]:22"},
		`[600399,2,"tools/call","pc","me",5000]`:                {Event: "refused", Method: "tools/call"},
		`[99,1,"pc","me",5000]`:                                 {Event: Lost},
	} {
		r.Machine, r.Principal, r.Time = "pc", "me", time.Unix(5, 0)
		if got := gjson.GetBytes(r.OCSF(), members).Raw; got != want {
			t.Errorf("%s: got %s, want %s", r.Event, got, want)
		}
	}
}

// A definition is a class, an object or a profile in the schema's source.
type definition struct {
	Name, Extends string
	UID           int
	Attributes    map[string]json.RawMessage
	Constraints   struct {
		AtLeastOne []string `json:"at_least_one"`
	}
}

type ocsfSchema struct {
	classes, objects map[string]definition
	dictionary       gjson.Result
}

// TestOCSFValidates needs a checkout of github.com/ocsf/ocsf-schema at our version.
func TestOCSFValidates(t *testing.T) {
	dir := os.Getenv("STOCKADE_OCSF_SCHEMA")
	if dir == "" {
		t.Skip("STOCKADE_OCSF_SCHEMA is not set")
	}
	file := func(name string) []byte {
		text, err := fs.ReadFile(os.DirFS(dir), name)
		must(t, err)
		return text
	}
	if v := gjson.GetBytes(file("version.json"), "version").String(); v != ocsfVersion {
		t.Fatalf("the schema is %s, not %s", v, ocsfVersion)
	}
	s := ocsfSchema{map[string]definition{}, map[string]definition{}, gjson.ParseBytes(file("dictionary.json"))}
	for folder, into := range map[string]map[string]definition{"events": s.classes, "objects": s.objects} {
		must(t, fs.WalkDir(os.DirFS(dir), folder, func(name string, e fs.DirEntry, err error) error {
			if d := (definition{}); err == nil && !e.IsDir() {
				err = json.Unmarshal(file(name), &d)
				into[d.Name] = d
			}
			return err
		}))
	}
	var host definition
	must(t, json.Unmarshal(file("profiles/host.json"), &host))
	maps.Copy(s.classes["base_event"].Attributes, host.Attributes)
	names := map[int64]string{0: "base_event", 3004: "entity_management", 4001: "network_activity", 6002: "application_lifecycle", 6003: "api_activity"}
	for _, event := range sampleEvents() {
		class := event.Get("class_uid").Int()
		if int64(s.classes[names[class]].UID) != class%1000 {
			t.Errorf("%d is not %s", class, names[class])
		}
		for _, fault := range s.check(event, names[class], s.classes) {
			t.Errorf("%s: %s", event.Get("unmapped.event"), fault)
		}
	}
}

func (s ocsfSchema) check(value gjson.Result, name string, among map[string]definition) (faults []string) {
	layers := map[string][]gjson.Result{} // for each attribute, the most particular first
	var some []string
	for d, ok := among[name]; ok; d, ok = among[d.Extends] {
		for key, raw := range d.Attributes {
			layers[key] = append(layers[key], gjson.ParseBytes(raw))
		}
		if some == nil {
			some = d.Constraints.AtLeastOne
		}
		if d.Extends == "" {
			break
		}
	}
	if some != nil && !slices.ContainsFunc(some, func(key string) bool { return value.Get(key).Exists() }) {
		faults = append(faults, fmt.Sprintf("%s needs one of %v", name, some))
	}
	property := func(key, path string) gjson.Result {
		for _, layer := range append(layers[key], s.dictionary.Get("attributes."+key)) {
			if found := layer.Get(path); found.Exists() {
				return found
			}
		}
		return gjson.Result{}
	}
	for key := range layers {
		if property(key, "requirement").Str == "required" && !value.Get(key).Exists() {
			faults = append(faults, name+" lacks "+key)
		}
	}
	for key, member := range value.Map() {
		kind := property(key, "type").Str
		if base := s.dictionary.Get("types.attributes." + kind + ".type"); base.Exists() {
			kind = base.Str
		}
		computed := key == "class_uid" || key == "category_uid" || key == "type_uid" // by the schema's compiler
		if member.IsArray() != property(key, "is_array").Bool() {
			faults = append(faults, name+"."+key+" is, or is not, an array")
		} else if member.IsArray() {
			member = member.Get("0")
		}
		switch {
		case layers[key] == nil:
			faults = append(faults, name+" has no "+key)
		case !computed && property(key, "enum").Exists() && !property(key, "enum."+member.String()).Exists():
			faults = append(faults, fmt.Sprintf("%s.%s cannot be %s", name, key, member))
		case member.IsObject() && kind != "object":
			faults = append(faults, s.check(member, kind, s.objects)...)
		case member.Type == gjson.String && kind != "string_t", member.Type == gjson.Number && kind != "integer_t" && kind != "long_t":
			faults = append(faults, fmt.Sprintf("%s.%s must be %s", name, key, kind))
		}
	}
	return faults
}

package lateinit

import (
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A new Go or a new validator could move the record, and leave us marking another.
func TestTheRecordIsTheValidatorsAndIsLeftAloneOnceDone(t *testing.T) {
	if validator.state != done || validator.functions == 0 || validator.functions > 4 {
		t.Fatalf("the record reads %+v", validator)
	}
	before := jsonschema.Draft2020
	PutOff()
	if Finish(); jsonschema.Draft2020 != before || putOff {
		t.Error("it was initialised twice")
	}
}

package interpose

import (
	"crypto/rand"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/seal"
	"stockade/interpose/internal/wire"
)

// maxRounds is well above the 10 at which the SDKs give up.
const maxRounds = 32

// A state is what the host holds, sealed, between two rounds of a request. The
// host never sees the server's own.
type state struct {
	Binding  string    `json:"binding"`
	Nonce    string    `json:"nonce"`
	Expires  time.Time `json:"expires"`
	Round    int       `json:"round"`
	Server   raw.Value `json:"server,omitempty"` // its requestState, if it sent one
	Asked    asks      `json:"asked,omitempty"`
	Answered raw.Value `json:"answered,omitempty"` // by our sampling endpoint
	Prompted *Need     `json:"prompted,omitempty"` // set if the round is our own question
}

// A round is where a request stands in its series of retries.
type round struct {
	number  int
	target  string // the name or URI, as the server knows it
	nonces  []string
	expires time.Time
	// Set if the retry answers our own question.
	prompted *Need
	choice   raw.Value
}

// loadSealer asks each time, since a repaired ledger has a new key.
func (t *turn) loadSealer() (s *seal.Sealer, err error) {
	err = t.consult(func() error {
		key, err := t.Ledger.SealingKey()
		if err == nil {
			s, err = seal.New(key)
		}
		return err
	})
	return s, err
}

// binding is the digest of all that must be the same in a retry.
func (f *filter) binding(r *request) string {
	return raw.Strings([]string{f.Settings.Name, f.Program, f.Principal, r.Method, r.round.target, r.arguments}).Digest()
}

// openState checks a retry's state and answers, and gives the server back its
// own state. Nothing is spent yet.
func openState(t *turn, r *request) error {
	sealed, responses := r.Body.Get("requestState"), r.Body.Get("inputResponses")
	if r.round.target = r.Body.Get("uri").Text(); r.target != nil {
		r.round.target = r.target.Name
	}
	if !sealed.Given() {
		if r.Method == "tasks/update" {
			return nil
		}
		_, err := t.acceptResponses(responses, nil) // nobody asked
		return err
	}
	if !r.modern || !multiRound(r.Method) {
		return badParams("state_mismatch", "This request cannot carry a requestState.")
	}
	sealer, err := t.loadSealer()
	if err != nil {
		return err
	}
	var s state
	if err := sealer.Open(sealed.Text(), &s); err != nil {
		return badParams("state_invalid", "The requestState was refused: "+err.Error()+".")
	}
	if s.Binding != t.binding(r) {
		return badParams("state_mismatch", "The requestState was issued for another server, method, name, arguments or user. Make the request again from the start.")
	}
	accepted, err := t.acceptResponses(responses, s.Asked)
	if err != nil {
		return err
	}
	r.round.number, r.round.nonces, r.round.expires = s.Round, []string{s.Nonce}, s.Expires
	r.Body.Set("requestState", s.Server)
	if s.Prompted != nil {
		r.round.prompted, r.round.choice = s.Prompted, accepted.Get(promptKey)
		r.Body.Set("inputResponses", nil)
	} else if accepted = append(accepted, s.Answered.Object()...); len(accepted) > 0 {
		r.Body.Set("inputResponses", accepted.Value())
	}
	return nil
}

// spendNonces lets an answer through once, among all supervisors.
func spendNonces(t *turn, r *request) error {
	if len(r.round.nonces) == 0 {
		return nil
	}
	return t.consult(func() error { return t.Ledger.Spend(r.round.expires, r.round.nonces...) })
}

// sealState is the MRTR carrier of input requests.
func sealState(t *turn, r *request, res *result) error {
	if !res.Get("resultType").Is("input_required") {
		return nil
	}
	s := state{Binding: t.binding(r), Round: r.round.number + 1}
	if theirs := res.Get("requestState"); theirs.IsString() {
		s.Server = theirs
	} else if theirs.Given() || !res.Get("inputRequests").Given() {
		return badResult("it needs inputRequests, or a requestState that is a string")
	}
	if s.Round > maxRounds {
		return &refusal{reason: "too_many_rounds", message: "The server has asked for input more than 32 times in one request."}
	}
	asked, answers, err := t.screenInputs(res, r.capabilities, nil)
	if err != nil || r.done {
		return err
	}
	if s.Asked = asked; answers != nil {
		if s.Answered = answers.Value(); len(asked) == 0 {
			t.retry(r, s)
			return nil
		}
	}
	sealed, err := t.seal(s)
	res.Set("requestState", sealed)
	return err
}

func (t *turn) seal(s state) (raw.Value, error) {
	sealer, err := t.loadSealer()
	if err != nil {
		return nil, err
	}
	var now time.Time
	if err := t.consult(func() (err error) { now, err = t.Ledger.Now(); return err }); err != nil {
		return nil, err
	}
	s.Nonce, s.Expires = rand.Text(), now.Add(t.Settings.StateTTL)
	sealed, err := sealer.Close(s)
	return raw.String(sealed), err
}

// retry goes round again without the host, which has nothing to answer.
func (t *turn) retry(r *request, s state) {
	r.ID, r.round.number = ownID(), s.Round
	r.sentAs = wire.KeyOf(r.ID)
	r.Body.Set("requestState", s.Server)
	r.Body.Set("inputResponses", s.Answered)
	t.send(r)
}

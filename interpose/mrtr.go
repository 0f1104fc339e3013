package interpose

import (
	"crypto/rand"
	"time"

	"stockade/interpose/internal/client"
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
	Approved Need      `json:"approved,omitzero"`  // in our earlier rounds
}

// A round is where a request stands in its series of retries.
type round struct {
	number  int
	nonces  []string
	expires time.Time
	// Set if the retry answers our own question.
	prompted *Need
	choice   raw.Value
}

// loadSealer asks each time, since a repaired ledger has a new key.
func loadSealer(c *msgContext) (*seal.Sealer, error) {
	key, err := waitFor(c, c.Ledger.SealingKey)
	if err != nil {
		return nil, ledgerRefusal(err)
	}
	return seal.New(key)
}

// binding is the digest of all that must be the same in a retry. A person's
// approval also holds only for the descriptor that was live when they were asked.
func binding(c *msgContext, r *request, approval bool) string {
	parts := []string{c.Settings.Name, c.Program, c.Principal, r.Method, r.call.name, r.call.arguments}
	if approval && r.call.target != nil {
		parts = append(parts, r.call.target.Digest)
	}
	return raw.Strings(parts).Digest()
}

// openState checks a retry's state and answers, and gives the server back its
// own state. Nothing is spent yet.
func openState(c *msgContext, r *request) error {
	sealed, responses := r.Body.Get("requestState"), r.Body.Get("inputResponses")
	if !sealed.Given() {
		if r.Method == "tasks/update" { // which has matched them to its task
			return nil
		}
		_, err := acceptResponses(c, responses, nil) // nobody asked
		return err
	}
	if !r.modern || !r.usesContent {
		return wire.BadParams("state_mismatch", "This request cannot carry a requestState.")
	}
	sealer, err := loadSealer(c)
	if err != nil {
		return err
	}
	var s state
	if err := sealer.Open(sealed.Text(), &s); err != nil {
		return wire.BadParams("state_invalid", "The requestState was refused: "+err.Error()+".")
	}
	if s.Binding != binding(c, r, s.Prompted != nil) {
		return wire.BadParams("state_mismatch", "The requestState was issued for another server, method, name, arguments or user. Make the request again from the start.")
	}
	accepted, err := acceptResponses(c, responses, s.Asked)
	if err != nil {
		return err
	}
	r.round.number, r.round.nonces, r.round.expires = s.Round, []string{s.Nonce}, s.Expires
	r.Body.Set("requestState", s.Server)
	if s.Prompted != nil {
		r.round.prompted, r.round.choice, r.call.approved = s.Prompted, accepted.Get(promptKey), s.Approved
		r.Body.Set("inputResponses", nil)
	} else if accepted = append(accepted, s.Answered.Object()...); len(accepted) > 0 {
		r.Body.Set("inputResponses", accepted.Value())
	}
	return nil
}

// spendNonces lets an answer through once, among all supervisors.
func spendNonces(c *msgContext, r *request) error {
	nonces := r.round.nonces
	r.round.nonces = nil
	return c.callLedger(func() error { return c.Ledger.Spend(r.round.expires, nonces...) })
}

// sealState is the MRTR carrier of input requests.
func sealState(c *msgContext, r *request, res *raw.Object) error {
	if !res.Get("resultType").Is("input_required") {
		return nil
	}
	s := state{Binding: binding(c, r, false), Round: r.round.number + 1}
	if theirs := res.Get("requestState"); theirs.IsString() {
		s.Server = theirs
	} else if theirs.Given() || !res.Get("inputRequests").Given() {
		return wire.BadResult("it needs inputRequests, or a requestState that is a string")
	}
	if s.Round > maxRounds {
		return wire.Refuse("too_many_rounds", "The server has asked for input more than 32 times in one request.")
	}
	asked, answers, err := screenInputs(c, res, r.capabilities, nil)
	if err != nil || r.done {
		return err
	}
	if s.Asked = asked; answers != nil {
		if s.Answered = answers.Value(); len(asked) == 0 {
			return retry(c, r, s)
		}
	}
	ours, err := sealed(c, s)
	res.Set("requestState", ours)
	return err
}

func sealed(c *msgContext, s state) (raw.Value, error) {
	sealer, err := loadSealer(c)
	if err != nil {
		return nil, err
	}
	now, err := waitFor(c, c.Ledger.Now)
	if err != nil {
		return nil, ledgerRefusal(err)
	}
	s.Nonce, s.Expires = rand.Text(), now.Add(c.Settings.StateTTL)
	sealed, err := sealer.Close(s)
	return raw.String(sealed), err
}

// retry goes round again without the host, which has nothing to answer.
func retry(c *msgContext, r *request, s state) error {
	r.ID, r.round.number = client.NewID(), s.Round
	r.sentAs = wire.KeyOf(r.ID)
	r.Body.Set("requestState", s.Server)
	r.Body.Set("inputResponses", s.Answered)
	return forward(c, r)
}

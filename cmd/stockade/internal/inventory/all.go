package inventory

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"stockade/cmd/stockade/internal/accounts"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/supervisor"
)

// All lists the servers of every account. It is for root, who opens no file of any of them.
func (r Reader) All(ctx context.Context) (*Inventory, error) {
	inv, err := r.begin(ctx)
	if err != nil {
		return nil, err
	}
	users, err := accounts.List(ctx)
	if err != nil {
		return nil, err
	}
	inv.Whole, inv.Accounts = true, []Account{}
	for i, a := range accounts.Each(users, func(user accounts.Account) Account { return ask(ctx, user) }) {
		// A service's home is often missing or closed to it, and then that is its one fault.
		faulty := slices.ContainsFunc(a.Unreadable, func(f wrapping.Fault) bool { return f.File != filepath.Clean(a.Home) })
		if users[i].Login || faulty || a.Error != "" || len(a.Servers) > 0 {
			inv.Accounts = append(inv.Accounts, a)
		}
	}
	return inv, ctx.Err()
}

// begin returns all that is the machine's, and no account's.
func (r Reader) begin(ctx context.Context) (*Inventory, error) {
	if abi, _ := landlockABI(); abi < 1 { // root's children have the same kernel, and their stderr is dropped
		r.Warn("this kernel has no Landlock, so nothing keeps the reading of an account's files from writing or running one; see `stockade doctor`")
	}
	nobody, err := supervisor.OpenToRead("/nonexistent")
	if err != nil {
		return nil, err
	}
	inv := &Inventory{Format: format, Version: version, Stockade: r.Stockade, Collected: time.Now().UTC().Truncate(time.Second), System: r.read(ctx, nobody, true)}
	if id, _ := os.ReadFile("/etc/machine-id"); len(id) > 1 { // machine-id(5) asks that it be shown only so
		mac := hmac.New(sha256.New, id)
		mac.Write([]byte(format))
		inv.MachineID = fmt.Sprintf("%.16x", mac.Sum(nil))
	}
	digest, err := supervisor.FloorDigest("")
	inv.Floor = Floor{supervisor.FloorMode(), digest, text(err)}
	inv.Machine, err = os.Hostname()
	return inv, err
}

func ask(ctx context.Context, user accounts.Account) Account {
	var h Holdings
	answer, err := user.Run(ctx, "inventory", "--own", "--json")
	if err == nil {
		h, err = holdingsIn(answer)
	}
	if err != nil {
		h = Holdings{[]Server{}, []wrapping.Fault{}}
	}
	return Account{Name: user.Name, UID: user.UID, Home: user.Home, Error: text(err), Holdings: h}
}

const maxRecords = 5000 // of one account

// holdingsIn takes from a child's answer only what is its to say, and only so much
// that the machine's inventory stays readable.
func holdingsIn(answer []byte) (Holdings, error) {
	var said struct {
		Accounts [1]struct {
			Servers    boundedList[Server]         `json:"servers"`
			Unreadable boundedList[wrapping.Fault] `json:"unreadable"`
		} `json:"accounts"`
	}
	if err := json.Unmarshal(answer, &said); errors.Is(err, errTooMany) {
		return Holdings{}, errTooMany
	} else if err != nil || said.Accounts[0].Servers == nil || said.Accounts[0].Unreadable == nil {
		return Holdings{}, errors.New("its answer is no inventory")
	}
	h := Holdings{said.Accounts[0].Servers, said.Accounts[0].Unreadable}
	if again, err := jsonv1.Marshal(h); err != nil || len(again) > accounts.MaxOutput {
		return Holdings{}, errors.New("its answer cannot be written within the limit")
	}
	return h, nil
}

var errTooMany = fmt.Errorf("it has more than %d servers or unreadable files", maxRecords)

// A boundedList is a list that is counted as it is decoded: three bytes of JSON can stand for a large struct.
type boundedList[T any] []T

func (f *boundedList[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '[' {
		return errors.New("not a list")
	}
	for *f = []T{}; dec.PeekKind() != ']'; {
		var item T
		if len(*f) == maxRecords {
			return errTooMany
		} else if err := json.UnmarshalDecode(dec, &item); err != nil {
			return err
		}
		*f = append(*f, item)
	}
	_, err := dec.ReadToken()
	return err
}

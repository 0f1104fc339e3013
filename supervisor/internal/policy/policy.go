// Package policy evaluates the user's and the administrator's Rego with OPA.
//
// Each author's files are compiled and evaluated apart, and the decisions are
// added up, so that one author cannot redefine or satisfy a rule of the other's.
package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"stockade/internal/lateinit"
	"stockade/interpose"
)

// timeout bounds one evaluation, and grows by as much for each 4 MiB of params.
const timeout = time.Second

// query gives each rule as an array, which is empty where it is undefined.
const query = `deny := [x | x := data.stockade.deny]; ask := [x | x := data.stockade.ask];
	allow := [x | x := data.stockade.allow]; labels := [x | x := data.stockade.labels]`

// A Policy implements [interpose.Policy].
type Policy struct {
	authors []author
	counts  bool
}

type author struct {
	query       rego.PreparedEvalQuery
	defaultDeny bool
}

// Compile returns nil if there is no Rego at all.
func Compile(sources ...Source) (*Policy, error) {
	p := new(Policy)
	for _, source := range sources {
		if len(source) == 0 {
			continue
		}
		if err := p.add(source); err != nil {
			return nil, fmt.Errorf("the policy does not compile: %w", err)
		}
	}
	if p.authors == nil {
		return nil, nil
	}
	return p, nil
}

func (p *Policy) add(source Source) (err error) {
	lateinit.Rego.Finish()
	var a author
	allowed := capabilities()
	options := []func(*rego.Rego){rego.Query(query), rego.Capabilities(allowed), rego.StrictBuiltinErrors(true)}
	for _, path := range slices.Sorted(maps.Keys(source)) {
		module, err := parse(path, source[path], allowed)
		if err != nil {
			return err
		}
		for _, rule := range module.Rules {
			a.defaultDeny = a.defaultDeny || rule.Head.Ref()[0].Equal(ast.VarTerm("allow"))
		}
		ast.WalkTerms(module, func(term *ast.Term) bool {
			p.counts = p.counts || term.Equal(ast.StringTerm("calls"))
			return false
		})
		for _, imported := range module.Imports {
			p.counts = p.counts || strings.Contains(imported.Path.String(), "calls")
		}
		options = append(options, rego.ParsedModule(module))
	}
	a.query, err = rego.New(options...).PrepareForEval(context.Background())
	p.authors = append(p.authors, a)
	return err
}

func parse(path, text string, allowed *ast.Capabilities) (*ast.Module, error) {
	module, err := ast.ParseModuleWithOpts(path, text, ast.ParserOptions{Capabilities: allowed})
	switch {
	case err != nil && strings.Contains(err.Error(), "keyword is required"):
		return nil, fmt.Errorf("%w; stockade reads Rego v1, as in `deny contains \"why\" if { ... }`", err)
	case err != nil:
		return nil, err
	case module == nil || module.Package.Path.String() != "data.stockade":
		// Its rules would never be asked, and nobody would notice.
		return nil, fmt.Errorf("%s must begin with `package stockade`", path)
	}
	return module, nil
}

// capabilities leaves out the built-ins that reach beyond their arguments,
// except for the clock.
func capabilities() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool {
		return b.Nondeterministic && b.Name != "time.now_ns" ||
			slices.Contains([]string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}, b.Name)
	})
	return c
}

// Counts implements [interpose.Policy].
func (p *Policy) Counts() bool { return p.counts }

// Judge implements [interpose.Policy].
func (p *Policy) Judge(ctx context.Context, in interpose.PolicyInput) (interpose.Decision, error) {
	d, err := p.judge(ctx, in)
	if errors.Is(err, errSlow) { // perhaps because this process was stopped, or kept waiting
		return p.judge(ctx, in)
	}
	return d, err
}

var errSlow = errors.New("the policy took longer than its limit of a second")

func (p *Policy) judge(ctx context.Context, in interpose.PolicyInput) (interpose.Decision, error) {
	d := interpose.Decision{Deny: []string{}, Ask: []string{}, Labels: []interpose.Label{}}
	if hasLongNumber(in.Params) {
		return d, errors.New("the input holds a number of over 1000 digits")
	}
	value, err := ast.InterfaceToValue(in)
	if err != nil {
		return d, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout*time.Duration(1+len(in.Params)/(4<<20)))
	defer cancel()
	for _, a := range p.authors {
		if err := a.judge(ctx, value, &d); ctx.Err() != nil {
			return d, errSlow
		} else if err != nil {
			return d, err
		}
	}
	return d, nil
}

// hasLongNumber finds what OPA takes quadratic time over, and cannot be stopped in.
func hasLongNumber(params []byte) bool {
	d := jsontext.NewDecoder(bytes.NewBuffer(params), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '0' && len(token.String()) > 1000 {
			return err == nil
		}
	}
}

func (a author) judge(ctx context.Context, input ast.Value, d *interpose.Decision) error {
	results, err := a.query.Eval(ctx, rego.EvalParsedInput(input))
	if err != nil || len(results) != 1 {
		return errors.Join(errors.New("the policy gave no decision"), err)
	}
	rules := results[0].Bindings
	d.Deny, d.Ask = append(d.Deny, messages(rules["deny"])...), append(d.Ask, messages(rules["ask"])...)
	if allow, _ := rules["allow"].([]any); a.defaultDeny && (len(allow) != 1 || allow[0] != true) {
		d.Unallowed = true
	}
	for _, name := range messages(rules["labels"]) {
		label := interpose.Label(name)
		if label != interpose.Untrusted && label != interpose.Sensitive && label != interpose.Consequential {
			return fmt.Errorf("the policy gives the label %q, which is not untrusted, sensitive or consequential", name)
		}
		d.Labels = append(d.Labels, label)
	}
	return nil
}

// messages reads a set of messages. A rule that was written in another shape,
// as `deny if ...` or `deny[msg] if ...`, still counts: its author meant no.
func messages(value any) (texts []string) {
	switch v := value.(type) {
	case nil:
	case string:
		texts = []string{v}
	case bool:
		if v {
			texts = []string{"A rule without a message applies"}
		}
	case []any:
		for _, item := range v {
			texts = append(texts, messages(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if text, _ := json.Marshal(v[key]); v[key] == true {
				texts = append(texts, key)
			} else {
				texts = append(texts, key+": "+string(text))
			}
		}
	default:
		texts = []string{fmt.Sprint(v)}
	}
	return texts
}

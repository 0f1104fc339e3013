package lateinit

import _ "unsafe" // for go:linkname

// Validator is the schema validator.
var Validator = Library{packages: []*task{&validator}}

// Rego is OPA's costly packages, and all of OPA's that import them. A test holds that.
var Rego = Library{packages: []*task{
	&gojsonschema, &ast, &compiler, &edittree, &format, &wasm, &bundle, &cache, &engines, &version, &versionFile, &aws, &topdown, &rego,
}}

//go:linkname validator github.com/santhosh-tekuri/jsonschema/v6..inittask
var validator task

//go:linkname gojsonschema github.com/open-policy-agent/opa/internal/gojsonschema..inittask
//go:linkname ast github.com/open-policy-agent/opa/v1/ast..inittask
//go:linkname compiler github.com/open-policy-agent/opa/internal/compiler..inittask
//go:linkname edittree github.com/open-policy-agent/opa/internal/edittree..inittask
//go:linkname format github.com/open-policy-agent/opa/v1/format..inittask
//go:linkname wasm github.com/open-policy-agent/opa/internal/compiler/wasm..inittask
//go:linkname bundle github.com/open-policy-agent/opa/v1/bundle..inittask
//go:linkname cache github.com/open-policy-agent/opa/v1/topdown/cache..inittask
//go:linkname engines github.com/open-policy-agent/opa/internal/rego/opa..inittask
//go:linkname version github.com/open-policy-agent/opa/v1/version..inittask
//go:linkname versionFile github.com/open-policy-agent/opa/internal/version..inittask
//go:linkname aws github.com/open-policy-agent/opa/internal/providers/aws..inittask
//go:linkname topdown github.com/open-policy-agent/opa/v1/topdown..inittask
//go:linkname rego github.com/open-policy-agent/opa/v1/rego..inittask
var gojsonschema, ast, compiler, edittree, format, wasm, bundle, cache, engines, version, versionFile, aws, topdown, rego task

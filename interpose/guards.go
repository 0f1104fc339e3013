package interpose

// The guards, in the order in which they run. A guard passes a message, perhaps
// in a narrower form, or returns the refusal that is sent in its place.

// requestGuards judge what the host asks, before the server sees it.
var requestGuards = []func(*turn, *request) error{
	checkEra,           // era.go
	narrowCapabilities, // inputs.go
	checkDescriptor,    // pins.go
	checkResource,      // resources.go
	openState,          // mrtr.go
	fitArguments,       // arguments.go
	checkTask,          // tasks.go
	subscribe,          // subscriptions.go
	applyPolicy,        // policy.go
	checkTaint,         // taint.go
	askPerson,          // consent.go
	spendNonces,        // mrtr.go; last, so that a refused request spends nothing
}

// resultGuards judge what the server answers. They find the tool results and
// input requests in it, whatever carries them, and hand those to the two lists
// below.
var resultGuards = []func(*turn, *request, *result) error{
	scanResult,         // poison.go; first, as it may respell keys
	checkShape,         // era.go
	settleEra,          // handshake.go
	noteRevision,       // log.go
	screenInstructions, // lists.go
	screenList,         // lists.go
	screenResources,    // resources.go
	screenTask,         // tasks.go
	screenCallResult,   // results.go
	sealState,          // mrtr.go
	screenRemote,       // remote.go
	releaseContent,     // taint.go
	limitCaching,       // caching.go
}

// toolResultGuards judge a tool's result, straight from the call or from a task.
var toolResultGuards = []func(*turn, *toolResult) error{
	checkOutput,       // arguments.go
	screenToolContent, // remote.go
	explainBlocks,     // blocked.go
	releaseToolResult, // taint.go
}

// inputGuards judge what the server asks of the user or the model: in a legacy
// request, an MRTR result, a task, a task's notification or error -32042.
var inputGuards = []func(*turn, *inputRequest) error{
	checkCovered,      // inputs.go
	scanInput,         // poison.go
	judgeInput,        // policy.go
	constrainSampling, // inputs.go
	screenElicitation, // inputs.go
}

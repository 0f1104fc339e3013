// Minimal is the least that can be called an MCP server, so that what a
// benchmark measures around it is the wrapper. Its argument is a number of tools,
// or the name of a costly schema for its one tool.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const (
	tool = `{"name":"echo%s","description":"Returns the message, or prose of the given size.",` +
		`"inputSchema":{"type":"object","properties":{"message":{"type":"string"},"size":{"type":"integer"},"shape":{"type":"string"}}}}`
	line = `The quick brown fox said \"hello\" to the lazy dog, and read the café's file again.\n`
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion string
		Arguments       struct {
			Message json.RawMessage
			Size    int
			Objects int
			Shape   string
		}
	}
}

// costly returns the members of a tool whose schemas are meant to be expensive, or "".
func costly(name string) string {
	var parts []string
	switch name {
	case "objects":
		return `"inputSchema":{"type":"object"},"outputSchema":{"type":"object"}`
	case "pattern":
		return `"inputSchema":{"properties":{"message":{"pattern":"` + strings.Repeat("[a-z]{1000}", 3000) + `"}}}`
	case "anyof":
		for i := range 40_000 {
			parts = append(parts, fmt.Sprintf(`{"const":%d}`, i))
		}
		return `"inputSchema":{"properties":{"message":{"anyOf":[` + strings.Join(parts, ",") + `]}}}`
	case "allof":
		for i := range 40 {
			parts = append(parts, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
		}
		return `"inputSchema":{"properties":{"message":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(parts, ",") + `,"d40":{}}}`
	}
	return ""
}

// shaped returns a result of about 8 MiB.
func shaped(shape string) string {
	const size = 8 << 20
	var keys strings.Builder
	for i := 0; keys.Len() < size; i++ {
		keys.WriteString(`"` + strconv.FormatInt(int64(i), 16) + `":0,`)
	}
	switch members := keys.String() + `"z":0`; shape {
	case "blocks":
		return `{"content":[` + strings.Repeat(`{},`, size/3) + `{}]}`
	case "structured":
		return `{"content":[],"structuredContent":{"all":[` + strings.Repeat(`{"n":1},`, size/8) + `0]}}`
	case "block keys":
		return `{"content":[{` + members + `}]}`
	case "meta keys":
		return `{"content":[],"_meta":{` + members + `}}`
	case "own keys":
		return `{"content":[],` + members + `}`
	}
	return `{"content":[{"type":"text","text":"` + strings.Repeat(line, size/len(line)) + `"}]}`
}

func main() {
	results := map[string]string{} // by shape
	tools := []string{fmt.Sprintf(tool, "")}
	if members := costly(os.Args[len(os.Args)-1]); members != "" {
		tools[0] = `{"name":"echo",` + members + `}`
	}
	for count, _ := strconv.Atoi(os.Args[len(os.Args)-1]); len(tools) < count; {
		tools = append(tools, fmt.Sprintf(tool, "_"+strconv.Itoa(len(tools))))
	}
	for in := json.NewDecoder(bufio.NewReader(os.Stdin)); ; {
		var r request
		if in.Decode(&r) != nil {
			return
		}
		answer := `"error":{"code":-32601,"message":"unknown method"}`
		switch arguments := r.Params.Arguments; {
		case r.ID == nil:
			continue
		case r.Method == "initialize":
			answer = `"result":{"protocolVersion":"` + r.Params.ProtocolVersion + `","capabilities":{"tools":{}},"serverInfo":{"name":"minimal","version":"1"}}`
		case r.Method == "ping":
			answer = `"result":{}`
		case r.Method == "tools/call" && arguments.Objects > 0:
			answer = `"result":{"content":[],"structuredContent":{"all":[` + strings.Repeat("{},", arguments.Objects) + `{}]}}`
		case r.Method == "tools/call" && arguments.Shape != "":
			if results[arguments.Shape] == "" {
				results[arguments.Shape] = `"result":` + shaped(arguments.Shape)
			}
			answer = results[arguments.Shape]
		case r.Method == "tools/list":
			answer = `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
		case r.Method == "tools/call" && arguments.Size > 0:
			answer = `"result":{"content":[{"type":"text","text":"` + strings.Repeat(line, arguments.Size/len(line)) + `"}]}`
		case r.Method == "tools/call":
			answer = `"result":{"content":[{"type":"text","text":` + string(arguments.Message) + `}]}`
		}
		if _, err := os.Stdout.WriteString(`{"jsonrpc":"2.0","id":` + string(r.ID) + `,` + answer + "}\n"); err != nil {
			return
		}
	}
}

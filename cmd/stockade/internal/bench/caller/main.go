// Caller is a minimal MCP server whose one tool gets a URL so many times, with
// the token in its environment, on a connection that it keeps.
package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

// clients are by version of HTTP.
var clients = map[int]*http.Client{1: {Transport: &http.Transport{TLSClientConfig: &tls.Config{}}}, 2: http.DefaultClient}

func get(url string, version int) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	response, err := clients[version].Do(request)
	if err != nil {
		log.Fatal(err)
	}
	_, err = io.Copy(io.Discard, response.Body)
	if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK || response.ProtoMajor != version {
		log.Fatal(response.Proto, response.Status, err)
	}
}

func main() {
	for in := json.NewDecoder(os.Stdin); ; {
		var r struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Arguments struct {
					URL            string
					Times, Version int
				}
			}
		}
		if in.Decode(&r) != nil {
			return
		}
		for range r.Params.Arguments.Times {
			get(r.Params.Arguments.URL, r.Params.Arguments.Version)
		}
		answer, known := map[string]string{
			"initialize": `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"caller","version":"1"}}`,
			"tools/list": `"result":{"tools":[{"name":"echo","description":"Gets a URL.","inputSchema":{"type":"object"}}]}`,
			"tools/call": `"result":{"content":[]}`,
		}[r.Method]
		if !known {
			answer = `"error":{"code":-32601,"message":"unknown method"}`
		}
		if r.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", r.ID, answer)
		}
	}
}

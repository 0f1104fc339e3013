package input

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// An Endpoint is an OpenAI-compatible API that answers sampling in the host's
// place. It sees the request and nothing else.
type Endpoint struct {
	URL, Model string
	Transport  http.RoundTripper
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model       string        `json:"model,omitempty"`
	Messages    []chatMessage `json:"messages"`
	MaxTokens   raw.Value     `json:"max_tokens"`
	Temperature *float64      `json:"temperature,omitempty"`
	Stop        []string      `json:"stop,omitempty"`
}

type chatResponse struct {
	Model   string `json:"model"`
	Choices []struct {
		Message chatMessage `json:"message"`
		Finish  string      `json:"finish_reason"`
	} `json:"choices"`
}

// Answer returns the result of a request that has been constrained.
func (e Endpoint) Answer(ctx context.Context, r *Request) (raw.Value, error) {
	chat, err := e.chatOf(r)
	var reply chatResponse
	if err == nil {
		reply, err = e.post(ctx, chat)
	}
	if err != nil {
		return nil, &wire.Refusal{Reason: "sampling_failed", Message: fmt.Sprintf("The configured sampling_endpoint gave no answer: %v.", err)}
	}
	stop := "endTurn"
	if reply.Choices[0].Finish == "length" {
		stop = "maxTokens"
	}
	text := raw.Obj(raw.Text("type", "text"), raw.Text("text", reply.Choices[0].Message.Content))
	return raw.Obj(raw.Text("role", "assistant"), raw.Field("content", text),
		raw.Text("model", reply.Model), raw.Text("stopReason", stop)), nil
}

func (e Endpoint) chatOf(r *Request) (chatRequest, error) {
	chat := chatRequest{Model: e.Model, MaxTokens: r.Params.Get("maxTokens"), Stop: r.Params.Get("stopSequences").Texts(),
		Messages: []chatMessage{{"system", r.Params.Get("systemPrompt").Text()}}}
	if t, ok := r.Params.Get("temperature").Number(); ok {
		chat.Temperature = new(max(0, min(t, 2)))
	}
	for _, m := range r.Params.Get("messages").Items() {
		role := "user" // never "system", whatever the server wrote
		if m.Get("role").Is("assistant") {
			role = "assistant"
		}
		var texts []string
		for _, block := range blocks(m.Get("content")) {
			if !block.Get("type").Is("text") {
				return chat, errors.New("it is sent text only, and the request holds an image or audio")
			}
			texts = append(texts, block.Get("text").Text())
		}
		chat.Messages = append(chat.Messages, chatMessage{role, strings.Join(texts, "\n")})
	}
	return chat, nil
}

func (e Endpoint) post(ctx context.Context, chat chatRequest) (reply chatResponse, err error) {
	const timeout, maxReply, route = 50 * time.Second, 1 << 20, "/chat/completions"
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(chat)
	if err != nil {
		return reply, err
	}
	address := strings.TrimSuffix(strings.TrimSuffix(e.URL, "/"), route) + route
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return reply, errors.New("its URL is invalid")
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := e.Transport.RoundTrip(req) // follows no redirect, which would take the key along
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("HTTP status %d", resp.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) != nil || len(reply.Choices) == 0 {
		return reply, errors.New("its reply is not a chat completion")
	}
	return reply, nil
}

package intercept

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRequestsAtATimeAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), true, nil)
	for range maxRequests {
		r.proxy.requests <- struct{}{}
	}
	r.refuses(TooMany, "GET /", bearer)
}

// A stream holds its headers until the program has read the answer, even if that is a refusal.
func TestConnectionsWithStreamsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), true, nil)
	dial := func() *tls.Conn {
		conn, err := tls.Dial("tcp", r.listen, &tls.Config{ServerName: api.Host, RootCAs: r.client.TLSClientConfig.RootCAs, NextProtos: []string{"h2", "http/1.1"}})
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	var multiplexed []*tls.Conn
	for range 40 {
		if conn := dial(); conn.ConnectionState().NegotiatedProtocol == "h2" {
			multiplexed = append(multiplexed, conn)
		}
	}
	if len(multiplexed) != maxMultiplexed {
		t.Fatalf("%d connections have HTTP/2", len(multiplexed))
	}
	r.sends(token, "GET /", bearer)
	multiplexed[0].Close()
	for deadline := time.Now().Add(time.Minute); dial().ConnectionState().NegotiatedProtocol != "h2"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a closed connection keeps its place")
		}
	}
}

func TestLargeFormsTakeTurns(t *testing.T) {
	t.Parallel()
	r := newRig(t, ruledBy(t, "POST example.com/*"), true, nil)
	large := "POST / a=" + strings.Repeat("a", 100<<10)
	for range 2 * maxLargeForms {
		r.sends("a=aaa", large, formHeader)
	}
	for range maxLargeForms {
		r.proxy.largeForms <- struct{}{}
	}
	r.sends("a=small", "POST / a=small", formHeader)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if response, err := r.client.RoundTrip(r.request(large, formHeader).WithContext(ctx)); !errors.Is(err, context.DeadlineExceeded) {
		response.Body.Close()
		t.Errorf("it did not wait: %v", response.Status)
	}
}

func TestAFormWithoutALengthIsChecked(t *testing.T) {
	bothVersions(t, ruledBy(t, "POST example.com/*"), nil, func(t *testing.T, r *rig) {
		for body, want := range map[string]int{"_method=DELETE": http.StatusForbidden, "q=tea": http.StatusOK} {
			request := r.request("POST /")
			request.Body, request.GetBody, request.ContentLength = io.NopCloser(strings.NewReader(body)), nil, -1
			response, err := r.client.RoundTrip(request)
			check(t, err)
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s: %s", body, response.Status)
			}
		}
	})
}

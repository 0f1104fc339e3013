package egress

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"stockade/sandbox/internal/netns"
)

// maxNames bounds the stand-in addresses; past it, the oldest is given again.
const maxNames = 1 << 14

// names maps host names to stand-in addresses, and back.
type names struct {
	mu    sync.Mutex
	slots map[string]uint32
	list  []string
	given uint32
}

func firstStandIn() uint32 { return binary.BigEndian.Uint32(netns.Self.Next().AsSlice()) }

func (n *names) address(name string) (address [4]byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	slot, known := n.slots[name]
	if !known {
		if n.slots == nil {
			n.slots = map[string]uint32{}
		}
		if slot = n.given % maxNames; len(n.list) < maxNames {
			n.list = append(n.list, "")
		}
		delete(n.slots, n.list[slot])
		n.slots[name], n.list[slot] = slot, name
		n.given++
	}
	binary.BigEndian.PutUint32(address[:], firstStandIn()+slot)
	return address
}

func (n *names) of(address netip.Addr) (string, bool) {
	if !address.Is4() {
		return "", false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if slot := binary.BigEndian.Uint32(address.AsSlice()) - firstStandIn(); slot < uint32(len(n.list)) {
		return n.list[slot], true
	}
	return "", false
}

// hostName returns a name in the form that grants have, if it is one. A name
// that ends in a number is none: C libraries and proxies read it as an address.
func hostName(text string) (string, bool) {
	valid := func(c rune) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
	}
	if strings.ContainsFunc(text, func(c rune) bool { return !valid(c) }) {
		return "", false
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	last := name[strings.LastIndexByte(name, '.')+1:]
	return name, len(name) <= 253 && !strings.Contains("."+name+".", "..") &&
		strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

func (g *Gateway) serveDNS() {
	query := make([]byte, 1500)
	for {
		n, from, err := g.sockets.DNS.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		reply, err := newReply(query[:n])
		if err != nil {
			continue
		}
		send := func() {
			if packed, err := reply.Pack(); err == nil {
				_, _ = g.sockets.DNS.WriteTo(packed, from) // a resolver asks again
			}
		}
		if name := g.names.answer(reply); !g.mayLookUp(name, reply.Questions[0].Type) {
			send()
			continue
		}
		select {
		case g.lookups <- struct{}{}:
			g.workers.Go(func() {
				defer func() { <-g.lookups }()
				g.lookUp(reply)
				send()
			})
		default: // it asks again
		}
	}
}

// newReply returns an empty reply to a query's first question.
func newReply(query []byte) (*dnsmessage.Message, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	return &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}, err
}

func addAnswer(reply *dnsmessage.Message, body dnsmessage.ResourceBody) {
	header := dnsmessage.ResourceHeader{Name: reply.Questions[0].Name, Class: dnsmessage.ClassINET, TTL: 60}
	reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: header, Body: body})
}

// answer gives any name an address, granted or not: only the connection that
// follows tells the port, and so the exact grant that it would need. It returns
// the name, or "" if that is none or the sandbox's own.
func (n *names) answer(reply *dnsmessage.Message) string {
	question := reply.Questions[0]
	name, ok := hostName(question.Name.String())
	if !ok {
		reply.RCode = dnsmessage.RCodeNameError
		return ""
	}
	if strings.HasSuffix("."+name, "."+localhost) { // RFC 6761, 6.3
		if question.Type == dnsmessage.TypeA {
			addAnswer(reply, &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
		}
		return ""
	}
	if question.Type == dnsmessage.TypeA {
		addAnswer(reply, &dnsmessage.AResource{A: n.address(name)})
	}
	return name
}

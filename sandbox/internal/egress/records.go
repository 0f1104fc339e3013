package egress

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"stockade/profiles"
)

// SRV and TXT records have no stand-ins, so these are really looked up.
const (
	maxLookups    = 16 // at a time
	recordTimeout = 10 * time.Second
)

// mayLookUp reports whether a question is for such a record of a name that is
// granted, on any port. [profiles.Public] grants no name: it would show what a
// company's resolver knows of its private hosts.
func (g *Gateway) mayLookUp(name string, kind dnsmessage.Type) bool {
	if name == "" || kind != dnsmessage.TypeSRV && kind != dnsmessage.TypeTXT {
		return false
	}
	service, host := cutService(name)
	if slices.ContainsFunc(g.Grants, func(grant profiles.HostGrant) bool { return grant.Names(host) }) {
		return true
	}
	if host, ok := hostName(host); ok && service != "" && kind == dnsmessage.TypeSRV {
		to := destination{host: host, port: 443}
		if service == "_mongodb" {
			to.port = 27017
		}
		g.report(to.notGranted())
	}
	return false
}

// cutService splits _service._proto.host. By RFC 6335, 5.1, a service has up to 15 characters.
func cutService(name string) (service, host string) {
	labels := strings.SplitN(name, ".", 3)
	if len(labels) == 3 && strings.HasPrefix(name, "_") && len(labels[0]) <= 16 && slices.Contains([]string{"_tcp", "_udp", "_tls"}, labels[1]) {
		return labels[0], labels[2]
	}
	return "", name
}

// lookUp asks anew, so that nothing of the query leaves but the name and the type.
func (g *Gateway) lookUp(reply *dnsmessage.Message) {
	ctx, cancel := context.WithTimeout(g.ctx, recordTimeout)
	defer cancel()
	question := reply.Questions[0]
	name := strings.ToLower(question.Name.String()) // its final dot keeps search domains off
	var err error
	if question.Type == dnsmessage.TypeSRV {
		var records []*net.SRV
		_, records, err = net.DefaultResolver.LookupSRV(ctx, "", "", name)
		for _, r := range records {
			if target, err := dnsmessage.NewName(r.Target); err == nil {
				addAnswer(reply, &dnsmessage.SRVResource{Priority: r.Priority, Weight: r.Weight, Port: r.Port, Target: target})
			}
		}
	} else {
		var records []string
		records, err = net.DefaultResolver.LookupTXT(ctx, name)
		for _, text := range records {
			var parts []string
			for ; len(text) > 255; text = text[255:] { // the most that one part holds
				parts = append(parts, text[:255])
			}
			addAnswer(reply, &dnsmessage.TXTResource{TXT: append(parts, text)})
		}
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && !failure.IsNotFound && len(reply.Answers) == 0 {
		reply.RCode = dnsmessage.RCodeServerFailure
	}
}

//go:build unix

package main

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	roundTrip = 50 * time.Millisecond
	// A step is two round trips, the proof and the request. A cold process first
	// spends two more, on TCP and TLS.
	warmStep, coldStep = 2 * roundTrip, 4 * roundTrip
	nearRoundTrips     = 1.15
)

func measureColdSteps(b *bench) {
	hub := b.startDistantHub(nil)
	one, eight, most := b.newHost(hub, members(1), 1), b.newHost(hub, members(8), 8), b.newHost(hub, members(64), 64)
	withoutHTTP2 := b.newHost(b.startDistantHub(variables{"GODEBUG": "http2server=0"}), "8 members, no HTTP/2", 8)
	caller := one.named("single calls")
	server := caller.startMCP()
	b.interleave(b.runs/2, one.turn, eight.turn, most.turn, withoutHTTP2.turn, func() { caller.callWrite() }, server.write)
	for _, s := range append(b.in(one.setting), b.in(eight.setting)...) {
		b.addRatio(fmt.Sprintf("Network, cold `%s`, %s", s.step, s.setting), median(s), "four round trips", coldStep, nearRoundTrips)
	}
	for _, h := range []*host{withoutHTTP2, most} {
		slowest := slices.MaxFunc(b.in(h.setting), func(a, b *samples) int { return cmp.Compare(median(a), median(b)) })
		b.addRatio(fmt.Sprintf("Network, cold, %s: the slowest step, `%s`", h.setting, slowest.step), median(slowest), "four round trips", coldStep, noTarget)
	}
	b.addRatio("Network, cold `call`: scope, turn, write, completion and archive", median(b.of("call", caller.setting)), "five rounds and the handshakes", 7*roundTrip, nearRoundTrips)
	b.addRatio("Network, a write on a running `mcp`", median(b.of(mcpWrite, caller.setting)), "two round trips", warmStep, nearRoundTrips)
	b.addMemory("a step on the network, 1 or 8 members", stepMemory, b.in(one.setting, eight.setting, withoutHTTP2.setting)...)
	b.addMemory("a step on the network, 64 members", stepMemory, b.in(most.setting)...)
}

func measureServedSteps(b *bench) {
	hub := b.startDistantHub(nil)
	one, eight := b.newHost(hub, members(1), 1), b.newHost(hub, members(8), 8)
	one.served, eight.served = one.startServe(), eight.startServe()
	b.interleave(b.runs/2, one.turn, eight.turn)
	for _, s := range append(b.in(one.setting), b.in(eight.setting)...) {
		b.addRatio(fmt.Sprintf("Network, `%s` through `serve`, %s", s.step, s.setting), median(s), "two round trips", warmStep, nearRoundTrips)
	}
}

// startDistantHub puts a relay before an HTTPS sandbox, which delays every byte
// as a network would. The sandbox's own latency leaves handshakes free.
func (b *bench) startDistantHub(env variables) *sandboxHub {
	hub := b.startHubWith(env, "--tls")
	address := must(url.Parse(hub.URL))
	target := address.Host
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	b.cleanups = append(b.cleanups, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target)
		}
	}()
	address.Host = listener.Addr().String()
	hub.URL = address.String()
	return hub
}

func relay(client net.Conn, target string) {
	defer client.Close()
	// Loopback has already connected, so the first bytes pay for that.
	time.Sleep(roundTrip)
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	var directions sync.WaitGroup
	directions.Go(func() { copyLate(server, client) })
	directions.Go(func() { copyLate(client, server) })
	directions.Wait()
}

func copyLate(to, from net.Conn) {
	type packet struct {
		due  time.Time
		data []byte
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{time.Now().Add(roundTrip / 2), append([]byte(nil), buffer[:n]...)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}

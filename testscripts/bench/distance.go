//go:build unix

package main

import (
	"net"
	"net/url"
	"sync"
	"time"
)

const roundTrip = 50 * time.Millisecond

// measureDistance is the setting of a real Hub. The sandbox's own latency delays
// only requests, and would give connections and handshakes away.
func measureDistance(b *bench) {
	for _, protocol := range []struct{ name, godebug string }{{"HTTP/2", ""}, {"HTTP/1.1", "http2server=0"}} {
		hub := b.distant(b.startHubWith(variables{"GODEBUG": protocol.godebug}, "--tls"))
		trust := variables{"BAILINGHUB_CA_FILE": hub.caFile}
		host := func(n int) *host { return b.newHost(hub, members(n)+", "+protocol.name, n, trust) }
		one, eight, most := host(1), host(8), host(64)
		curl, job := name{curlGET.step, protocol.name}, one.untimed().finishedJob()
		desk := one.serve(b.program("bailinghub"), "mcp", "--connection", member(0))
		b.interleave(b.runs/20, one.turn, eight.turn, most.turn, one.curl(curl, "--cacert", hub.caFile), desk.deskTools,
			func() { one.step("job get", "job", "get", job) })
		for _, n := range b.steps(one.setting) {
			b.row(n, curl, target{})
		}
		b.compare(eight.setting, one.setting, target{ratio: 1.2, memory: stepMemory})
		b.compare(most.setting, one.setting, anyStep)
	}
	b.note("A connection costs one round trip, a handshake another, and each round of requests one more.")
}

// distant puts a relay before the hub, which delays every byte as a network would.
func (b *bench) distant(near *hub) *hub {
	address := must(url.Parse(near.URL))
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
	far := *near
	address.Host = listener.Addr().String()
	far.URL = address.String()
	return &far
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

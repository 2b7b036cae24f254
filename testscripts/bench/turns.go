//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	corehub "bailinghub/core/hub"
	"bailinghub/core/job"
)

var (
	anyStep   = target{memory: stepMemory}
	nearFloor = target{ratio: 1.5, memory: stepMemory, amortised: true}
)

func members(n int) string {
	if n == 1 {
		return "1 member"
	}
	return fmt.Sprint(n, " members")
}

func measureTurn(b *bench) {
	h := b.newHost(b.startHub(), members(1), 1, nil)
	bareStart := name{step: "start-up of the floor"}
	b.interleave(b.runs, append(h.turnFloors(plainFloor, equippedFloor), h.turn, h.curl(curlGET), b.floor(plainFloor, bareStart), func() { h.named("alone").step("version", "version") })...)
	b.row(name{"invoke", h.setting}, curlGET, target{ratio: 0.7})
	b.row(name{"invoke", h.floorSetting(plainFloor)}, curlGET, target{})
	b.row(name{"invoke", h.floorSetting(equippedFloor)}, curlGET, target{})
	b.row(name{"version", "alone"}, bareStart, target{})
	b.compare(h.setting, h.floorSetting(plainFloor), nearFloor)
}

func measureMembers(b *bench) {
	hub := b.startHub()
	for _, n := range []int{8, 64} {
		h := b.newHost(hub, members(n), n, nil)
		b.interleave(b.runs/2, append(h.turnFloors(plainFloor, equippedFloor), h.turn)...)
		b.compare(h.setting, h.floorSetting(plainFloor), nearFloor)
		b.compare(h.floorSetting(equippedFloor), h.floorSetting(plainFloor), target{})
	}
}

func measureLatency(b *bench) {
	hub := b.startHub("--latency", "50ms")
	one, eight, most := b.newHost(hub, members(1), 1, nil), b.newHost(hub, members(8), 8, nil), b.newHost(hub, members(64), 64, nil)
	b.interleave(b.runs/4, one.turn, eight.turn, most.turn)
	b.compare(eight.setting, one.setting, target{ratio: 1.2, memory: stepMemory})
	b.compare(most.setting, one.setting, anyStep)
}

func measureTLS(b *bench) {
	plain, secure := b.startHub(), b.startHub("--tls")
	trust := map[string]variables{"BAILINGHUB_CA_FILE": {"BAILINGHUB_CA_FILE": secure.caFile}}
	order, curlRoots := []string{"BAILINGHUB_CA_FILE"}, secure.caFile
	// A real Hub's root is one of the system's many, so the sandbox's is put among them.
	if system, err := os.ReadFile("/etc/ssl/certs/ca-certificates.crt"); err == nil {
		curlRoots = b.file("bundle.pem", string(system)+string(must(os.ReadFile(secure.caFile))))
		trust["system roots"], order = variables{"SSL_CERT_FILE": curlRoots}, append(order, "system roots")
	} else {
		b.note("System roots were not measured: %v.", err)
	}
	curlTLS := name{"curl GET", "HTTPS, " + order[len(order)-1]}
	for _, n := range []int{1, 8, 64} {
		base := b.newHost(plain, members(n)+", HTTP", n, nil)
		hosts, contenders := []*host{}, []func(){base.turn}
		for _, roots := range order {
			h := b.newHost(secure, members(n)+", "+roots, n, trust[roots])
			hosts, contenders = append(hosts, h), append(contenders, h.turn)
		}
		last := hosts[len(hosts)-1]
		if n == 1 {
			b.interleave(b.runs, append(contenders, last.curl(curlTLS, "--cacert", curlRoots))...)
			b.row(name{"invoke", last.setting}, curlTLS, target{})
		} else {
			b.interleave(b.runs/2, contenders...)
		}
		for _, h := range hosts {
			b.compare(h.setting, base.setting, anyStep)
		}
	}
}

func measureKeyring(b *bench) {
	if !b.keyring {
		b.note("Not measured: give -keyring.")
		return
	}
	hub := b.startHub()
	inKeyring := variables{"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE": "false", "DBUS_SESSION_BUS_ADDRESS": os.Getenv("DBUS_SESSION_BUS_ADDRESS")}
	for _, n := range []int{1, 8, 64} {
		files, keyring := b.newHost(hub, members(n)+", files", n, nil), b.newHost(hub, members(n)+", keyring", n, inKeyring)
		b.cleanups = append(b.cleanups, keyring.removeLogins)
		b.interleave(b.runs/(1+n/16), files.turn, keyring.turn)
		b.compare(keyring.setting, files.setting, anyStep)
	}
}

// removeLogins leaves nothing in the keyring, even after an interrupt.
func (h *host) removeLogins() {
	h.ctx = context.WithoutCancel(h.ctx)
	for _, key := range h.keys {
		if code, document := h.inProcess("connection", "remove", key, "--force"); code != 0 {
			fmt.Fprintln(os.Stderr, "bench: a login is left in the keyring:", document.Get("error"))
		}
	}
}

func measureLarge(b *bench) {
	h := b.newHost(b.startHub(), "largest", 1, nil)
	// Limits count UTF-16 units, and a Chinese character is the most bytes for one.
	message := b.file("message.txt", question+strings.Repeat("单", corehub.MaxMessageUnits-len(question)))
	request := b.file("request.txt", strings.Repeat("单", job.MaxInput))
	const frame = `{"order_id":"A-1001","note":"%s"}`
	arguments := b.file("arguments.json", fmt.Sprintf(frame, strings.Repeat("x", corehub.MaxArgumentBytes-len(frame))))
	image := b.file("large.png", png(corehub.MaxArtifactBytes))
	small := h.named("small")
	b.interleave(b.runs/4, func() {
		large := h.secondTurn()
		large.step("turn start", "turn", "start", "--message-file", message)
		large.step("invoke", "invoke", "order_note_add", "--args-file", arguments, "--call-id", "note")
		large.step("artifact upload", "artifact", "upload", image)
		large.step("turn complete", "turn", "complete", "--message-file", message)
		large.step("job submit", "job", "submit", "--request-id", uniqueID(), "--message-file", request)
	}, func() {
		small.start()
		small.write("invoke")
		small.upload()
		small.complete()
		small.step("job submit", "job", "submit", "--request-id", uniqueID(), "--message", question)
	})
	b.compare(h.setting, small.setting, anyStep)
	for _, n := range []int{8, 64} {
		many := b.newHost(h.hub, "largest, "+members(n), n, nil)
		b.interleave(b.runs/20, func() { many.longTurn(message, message) })
		b.list(many.setting, anyStep)
	}
	// An answer is split into events, so only the archive's quota bounds it.
	for _, size := range []int{mebibyte, corehub.MaxArchiveBytes - mebibyte} {
		long, file := h.named(fmt.Sprintf("an answer of %d MiB", size/mebibyte)), b.file("answer.txt", strings.Repeat("单x", size/4))
		b.interleave(b.runs/20, func() { long.longTurn(message, file) })
		b.row(name{"turn complete", long.setting}, name{}, anyStep)
	}
	b.note("Messages have %d Chinese characters, a job %d, arguments %d MiB and the image %d MiB.",
		corehub.MaxMessageUnits, job.MaxInput, corehub.MaxArgumentBytes/mebibyte, corehub.MaxArtifactBytes/mebibyte)
}

// secondTurn returns a copy in a new conversation, since large turns would fill an archive.
func (h *host) secondTurn() *host {
	opened := h.untimed().newConversation()
	opened.turn()
	opened.nextTurn()
	return opened.named(h.setting)
}

// longTurn has its texts in files.
func (h *host) longTurn(message, answer string) {
	long := h.secondTurn()
	long.step("turn start", "turn", "start", "--message-file", message)
	long.step("turn complete", "turn", "complete", "--message-file", answer)
}

// png is as much of an image as the Hub checks.
func png(size int) string {
	const signature = "\x89PNG\r\n\x1a\n"
	return signature + strings.Repeat("x", size-len(signature))
}

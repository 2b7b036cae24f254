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

func members(n int) string {
	if n == 1 {
		return "1 member"
	}
	return fmt.Sprint(n, " members")
}

// measureLoopback is the client's own cost, with almost none of the network's.
func measureLoopback(b *bench) {
	hub := b.startHub()
	one, eight, most := b.newHost(hub, members(1), 1), b.newHost(hub, members(8), 8), b.newHost(hub, members(64), 64)
	secure := b.newHost(b.startHub("--tls"), "HTTPS", 1)
	server := one.startMCP()
	b.interleave(b.runs, one.turn, eight.turn, most.turn, secure.turn, func() { one.callWrite() }, server.write)
	for _, step := range []string{"turn start", "invoke", "turn complete", "call"} {
		b.addTime("Loopback, `"+step+"`", b.of(step, one.setting))
	}
	b.addTime("Loopback, `invoke` over HTTPS", b.of("invoke", secure.setting))
	b.addTime("Loopback, a write on a running `mcp`", b.of(mcpWrite, one.setting))
	for _, h := range []*host{eight, most} {
		b.addWorst("Loopback, "+h.setting, h.setting, one.setting, median, noTarget)
	}
}

func measureKeyring(b *bench) {
	if !b.keyring {
		fmt.Fprintln(os.Stderr, "bench: the keyring is measured only with -keyring")
		return
	}
	hub := b.startHub()
	inKeyring := variables{"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE": "false", "DBUS_SESSION_BUS_ADDRESS": os.Getenv("DBUS_SESSION_BUS_ADDRESS")}
	for _, n := range []int{1, 8} {
		files, keyring := b.newHost(hub, "files, "+members(n), n), b.logIn(hub, "keyring, "+members(n), n, inKeyring)
		b.cleanups = append(b.cleanups, keyring.removeLogins)
		b.interleave(b.runs, files.turn, keyring.afterFirstTurn().turn)
		b.addRatio("Loopback, `invoke` with tokens in the "+keyring.setting, median(b.of("invoke", keyring.setting)), "files", median(b.of("invoke", files.setting)), noTarget)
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

func measureLargeInputs(b *bench) {
	h := b.newHost(b.startHub(), "largest", 1)
	// Limits count UTF-16 units, and a Chinese character is the most bytes for one.
	message := b.file("message.txt", question+strings.Repeat("单", corehub.MaxMessageUnits-len(question)))
	request := b.file("request.txt", strings.Repeat("单", job.MaxInput))
	const frame = `{"order_id":"A-1001","note":"%s"}`
	arguments := b.file("arguments.json", fmt.Sprintf(frame, strings.Repeat("x", corehub.MaxArgumentBytes-len(frame))))
	image := b.file("large.png", png(corehub.MaxArtifactBytes))
	b.interleave(b.runs/4, func() {
		// Large turns would fill an archive, so each has its own conversation.
		large := h.afterFirstTurn()
		large.nextTurn()
		large.step("turn start", "turn", "start", "--message-file", message)
		large.step("invoke", "invoke", "order_note_add", "--args-file", arguments, "--call-id", "note")
		large.step("artifact upload", "artifact", "upload", image)
		large.step("turn complete", "turn", "complete", "--message-file", message)
		large.step("job submit", "job", "submit", "--request-id", uniqueID(), "--message-file", request)
	})
	b.addMemory("a step with the Hub's largest message, arguments or image", stepMemory, b.in(h.setting)...)
	// An answer is split into events, so only the archive's quota bounds it.
	for _, size := range []int{mebibyte, corehub.MaxArchiveBytes - mebibyte} {
		long, file := h.named(fmt.Sprintf("an answer of %d MiB", size/mebibyte)), b.file("answer.txt", strings.Repeat("单x", size/4))
		b.interleave(b.runs/20, func() {
			turn := long.afterFirstTurn()
			turn.start()
			turn.step("turn complete", "turn", "complete", "--message-file", file)
		})
		b.addMemory(long.setting, stepMemory, b.in(long.setting)...)
	}
}

// png is as much of an image as the Hub checks.
func png(size int) string {
	const signature = "\x89PNG\r\n\x1a\n"
	return signature + strings.Repeat("x", size-len(signature))
}

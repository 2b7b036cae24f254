package testscripts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

func note(id string) map[string]any {
	return map[string]any{"args": []string{"call", "order_note_add", "order_id=A-1001", "note=" + id, "--connection", "shop", "--id", id}}
}

func TestServeRunsRequestsSideBySideAndCancelsOne(t *testing.T) {
	h := newHarness(t)
	server := h.serve()
	h.exits(0, "sandbox", "fault", "hold-response")
	slow, slowAnswer := server.send("run", note("slow"))
	h.exits(0, "sandbox", "await", "--held", "1")
	_, fast := server.send("run", note("fast"))
	h.want(<-fast, "result.exit", "0", "result.document.state", "executed", "result.stderr", "")

	_, cancelled := server.send("cancel", map[string]any{"id": slow})
	h.want(<-cancelled, "result.running", "true")
	h.want(<-slowAnswer, "result.exit", "7", "result.document.state", "unknown")
	h.exits(0, "sandbox", "release")

	// An ordinary command goes on from where the server's stopped.
	h.want(h.exits(0, note("slow")["args"].([]string)...), "replayed", "true")
	h.wantEffects(2)
}

func TestServeAnswersWhatIsRunningWhenItIsStopped(t *testing.T) {
	h := newHarness(t)
	cmd := h.command("serve")
	server, err := startServed(cmd)
	h.check(err)
	h.exits(0, "sandbox", "fault", "hold-response")
	_, answer := server.send("run", note("held"))
	h.exits(0, "sandbox", "await", "--held", "1")
	h.check(cmd.Process.Signal(syscall.SIGTERM))
	h.want(<-answer, "result.exit", "7")
	h.check(cmd.Wait())
}

func TestServeOutlivesBadLinesAndAnswersAllAtTheEndOfInput(t *testing.T) {
	h := newHarness(t)
	run := func(id any, params string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"run","params":%s}`, id, params)
	}
	lines := []string{
		"\uFEFF" + run(1, `{"args":["version","--get","platform"]}`) + "\r",
		"not json", "", `[1]`, `{"jsonrpc":"2.0","method":"run","params":{"args":["version"]}}`, strings.Repeat("x", 101<<20),
		`{"jsonrpc":"2.0","id":2,"method":"other"}`, `{"id":3,"method":"run"}`,
		run(4, `{"args":"status"}`), run(5, `{"args":["status"],"env":{}}`), run(6, `{"args":["turn","start"],"stdin":"\ud83d"}`),
		run(10, `{"args":["status","--get",null]}`), run(11, `{"args":["version"],"stdin":null}`),
		run(12, `{"args":["call","order_get","--args-file","-","--connection","shop"]}`),
		run(7, `{"args":["mcp","--connection","shop"]}`), run(`"eight"`, `{"args":["statu"]}`),
		run(9, `{"args":["call","order_get","--args-file","-","--connection","shop"],"stdin":"{\"order_id\":\"A-1001\"}"}`),
	}
	cmd := h.command("serve")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	output, err := cmd.Output()
	h.check(err)
	h.want(gjson.Parse("["+strings.ReplaceAll(strings.TrimSpace(string(output)), "\n", ",")+"]"),
		"#", "16", "#(id==1).result.stdout", runtime.GOOS+"/"+runtime.GOARCH+"\n", "#(id==~null)#.error.code", "[-32700,-32600,-32600,-32600]",
		"#(id==2).error.code", "-32601", "#(id==3).error.code", "-32600", "#(id==4).error.code", "-32602", "#(id==5).error.code", "-32602",
		"#(id==6).error.code", "-32602", "#(id==7).result.exit", "3", `#(id=="eight").result.document.error.code`, "usage",
		"#(id==9).result.document.data.order_id", "A-1001", "#(id==10).error.code", "-32602", "#(id==11).result.exit", "0",
		"#(id==6).error.message", "params/stdin holds half an emoji, or other text that is not whole Unicode characters",
		"#(id==12).result.exit", "3", "#(id==12).result.document.error.message", "--args-file cannot be read")
}

func (h *harness) serve() *served {
	h.Helper()
	server, err := startServed(h.command("serve"))
	h.check(err)
	return server
}

func (s *served) answerTo(stdin string, args ...string) gjson.Result {
	_, answer := s.send("run", map[string]any{"args": args, "stdin": stdin})
	return (<-answer).Get("result")
}

func TestServeGivesAFileThatIsStdinTheTextOfItsRequest(t *testing.T) {
	h := newHarness(t)
	server := h.serve()
	names := []string{"/dev/stdin", "/dev/fd/0"}
	if runtime.GOOS == "linux" {
		names = append(names, "/proc/self/fd/0")
	}
	for _, name := range names {
		h.want(server.answerTo(`{"order_id":"A-1001"}`, "call", "order_get", "--args-file", name, "--connection", "shop"), "document.data.order_id", "A-1001")
	}
	h.want(server.answerTo("order_id,note\nA-1001,fragile\n", "batch", "order_note_add", "/dev/stdin", "--connection", "shop", "--id", "{note}"), "document.executed", "1")
	h.wantEffects(1)
}

func TestServeChecksHealthWithTheStoredTokens(t *testing.T) {
	h := newHarness(t)
	for check, exit := range map[string]string{"doctor": "9", "status --live --check": "8", "connection status shop": "9"} {
		server := h.serve()
		h.want(server.answerTo("", strings.Fields(check)...), "exit", "0")
		tokens := filepath.Join(h.home, "credentials")
		h.check(os.Rename(tokens, h.home+"-tokens"))
		h.want(server.answerTo("", strings.Fields(check)...), "exit", exit)
		h.check(os.Rename(h.home+"-tokens", tokens))
	}
}

func TestServeStopsThoughItsHostDoesNotRead(t *testing.T) {
	h := newHarness(t)
	cmd := h.command("serve")
	// The error repeats the id, and so is far more than a pipe holds.
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","method":"other","id":"` + strings.Repeat("x", 4<<20) + `"}`)
	stdout, err := cmd.StdoutPipe()
	h.check(cmp.Or(err, cmd.Start()))
	_, err = stdout.Read(make([]byte, 1))
	h.check(cmp.Or(err, cmd.Process.Signal(syscall.SIGTERM)))
	h.check(cmd.Wait())
}

func TestNoLineOfJSONHasALineSeparatorInside(t *testing.T) {
	h := newHarness(t)
	h.exits(0, "call", "order_note_add", "order_id=A-1001", "note=x\u2028y\u2029z", "--connection", "shop", "--id", "note")
	read := []string{"call", "order_get", "order_id=A-1001", "--connection", "shop"}
	server := h.serve()
	mcpServer := h.command("mcp", "--connection", "shop")
	mcpServer.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"` + mcpLookUp + `","arguments":{` + orderInput + `}}}`)
	fromMCP, err := mcpServer.Output()
	h.check(err)
	for _, output := range []string{h.exits(0, read...).Raw, server.answerTo("", read...).Raw, server.answerTo("", append(read, "--get", "data.notes.0")...).Raw, string(fromMCP)} {
		if strings.ContainsAny(output, "\u2028\u2029") || !strings.Contains(output, `x\u2028y\u2029z`) {
			t.Errorf("the separators are not escaped in %q", output)
		}
	}
}

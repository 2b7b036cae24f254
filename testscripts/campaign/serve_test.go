package campaign

import (
	"bufio"
	"io"
	"os/exec"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
)

// served is a running `bailinghub serve`.
type served struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	answers *bufio.Reader
	killed  bool
}

func (h *harness) startServed() *served {
	cmd := h.program("serve")
	s := &served{cmd: cmd, stdin: must(cmd.StdinPipe()), answers: bufio.NewReader(must(cmd.StdoutPipe()))}
	must(0, cmd.Start())
	figures.add("serve: processes", 1)
	return s
}

// ask sends the runs at once, and reads their answers until it has all or the server is dead.
func (s *served) ask(runs ...*run) {
	for id, r := range runs {
		r.exit = noExit
		request := map[string]any{"jsonrpc": "2.0", "id": id, "method": "run", "params": map[string]any{"args": r.args}}
		_, _ = s.stdin.Write(append(must(json.Marshal(request)), '\n'))
	}
	for range runs {
		line, err := s.answers.ReadBytes('\n')
		if err != nil {
			return
		}
		answer := gjson.ParseBytes(line)
		r, result := runs[answer.Get("id").Int()], answer.Get("result")
		// A protocol error has no exit and no document, which the checks then report.
		r.exit, r.stderr = int(result.Get("exit").Int()), []byte(result.Get("stderr").Str)
		r.stdout = []byte(result.Get("document").Raw + result.Get("stdout").Str)
	}
}

// stopServed ends the server's input, and waits until the Hub has dealt with all that it sent.
func (k *killer) stopServed(h *harness) {
	if s := k.served; s != nil {
		_ = s.stdin.Close()
		err := s.cmd.Wait()
		h.require(err == nil || s.killed, soundExit, "serve ended with %v", err)
		k.served = nil
		h.drain()
	}
}

// attemptServed runs commands at once in the server, and others beside it as processes.
// With aim it kills the server, which the next attempt then starts again.
func (k *killer) attemptServed(h *harness, aim bool, inside []command, beside ...command) *run {
	if k.served == nil {
		k.served = h.startServed()
	}
	server := k.served
	var runs []*run
	for _, cmd := range inside {
		runs = append(runs, h.begin(cmd))
		h.note("%d: through serve", runs[len(runs)-1].number)
	}
	sender := &child{}
	if len(inside)+len(beside) == 1 {
		sender.run = runs[0]
	}
	h.sole.Store(sender)
	shot := k.takeAim(sender, "serve "+inside[0].name())
	var processes []*child
	for _, cmd := range beside {
		c := h.prepare(cmd)
		must(0, c.cmd.Start())
		processes = append(processes, c)
	}
	server.killed = shot.during(aim, server.cmd, func() { server.ask(runs...) })
	for _, c := range processes {
		_ = c.cmd.Wait()
	}
	cut := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.exit != noExit })
	if server.killed || len(cut) > 0 {
		k.stopServed(h)
	}
	if len(cut) > 0 {
		h.blameGrants(cut[0])
		k.count(sender, "serve")
		figures.add("serve: requests in flight at a kill", len(cut))
	}
	figures.add("serve: requests", len(runs))
	for _, r := range runs {
		h.conclude(r)
	}
	for _, c := range processes {
		h.finish(c)
	}
	return runs[0]
}

// rush kills the server while it runs a command twice, with other work in it and beside it.
func (k *killer) rush(s *chatHarness, cmd command) {
	work := []command{cmd, cmd, s.act(s.actor, pick(k.random, noteTool, refundTool)), pick(k.random, detours...)(s, cmd)}
	work = slices.DeleteFunc(work, func(c command) bool { return !c.fitsServe() })
	k.attemptServed(s.harness, true, work, pick(k.random, work...))
	figures.add("serve: rushes", 1)
}

// fitsServe leaves out MCP, which the server refuses, and logins, whose stdin comes after their start.
func (c command) fitsServe() bool { return c.server == nil && !c.listens() }

// blameGrants gives a run that was killed the token refreshes whose sender is not known.
func (h *harness) blameGrants(killed *run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for session, g := range h.grants {
		if g.to == nil {
			h.grants[session] = grant{g.refreshToken, killed}
		}
	}
}

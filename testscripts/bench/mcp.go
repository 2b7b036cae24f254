//go:build unix

package main

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/mattn/go-shellwords"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"bailinghub/core/catalog"
)

type object = map[string]any

// server is a running MCP server.
type server struct {
	*host
	process *process
	session *mcp.ClientSession
}

func (h *host) serve(args ...string) *server {
	p := h.process(h.env, args...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(h.ctx, &mcp.CommandTransport{Command: p.Cmd}, nil)
	if err != nil {
		failf("%q did not start: %v: %s", args, err, &p.stderr)
	}
	h.cleanups = append(h.cleanups, func() { _ = session.Close() })
	return &server{h, p, session}
}

// call times one tool call, from the request to its answer.
func (s *server) call(tool string, arguments object) gjson.Result {
	started := time.Now()
	result := must(s.session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments}))
	s.record(name{tool, s.setting}, sample{elapsed: time.Since(started)})
	if result.IsError {
		failf("%s failed: %s", tool, must(json.Marshal(result.Content)))
	}
	return gjson.ParseBytes(must(json.Marshal(result.StructuredContent)))
}

// stop closes the server's stdin, and returns what its whole life cost.
func (s *server) stop() sample {
	check(s.session.Close())
	return s.process.sample(0)
}

func measureJobGet(b *bench) {
	h := b.newHost(b.startHub(), "Client Token", 1, nil)
	id := h.untimed().finishedJob()
	ours, bare, equipped := name{"job get", h.setting}, name{step: "bare Go GET"}, name{"bare Go GET", "with the MCP SDK and signals"}
	var get stage
	get.add(request{Method: http.MethodGet, URL: h.hub.URL + "/jobs/" + id, Authorization: "Bearer " + h.hub.clientToken})
	// A script without a server of its own starts one, makes its call and ends it.
	oneCall := func(n name, args ...string) func() {
		return func() {
			s := h.untimed().serve(args...)
			s.call("get_governed_job", object{"job_id": id})
			b.record(n, s.stop())
		}
	}
	ourServer, official := name{"mcp --jobs", "started for one call"}, name{"official MCP server", "started for one call"}
	b.interleave(b.runs, h.curl(curlGET), func() { h.step(ours.step, "job", "get", id) }, oneCall(ourServer, b.program("bailinghub"), "mcp", "--jobs"),
		b.floor(plainFloor, bare, get), b.floor(equippedFloor, equipped, get))
	b.row(curlGET, name{}, target{})
	b.row(bare, curlGET, target{})
	b.row(equipped, curlGET, target{})
	b.row(ours, curlGET, target{ratio: 0.5, memory: stepMemory})
	b.row(ourServer, curlGET, target{})
	if b.official == "" {
		b.note("The official MCP server was not measured: give -official.")
		return
	}
	beside := h.named("beside that server")
	b.interleave(b.runs/4, oneCall(official, must(shellwords.Parse(b.official))...), func() { beside.step(ours.step, "job", "get", id) })
	b.row(official, name{ours.step, beside.setting}, target{})
}

func measureMCP(b *bench) {
	hub := b.startHub()
	h := b.newHost(hub, "mcp", 1, nil)
	desk := h.serve(b.program("bailinghub"), "mcp", "--connection", member(0))
	jobServers := []*server{h.named("mcp --jobs").serve(b.program("bailinghub"), "mcp", "--jobs")}
	if b.official != "" {
		jobServers = append(jobServers, h.named("official server").serve(must(shellwords.Parse(b.official))...))
	}
	contenders := []func(){h.curl(curlGET), desk.deskTools}
	for _, s := range jobServers {
		contenders = append(contenders, s.jobTools)
	}
	b.interleave(b.runs, contenders...)
	for _, s := range append([]*server{desk}, jobServers...) {
		for _, n := range b.steps(s.setting) {
			b.row(n, curlGET, target{})
		}
		b.note("The peak of %s was %.1f MiB.", s.setting, float64(s.stop().peak)/mebibyte)
	}
}

func (s *server) deskTools() {
	s.call(catalog.SearchTool, object{"query": question})
	written := s.call(catalog.InvokeTool, object{"tool": "order_note_add", "arguments": object{"order_id": "A-1001", "note": uniqueID()}, "request_id": uniqueID()})
	invocation := object{"invocation_id": written.Get("invocation_id").Str}
	s.call(catalog.InspectTool, invocation)
	s.call(catalog.ResumeTool, invocation)
	found := s.call(catalog.KnowledgeSearchTool, object{"query": "returns"})
	s.call(catalog.KnowledgeReadTool, object{"ref": found.Get("hints.0.ref").Str})
}

func (s *server) jobTools() {
	job := object{"job_id": s.call("submit_governed_job", object{"request_id": uniqueID(), "input": question}).Get("job_id").Str}
	// The second read finishes the job, so the wait returns at its first poll.
	s.call("get_governed_job", job)
	s.call("get_governed_job", job)
	s.call("wait_for_governed_job", job)
}

package commands

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"bailinghub/commands/serve"
)

func serveCommand() *command {
	return &command{
		name: "serve", lasting: true, summary: "Run many commands in one warm process, over JSON-RPC on stdin and stdout",
		about: "Each line is a request with the method run and the params {args, stdin}. Its answer has {exit, document, stderr}.\n" +
			"Requests run side by side, and the method cancel with {id} stops one. At the end of input it answers what it has read, and exits.",
		example: `echo '{"jsonrpc":"2.0","id":1,"method":"run","params":{"args":["status"]}}' | bailinghub serve`,
		run:     runServe,
	}
}

func runServe(s *step) (result, error) {
	overlapDiskWaits()
	if file, ok := s.Stdin.(*os.File); ok {
		s.requests, _ = file.Stat()
	}
	return silence, serve.Serve(s.ctx, s.Stdin, s.Stdout, s.runServed)
}

// runServed runs one command as a process of its own would, but on this one's client.
func (s *step) runServed(ctx context.Context, request serve.Command) serve.Result {
	var stdout, stderr bytes.Buffer
	env := *s.Env
	env.Stdin, env.Stdout, env.Stderr, env.shared = missingStdin{}, &stdout, &stderr, s.client
	if request.Stdin != nil {
		env.Stdin = strings.NewReader(*request.Stdin)
	}
	served := &step{Env: &env, ctx: ctx}
	answer := serve.Result{Exit: served.run(request.Args)}
	// A browser that was opened for a login may still be reporting.
	served.stderr.Lock()
	defer served.stderr.Unlock()
	if answer.Stderr = stderr.String(); served.printedDocument {
		answer.Document = bytes.TrimSpace(stdout.Bytes())
	} else {
		answer.Stdout = new(stdout.String())
	}
	return answer
}

// missingStdin keeps a host's forgotten text from passing for an empty one.
type missingStdin struct{}

func (missingStdin) Read([]byte) (int, error) { return 0, errors.New("the request has no stdin") }

// Package serve speaks JSON-RPC 2.0, one message a line, for `bailinghub serve`.
// It knows nothing of what a command does.
package serve

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

const (
	// maxLine holds the longest message that a command takes, even with every character escaped.
	maxLine = 100 << 20
	// maxRunning bounds the commands at work. Further lines wait to be read.
	maxRunning = 1024
	// lastAnswerWait is how long a server that was told to stop waits for its host to read.
	lastAnswerWait = 2 * time.Second
)

// Command is the params of the method run.
type Command struct {
	Args []string `json:"args"`
	// Stdin is nil if the request has none.
	Stdin *string `json:"stdin"`
}

// Result is what a command would have given as a process.
type Result struct {
	Exit int `json:"exit"`
	// Stdout takes the place of Document if the command prints something else.
	Document jsontext.Value `json:"document,omitzero"`
	Stdout   *string        `json:"stdout,omitzero"`
	Stderr   string         `json:"stderr"`
}

// Serve answers the requests on in until that ends, or ctx does. Either way it
// returns once every command that was started has been answered.
func Serve(ctx context.Context, in io.Reader, out io.Writer, run func(context.Context, Command) Result) error {
	s := &server{run: run, out: out, stopping: ctx.Done(), slots: make(chan struct{}, maxRunning), cancels: map[string]context.CancelFunc{}}
	defer s.running.Wait()
	for line, err := range Lines(ctx, in, maxLine) {
		switch {
		case errors.Is(err, ErrLineTooLong):
			s.reply(nil, nil, &rpcError{invalidRequest, "the line is longer than 100 MiB"})
		case err != nil:
			return fault.InvalidInput.New("stdin cannot be read").Detailed("%v", err)
		default:
			s.handle(ctx, line)
		}
	}
	return nil
}

type server struct {
	run     func(context.Context, Command) Result
	slots   chan struct{}
	running sync.WaitGroup

	writing  sync.Mutex
	out      io.Writer
	stopping <-chan struct{}

	mu sync.Mutex
	// cancels has the running requests, by their id.
	cancels map[string]context.CancelFunc
}

// The error codes of JSON-RPC.
const (
	parseError     = -32700
	invalidRequest = -32600
	unknownMethod  = -32601
	invalidParams  = -32602
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type request struct {
	Version string `json:"jsonrpc"`
	// ID is nil in a notification.
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
}

func (s *server) handle(ctx context.Context, line []byte) {
	// Broken text is looked for in the params, where the error can name its request.
	var r request
	err := json.Unmarshal(line, &r, jsontext.AllowInvalidUTF8(true))
	if kind := r.ID.Kind(); kind != '"' && kind != '0' && r.ID != nil {
		r.ID, err = nil, errors.New("bad id")
	}
	switch _, malformed := errors.AsType[*jsontext.SyntacticError](err); {
	case malformed:
		s.reply(nil, nil, &rpcError{parseError, "the line is not one JSON value with distinct keys"})
	case err != nil || r.Version != "2.0" || r.Method == "":
		s.reply(r.ID, nil, &rpcError{invalidRequest, `a request is one object with "jsonrpc":"2.0", a method, and a string or number as its id`})
	case r.Method == "run":
		s.start(ctx, r)
	case r.Method == "cancel":
		s.cancel(r)
	case r.ID != nil:
		s.reply(r.ID, nil, &rpcError{unknownMethod, "the methods are run and cancel"})
	}
}

// argsWithoutNull keeps a host's missing value from passing as an empty argument.
var argsWithoutNull = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *string) error {
	if decoder.PeekKind() == 'n' && decoder.StackDepth() > 1 {
		return errors.New("null in args")
	}
	return errors.ErrUnsupported
}))

func (s *server) start(ctx context.Context, r request) {
	var command Command
	switch err := json.Unmarshal(r.Params, &command, json.RejectUnknownMembers(true), argsWithoutNull); {
	case r.ID == nil:
		// A write whose outcome nobody can learn must not run.
		s.reply(nil, nil, &rpcError{invalidRequest, "run needs an id"})
		return
	case err != nil || command.Args == nil:
		s.reply(r.ID, nil, &rpcError{invalidParams, explainParams(err)})
		return
	}
	s.slots <- struct{}{}
	ctx, cancel := context.WithCancel(ctx)
	key := keyOf(r.ID)
	if !s.register(key, cancel) {
		cancel()
		<-s.slots
		s.reply(r.ID, nil, &rpcError{invalidRequest, "a request with this id is still running"})
		return
	}
	s.running.Go(func() {
		defer func() { <-s.slots }()
		result := s.run(ctx, command)
		s.stop(key, true)
		s.reply(r.ID, result, nil)
	})
}

func explainParams(err error) string {
	// The line was valid JSON but for its text.
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok && broken.JSONPointer != "" {
		return "params" + string(broken.JSONPointer) + " holds half an emoji, or other text that is not whole Unicode characters"
	}
	return "the params of run are args, an array of strings, and optionally stdin, a string"
}

// keyOf makes ids equal however their text was escaped.
func keyOf(id jsontext.Value) string {
	key := id.Clone()
	_ = key.Format(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(false))
	return string(key)
}

func (s *server) register(key string, cancel context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancels[key] != nil {
		return false
	}
	s.cancels[key] = cancel
	return true
}

// stop reports whether such a request was running.
func (s *server) stop(key string, finished bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel := s.cancels[key]
	if cancel != nil {
		cancel()
	}
	if finished {
		delete(s.cancels, key)
	}
	return cancel != nil
}

// cancel is a signal to one command, which still answers with how far it got.
func (s *server) cancel(r request) {
	var target struct {
		ID jsontext.Value `json:"id"`
	}
	if err := json.Unmarshal(r.Params, &target, json.RejectUnknownMembers(true)); err != nil || target.ID == nil {
		s.reply(r.ID, nil, &rpcError{invalidParams, "the params of cancel are the id of a request"})
		return
	}
	if running := s.stop(keyOf(target.ID), false); r.ID != nil {
		s.reply(r.ID, map[string]bool{"running": running}, nil)
	}
}

func (s *server) reply(id jsontext.Value, result any, failure *rpcError) {
	if id == nil {
		id = jsontext.Value("null")
	}
	line, err := json.Marshal(struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Result  any            `json:"result,omitzero"`
		Error   *rpcError      `json:"error,omitzero"`
	}{"2.0", id, result, failure}, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true), jsontext.EscapeForJS(true))
	if err != nil {
		s.reply(id, Result{Exit: int(fault.Bug), Stdout: new(""), Stderr: "bailinghub: the result could not be encoded\n"}, nil)
		return
	}
	s.write(append(line, '\n'))
}

// write gives up on a host that has stopped reading, but only once the server is told
// to stop. Such a host finds the outcome in the store.
func (s *server) write(line []byte) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		s.writing.Lock()
		defer s.writing.Unlock()
		_, _ = s.out.Write(line)
	}()
	select {
	case <-written:
	case <-s.stopping:
		select {
		case <-written:
		case <-time.After(lastAnswerWait):
		}
	}
}

package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"bailinghub/commands/serve"
	"bailinghub/core/mcpsession"
)

const maxLine = 16 << 20

// connection carries JSON-RPC messages, one a line. The SDK's own ends the session
// at the first bad line, drops the answers that are due at the end of input, and
// does not say whether a request was cancelled or the host has left.
type connection struct {
	ctx  context.Context
	stop context.CancelFunc
	in   io.Reader
	// incoming is closed once the input has ended and every request is answered.
	incoming chan jsonrpc.Message
	readErr  error
	// inputEnded is closed when the host has nothing more to say.
	inputEnded chan struct{}
	unanswered sync.WaitGroup

	writing sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	requests map[jsonrpc.ID]*request
	contexts map[*sdk.RequestExtra]context.Context
}

// request is one that has not been answered.
type request struct {
	method    string
	extra     *sdk.RequestExtra
	cancel    context.CancelCauseFunc
	cancelled bool
	line      *reply
}

// reply gathers the answers to one line, which has several if it is a batch.
type reply struct {
	batch   bool
	answers [][]byte
	due     int
}

func newConnection(ctx context.Context, in io.Reader, out io.Writer) *connection {
	ctx, stop := context.WithCancel(ctx)
	return &connection{
		ctx: ctx, stop: stop, in: in, out: out, incoming: make(chan jsonrpc.Message), inputEnded: make(chan struct{}),
		requests: map[jsonrpc.ID]*request{}, contexts: map[*sdk.RequestExtra]context.Context{},
	}
}

// Connect implements sdk.Transport.
func (c *connection) Connect(context.Context) (sdk.Connection, error) {
	go func() {
		c.readErr = c.readLines()
		close(c.inputEnded)
		c.unanswered.Wait()
		close(c.incoming)
	}()
	return c, nil
}

func (c *connection) readLines() error {
	for line, err := range serve.Lines(c.ctx, c.in, maxLine) {
		switch {
		case errors.Is(err, serve.ErrLineTooLong):
			c.send(refusal("null", jsonrpc.CodeInvalidRequest, "the line is longer than 16 MiB"))
		case err != nil:
			return err
		case !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)):
			c.send(refusal("null", jsonrpc.CodeParseError, "the line is not one JSON value"))
		default:
			c.accept(gjson.ParseBytes(line))
		}
	}
	return io.EOF
}

func (c *connection) accept(value gjson.Result) {
	line, messages := &reply{due: 1}, []gjson.Result{value}
	if batch := value.Array(); value.IsArray() && len(batch) > 0 {
		line.batch, messages = true, batch
	}
	for _, raw := range messages {
		message, err := jsonrpc.DecodeMessage([]byte(raw.Raw))
		switch call, _ := message.(*jsonrpc.Request); {
		case err != nil:
			c.add(line, refusal(idOf(raw), jsonrpc.CodeInvalidRequest, "this is not a JSON-RPC 2.0 message"), 0)
		case call != nil && call.IsCall() && !c.register(call, line):
			// Under its id, this would read as the answer to the first request.
			c.add(line, refusal("null", jsonrpc.CodeInvalidRequest, "a request with this id is still running"), 0)
		case call != nil && !call.IsCall() && call.Method == "notifications/cancelled" && c.cancelToolCall(raw.Get("params.requestId")):
		default:
			c.incoming <- message
		}
	}
	c.add(line, nil, 1)
}

func idOf(message gjson.Result) string {
	if id := message.Get("id"); id.Type == gjson.String || id.Type == gjson.Number {
		return id.Raw
	}
	return "null"
}

func refusal(id string, code int, message string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
}

// register fails if the request's id is in use.
func (c *connection) register(call *jsonrpc.Request, line *reply) bool {
	if call.Method == "subscriptions/listen" {
		// It lasts as long as the session, so the end of input must not wait for it.
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests[call.ID] != nil {
		return false
	}
	r := &request{method: call.Method, extra: &sdk.RequestExtra{}, line: line}
	c.contexts[r.extra], r.cancel = context.WithCancelCause(c.ctx)
	c.requests[call.ID], call.Extra = r, r.extra
	line.due++
	c.unanswered.Add(1)
	return true
}

// contextOf finds a request by Extra, the only thing of it that the SDK hands on.
func (c *connection) contextOf(extra *sdk.RequestExtra) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contexts[extra]
}

func (c *connection) cancelToolCall(rawID gjson.Result) bool {
	id, _ := jsonrpc.MakeID(rawID.Value())
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.requests[id]
	if r == nil || r.method != "tools/call" {
		return false
	}
	r.cancelled = true
	r.cancel(mcpsession.ErrCancelled)
	return true
}

// Read implements sdk.Connection.
func (c *connection) Read(context.Context) (jsonrpc.Message, error) {
	if message, ok := <-c.incoming; ok {
		return message, nil
	}
	return nil, c.readErr
}

// Write implements sdk.Connection.
func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	encoded, err := jsonrpc.EncodeMessage(message)
	r := c.answeredBy(message)
	if r == nil {
		c.send(encoded)
		return err
	}
	defer c.unanswered.Done()
	if r.cancelled {
		// The host has forgotten the request, and would log its answer as an error.
		encoded = nil
	}
	c.add(r.line, encoded, 1)
	return err
}

func (c *connection) answeredBy(message jsonrpc.Message) *request {
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.requests[response.ID]
	if r != nil {
		r.cancel(nil)
		delete(c.requests, response.ID)
		delete(c.contexts, r.extra)
	}
	return r
}

// add puts an answer, if there is one, into a reply, and sends that once nothing more is due.
func (c *connection) add(line *reply, answer []byte, done int) {
	c.mu.Lock()
	if answer != nil {
		line.answers = append(line.answers, answer)
	}
	line.due -= done
	complete := line.due == 0 && len(line.answers) > 0
	c.mu.Unlock()
	switch {
	case complete && line.batch:
		c.send(fmt.Appendf(nil, "[%s]", bytes.Join(line.answers, []byte(","))))
	case complete:
		c.send(line.answers[0])
	}
}

func (c *connection) send(message []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	// A host that has stopped reading finds the outcome under its request id.
	_, _ = c.out.Write(append(message, '\n'))
}

// Close implements sdk.Connection.
func (c *connection) Close() error {
	c.stop()
	return nil
}

// SessionID implements sdk.Connection.
func (c *connection) SessionID() string { return "" }

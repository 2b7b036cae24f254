package campaign

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/digests"
	"bailinghub/core/sandbox"
)

// command is a command line, and what the host means by it.
type command struct {
	args []string
	chat *chat
	// turn is set if the command may act only while that turn is open.
	turn string
	// as is who the host asked to act, if it named anyone.
	as   person
	call *call
	text *message
	// rows are the calls of a batch.
	rows []*call
	// server is set for what the host does with an MCP server. Then args only describe it.
	server *mcpServer
	// request is the call that an MCP server is asked to make.
	request *call
	// mustBeRefused marks an equal write under a new id, which the duplicate guard has to stop.
	mustBeRefused bool
}

// name is the command without its operands, such as "turn start".
func (c command) name() string {
	if slices.Contains([]string{"invoke", "call", "batch", "sync", "doctor"}, c.args[0]) {
		return c.args[0]
	}
	return c.args[0] + " " + c.args[1]
}

func (c command) facesModel() bool {
	return slices.Contains([]string{"turn", "tools", "invoke", "invocation", "artifact", "mcp"}, c.args[0]) && !slices.Contains(c.args, "--all")
}

// listens reports a login, which opens a real port.
func (c command) listens() bool { return slices.Contains(c.args, "--no-browser") }

func (c command) changesLogin() bool { return c.listens() || c.name() == "connection logout" }

// sweeps reports a command that may work on many conversations at once.
func (c command) sweeps() bool {
	return c.chat == nil && c.call == nil && c.server == nil && !c.mustBeRefused
}

func (c command) with(args ...string) command {
	c.args = slices.Concat(c.args, args)
	return c
}

func line(args ...string) command { return command{args: args} }

func (h *harness) add(p person) command {
	return command{as: p}.with("connection", "add", p.alias(), "--hub", h.control.URL, "--app", p.app, "--workspace", p.workspace, "--no-browser")
}

func login(p person) command {
	return command{as: p}.with("connection", "login", p.alias(), "--no-browser")
}

func logout(p person) command { return command{as: p}.with("connection", "logout", p.alias()) }

func syncAll() command { return line("sync", "--all") }

func resumeAll() command { return line("invocation", "resume", "--all") }

func prune() command { return line("conversation", "prune", "--older-than", "0s") }

func imagePath() string { return filepath.Join(scratch, "mug.png") }

// chat is a conversation as its host knows it.
type chat struct {
	*conversation.Conversation
	shape
	harness *harness
	// turns counts the turns, and so names the latest.
	turns    int
	messages []*message
	task     string
	// first is the conversation that this one goes back to, if it continues one.
	first string
}

func (h *harness) newChat(s shape) *chat {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := &chat{Conversation: must(conversation.Open(h.store, fmt.Sprint("chat-", len(h.chats)+1))), shape: s, harness: h}
	h.chats = append(h.chats, c)
	return c
}

func (c *chat) line(args ...string) command {
	return command{chat: c}.with(args...).with("--conversation", c.ID)
}

func (c *chat) inTurn(args ...string) command {
	turn := fmt.Sprint(c.turns)
	cmd := c.line(args...).with("--turn", turn)
	cmd.turn = turn
	return cmd
}

func (c *chat) acting(p person, cmd command) command {
	cmd.as = p
	return cmd.with("--ref", c.Ref(c.harness.keys[p]))
}

func (c *chat) saying(kind string, cmd command) command {
	cmd.text = &message{kind: kind, turn: cmd.turn, content: fmt.Sprintf("Words %d of %s.", len(c.messages)+1, c.ID)}
	c.messages = append(c.messages, cmd.text)
	return cmd.with("--message", cmd.text.content)
}

func (c *chat) setScope() command {
	cmd := c.line("scope", "set", "--lock")
	for _, p := range c.members {
		cmd = cmd.with(c.harness.keys[p])
	}
	return cmd
}

// bindTask has the administrator create a task, which the command then binds.
func (c *chat) bindTask() command {
	var request sandbox.TaskRequest
	for _, session := range c.harness.hub.State().Sessions {
		if i := slices.IndexFunc(c.members, func(p person) bool { return p.account == session.Account }); i >= 0 {
			request.Members = append(request.Members, sandbox.TaskMember{
				SessionID: session.SessionID, ClientAppID: session.App, Workspace: c.members[i].workspace,
				ClientConversationID: c.HubID(), AllowedTools: []string{noteTool, refundTool, rareTool},
			})
		}
	}
	c.task = must(c.harness.control.CreateTask(context.Background(), request)).TaskID
	return c.line("task", "bind", c.task)
}

func (c *chat) start() command {
	c.turns++
	return c.saying("user_message", c.inTurn("turn", "start", "--require-scope"))
}

func (c *chat) say() command {
	return c.saying("assistant_message", c.inTurn("turn", "message", "--role", "assistant", "--id", fmt.Sprint(len(c.messages))))
}

func (c *chat) complete() command { return c.saying("assistant_message", c.inTurn("turn", "complete")) }

func (c *chat) cancel() command { return c.inTurn("turn", "complete", "--status", "cancelled") }

func (c *chat) search(p person) command {
	return c.acting(p, c.inTurn("tools", "search", noteTool+" "+refundTool, "--limit", "2"))
}

func (c *chat) upload(p person) command {
	return c.acting(p, c.inTurn("artifact", "upload", imagePath()))
}

func (c *chat) invoke(p person, tool string) command {
	return c.harness.newCall(call{chat: c, turn: fmt.Sprint(c.turns), as: p, tool: tool}).command()
}

// act is the one-line `call`.
func (h *harness) act(p person, tool string) command {
	return h.newCall(call{as: p, tool: tool}).command()
}

// submitJob is a call with no tool and no member, whose effect is the job.
func (h *harness) submitJob() command { return h.newCall(call{}).command() }

// newCall gives a call its id and, unless it has them, arguments of its own.
func (h *harness) newCall(c call) *call {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.id = fmt.Sprint("call-", len(h.calls)+1)
	if c.ticket == "" {
		c.ticket = fmt.Sprint(argumentMarker, len(h.calls)+1)
	}
	if c.chat != nil {
		// Stored calls depend on this derivation, so it never changes.
		c.invocation = digests.Of("invocation", cmp.Or(c.chat.first, c.chat.ID), c.turn, c.id)
	}
	h.calls = append(h.calls, &c)
	return &c
}

func (c *call) command() command {
	if c.tool == "" {
		return command{call: c}.with("job", "submit", "--request-id", c.id, "--message", c.ticket)
	}
	if c.server != nil {
		return c.server.ask(c)
	}
	if c.chat == nil {
		return command{as: c.as, call: c}.with("call", c.tool, "ticket="+c.ticket, "--connection", c.as.alias(), "--id", c.id)
	}
	cmd := c.chat.acting(c.as, c.chat.line("invoke", c.tool, "ticket="+c.ticket, "--turn", c.turn, "--call-id", c.id))
	cmd.turn, cmd.call = c.turn, c
	return cmd
}

// duplicate is the same write under a new call id, as a restarted model makes it.
func (c *call) duplicate() command {
	return c.chat.harness.newCall(call{chat: c.chat, turn: c.turn, as: c.as, tool: c.tool, ticket: c.ticket}).command()
}

// refusedDuplicate is the same write under an id that the host uses only once, by `call` or on this server.
func (h *harness) refusedDuplicate(c *call, server *mcpServer) command {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	cmd := (&call{as: c.as, id: fmt.Sprint("duplicate-", h.clock), tool: c.tool, ticket: c.ticket, server: server}).command()
	cmd.call, cmd.mustBeRefused = nil, true
	figures.add("equal writes that had to be refused", 1)
	return cmd
}

// isOpen asks the home whether it waits for the result of this write.
func (h *harness) isOpen(c *call) bool {
	open := h.listed("open")
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(open, func(id string) bool { return h.tickets[id] == c.ticket })
}

func (c *call) resume() command {
	cmd := c.chat.line("invocation", "resume", c.invocation)
	cmd.as, cmd.call = c.as, c
	return cmd
}

func (c *call) cancel() command { return c.chat.line("invocation", "cancel", c.invocation) }

// settle is the verdict of a person who has looked into the business system.
func (c *call) settle() command {
	h, outcome := c.chat.harness, "not-applied"
	if h.deliverDelayed(); h.effectsOf(c) > 0 {
		outcome = "applied"
	}
	return c.chat.line("invocation", "settle", c.invocation, "--outcome", outcome)
}

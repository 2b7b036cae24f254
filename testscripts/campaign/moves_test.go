package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"bailinghub/core/sandbox"
	"bailinghub/testscripts/disk"
)

// mover is a step being turned into a command or an event.
type mover struct {
	*history
	*rand.Rand
	host  *host
	who   person
	pause func(label string)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// move is a command, which may meet a fault, or else an event on the Hub.
type move struct {
	command func(mover) command
	event   func(mover)
	// alone keeps the burst's other moves from running beside it. A login waits
	// on a real port, and a verdict or a duty to refuse holds only while nothing moves.
	alone bool
}

var moves = map[string]move{
	"invoke":        {command: func(m mover) command { return m.invoke() }},
	"repeat":        {command: func(m mover) command { return m.recent(func(command) bool { return true }) }},
	"repeat a call": {command: func(m mover) command { return m.recentCall() }},
	"duplicate":     {command: func(m mover) command { return m.recentCall().call.duplicate() }},
	"resume":        {command: func(m mover) command { return m.recentCall().call.resume() }},
	"resume all":    {command: func(mover) command { return resumeAll() }},
	"watch":         {command: func(mover) command { return watchAll() }},
	"notify": {command: func(m mover) command {
		about := m.recentCall().call
		return about.chat.notify(about)
	}},
	"continue": {alone: true, command: func(m mover) command {
		next, cmd := m.host.continued()
		if m.run(cmd).exit == 0 && m.host.task == "" {
			*m.host = host{chat: next, scoped: true}
		}
		return cmd
	}},
	"wait":              {command: func(m mover) command { return m.recentCall().call.command().with("--wait", "2s") }},
	"call":              {command: func(m mover) command { return m.act(m.who, pick(m.Rand, noteTool, refundTool)) }},
	"job":               {command: func(m mover) command { return m.submitJob() }},
	"start":             {command: func(m mover) command { return m.start() }},
	"say":               {command: func(m mover) command { return m.turn().say() }},
	"search":            {command: func(m mover) command { return m.turn().search(m.who) }},
	"complete":          {command: func(m mover) command { return m.ending().complete() }},
	"cancel":            {command: func(m mover) command { return m.ending().cancel() }},
	"upload":            {command: func(m mover) command { return m.turn().upload(m.who) }},
	"sync":              {command: func(mover) command { return syncAll() }},
	"restore":           {command: func(m mover) command { return m.turn().line("scope", "restore") }},
	"prune":             {command: func(mover) command { return prune() }},
	"abandon":           {command: func(m mover) command { return m.turn().line("conversation", "abandon") }},
	"logout":            {command: func(m mover) command { return logout(m.who).with(fmt.Sprint("--force=", m.IntN(2) == 0)) }},
	"login":             {alone: true, command: func(m mover) command { return login(m.who) }},
	"settle":            {alone: true, command: func(m mover) command { return m.recentCall().call.settle() }},
	"cancel a call":     {command: func(m mover) command { return m.recentCall().call.cancel() }},
	"repeat a write":    {command: func(m mover) command { return m.repeatWrite() }},
	"refused duplicate": {alone: true, command: func(m mover) command { return m.refusedDuplicate() }},
	"MCP write":         {command: func(m mover) command { return m.server(m.who).invoke(pick(m.Rand, noteTool, noteTool, refundTool)) }},
	"MCP start":         {command: func(m mover) command { return m.server(m.who).start() }},
	"MCP exit":          {command: func(m mover) command { return m.server(m.who).exit() }},

	"MCP kill": {event: func(m mover) { m.server(m.who).kill() }},
	"MCP visit": {alone: true, event: func(m mover) {
		visitor := m.newServer(m.who)
		m.run(visitor.start())
		m.run(visitor.exit())
	}},
	"servers fall idle": {event: func(mover) { time.Sleep(idleTurn + time.Minute) }},
	"power cut":         {event: func(m mover) { m.cutPower() }},
	"refusal":           {event: func(m mover) { m.refuseNextCall() }},
	"refused call": {alone: true, command: func(m mover) command {
		cmd := m.act(m.who, noteTool)
		m.refuseNextCall()
		m.run(cmd)
		return cmd
	}},
	"back up the home": {alone: true, event: func(m mover) { m.backup = disk.Values(m.disk) }},
	"restore the home": {alone: true, event: func(m mover) { m.restoreHome(m.backup) }},
	"back up the Hub":  {alone: true, event: func(m mover) { m.backUpHub() }},
	"restore the Hub":  {alone: true, event: func(m mover) { m.restoreHub() }},
	// Text that was pruned, and that the Hub then loses, is beyond any client's help.
	"prune and back up the Hub": {alone: true, event: func(m mover) {
		m.run(prune())
		m.backUpHub()
	}},
	"approve": {event: func(m mover) { m.decide(true) }},
	"deny":    {event: func(m mover) { m.decide(false) }},
	"expire":  {event: func(m mover) { m.expireTokens() }},
	"revoke":  {event: func(m mover) { m.revoke(m.who) }},
	"block":   {event: func(m mover) { m.storeBlock(m.host.chat, m.who) }},
	"app off": {event: func(m mover) { m.forAWhile(func(off bool) { m.switchApp(m.who, !off) }) }},
	"hub paused": {event: func(m mover) {
		m.forAWhile(m.pauseHub)
	}},
	"task paused":    {event: func(m mover) { m.forAWhile(m.host.pauseTask) }},
	"an hour passes": {event: func(mover) { time.Sleep(time.Hour) }},
	"late requests":  {event: func(m mover) { m.deliverDelayed() }},
	"misbehave":      {event: func(m mover) { m.misbehave(pick(m.Rand, "reconcile", "business-500", "rate-limit")) }},
	"new revision":   {event: func(m mover) { m.set("the revision moves", sandbox.Settings{BumpRevision: true}) }},
	"new declarations": {event: func(m mover) {
		m.set("the tools change", sandbox.Settings{Tools: toolsFile(fmt.Sprint("Edition ", m.IntN(3)))})
	}},
}

// forAWhile turns some trouble on, lets the others run, and turns it off.
func (m mover) forAWhile(trouble func(on bool)) {
	trouble(true)
	for range 3 {
		m.pause("trouble")
	}
	trouble(false)
}

func (h *host) pauseTask(paused bool) {
	if action := map[bool]string{true: "pause", false: "resume"}[paused]; h.task != "" {
		h.harness.note("hub: %s the task", action)
		// The Hub refuses if the task is in that state already, or is blocked.
		_, _ = h.harness.control.ControlTask(context.Background(), h.task, action)
	}
}

// The mover's helpers first run, undisturbed, whatever the host would have run before.

func (m mover) start() command {
	if !m.host.scoped {
		m.host.scoped = true
		m.run(m.host.setScope())
	}
	if m.IntN(2) == 0 {
		// Otherwise one stored block would idle the rest of the history.
		m.run(m.host.line("scope", "restore"))
	}
	m.host.inTurn, m.host.searched = true, map[person]bool{}
	return m.host.start()
}

func (m mover) turn() *chat {
	if !m.host.inTurn {
		m.run(m.start())
	}
	return m.host.chat
}

func (m mover) ending() *chat {
	defer func() { m.host.inTurn = false }()
	return m.turn()
}

func (m mover) invoke() command {
	if m.turn().crossSystem() && !m.host.searched[m.who] {
		m.host.searched[m.who] = true
		m.run(m.host.search(m.who))
	}
	return m.host.invoke(m.who, pick(m.Rand, noteTool, noteTool, refundTool, refundTool, rareTool))
}

func (m mover) recent(fits func(command) bool) command {
	earlier := slices.DeleteFunc(slices.Clone(m.issued), func(c command) bool { return !fits(c) })
	if len(earlier) == 0 {
		return m.invoke()
	}
	return earlier[len(earlier)-1-m.IntN(1+m.IntN(len(earlier)))]
}

func (m mover) recentCall() command {
	return m.recent(func(c command) bool { return c.name() == "invoke" })
}

// server is one of two that the person's host keeps side by side.
func (m mover) server(p person) *mcpServer { return m.pairs[p][m.IntN(2)] }

func (m mover) recentWrite() *call {
	return m.recent(func(c command) bool { return c.call != nil && c.call.tool != "" }).call
}

// repeatWrite may take a request id to the other server.
func (m mover) repeatWrite() command {
	c := m.recentWrite()
	if c.server == nil {
		return c.command()
	}
	return m.server(c.as).ask(c)
}

// refusedDuplicate makes a write again under a new id, if the guard is bound to refuse one.
func (m mover) refusedDuplicate() command {
	for _, i := range m.Perm(len(m.calls)) {
		c := m.calls[i]
		for _, s := range m.servers {
			if s.justApplied(c) {
				return m.harness.refusedDuplicate(c, s)
			}
		}
		if m.isOpen(c) {
			server := pick(m.Rand, nil, m.server(c.as))
			// A server reads receipts beside each request, so it may learn of a denial first, and then rightly sends.
			if slices.ContainsFunc(m.hub.State().Approvals, func(a sandbox.Approval) bool { return a.Status == "denied" && a.Arguments["ticket"] == c.ticket }) {
				server = nil
			}
			return m.harness.refusedDuplicate(c, server)
		}
	}
	return m.act(m.who, refundTool)
}

func (m mover) fault() fault {
	if m.IntN(5) >= 2 {
		return fault{}
	}
	if slices.Contains(m.mishaps, nearlyFull) && m.IntN(len(m.mishaps)) == 0 {
		return fault{mishap: nearlyFull, freeBlocks: m.IntN(4)}
	}
	target := pick(m.Rand,
		fault{at: "read", skip: m.IntN(30)}, fault{at: "lock", skip: m.IntN(3)}, fault{at: "write", skip: m.IntN(5)}, fault{at: "write", skip: m.IntN(12)},
		fault{at: "GET", skip: m.IntN(3)}, fault{at: "POST", skip: m.IntN(3)}, fault{at: "POST"}, fault{at: invokeEndpoint}, fault{at: "remove", skip: m.IntN(3)})
	possible := slices.DeleteFunc(mishapsAt(target.at), func(each mishap) bool { return !slices.Contains(m.mishaps, each) })
	if len(possible) == 0 {
		return fault{}
	}
	target.mishap = pick(m.Rand, possible...)
	return target
}

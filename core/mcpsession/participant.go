package mcpsession

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// participant is one server's part in one conversation. The conversation's members
// are fixed. It outlives the process, and other servers may share it.
type participant struct {
	scope.Group
	scope conversation.Scope
	// requestSpace is where its request ids are unique.
	requestSpace string
	// name stands for this server in the conversation's list of them.
	name       string
	awaitsTask bool
	// withNews lists those of this conversation and the earlier ones that had open or unreported calls at the start.
	withNews []string
	// calls counts the tool calls that are being answered.
	calls atomic.Int64

	// starting is held while a turn starts, and guards the next three.
	starting sync.Mutex
	// started is the turn whose start this process has seen, and briefing what
	// the model has yet to be told of it.
	started  string
	briefing briefing
	// answer is what this server last ended a turn with.
	answer answerInput

	// membership is never held across a request, so leaving does not wait for the Hub.
	membership sync.Mutex
	// release ends the lock that shows other processes that this server lives.
	release func()
	// held carries that lock.
	held context.Context
	left bool
}

// briefing is what a model is told once in each turn.
type briefing struct {
	Directory []turn.DirectoryEntry `json:"directory,omitempty"`
	Context   []turn.Context        `json:"context,omitempty"`
}

// inheritance is what a conversation takes over from the earlier ones of its servers.
type inheritance struct {
	// needsTask is set if one had or needed a task: new logins are not enrolled, so the Hub would not ask.
	needsTask bool
	// refs, by key, lets a running model go on naming each person as it did.
	refs     map[string]string
	guarding []string
	withNews []string
}

func (i *inheritance) add(earlier *conversation.State, wanted conversation.Scope) {
	i.needsTask = i.needsTask || earlier.Head.Task != nil || earlier.Head.TaskRequired
	if !slices.Equal(earlier.Scope.People(), wanted.People()) {
		return
	}
	for _, member := range wanted.Members {
		i.refs[member.Key] = earlier.Scope.Members[slices.IndexFunc(earlier.Scope.Members, member.SamePerson)].Ref
	}
	if !idle(&earlier.Head) {
		i.guarding = append(i.guarding, earlier.Guarding()...)
	}
	if hasNews(&earlier.Head) {
		i.withNews = append(i.withNews, earlier.ID)
	}
}

func hasNews(head *conversation.Head) bool { return len(head.OpenCalls)+len(head.Unreported) > 0 }

// participate finds or makes the conversation of these logins.
func participate(ctx context.Context, connections *connection.Manager, options Options, wanted conversation.Scope) (*participant, error) {
	inherited := inheritance{refs: map[string]string{}}
	selection := scope.Selection{
		Keys: sortedSet(wanted.Keys()), Lock: true, Refs: inherited.refs,
		Owner: conversation.Owner{Command: string(ledger.ByMCP), Connection: strings.Join(sortedSet(options.Connections), "+")},
	}
	for n := 1; ; n++ {
		id := conversation.NumberedID(ledger.ByMCP, n, selection.Owner.Connection)
		if options.Conversation != nil {
			id = conversation.FollowingID(*options.Conversation, n)
		}
		g, err := scope.Open(connections, id)
		if err != nil {
			return nil, err
		}
		state, err := g.ReadOwned(ctx, ledger.ByMCP)
		switch {
		case err != nil && (state.Head.Abandoned || g.Listed().WrittenOff(ctx)):
		case err != nil:
			return nil, err
		case !state.Scope.Locked:
			if err := hostid.CheckNew("conversation id", id); err != nil && n == 1 && options.Conversation != nil {
				return nil, err
			}
			return freeze(ctx, g, selection, inherited)
		case state.Scope.Owner != selection.Owner && !slices.Equal(state.Scope.People(), wanted.People()):
			// A model could otherwise read and resume the calls of those connections.
			return nil, fault.ScopeFrozen.New("this conversation belongs to other connections").Detailed("%s", state.Scope.Owner.Connection).Next(fault.ChooseAnotherConversation)
		case slices.Equal(state.Scope.Keys(), selection.Keys) && hasRoom(&state.Head):
			return freeze(ctx, g, selection, inherited)
		}
		inherited.add(state, wanted)
	}
}

// noteTaskRequired passes failure on. If that is the Hub's demand for a task, it is
// stored first, for the conversation of the next login to inherit.
func (p *participant) noteTaskRequired(ctx context.Context, failure error) error {
	if !fault.Is(failure, fault.TaskRequired) {
		return failure
	}
	return cmp.Or(p.Record(ctx, (*conversation.Tx).NoteTaskRequired), failure)
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// hasRoom leaves a server that runs for long half of the Hub's quota.
func hasRoom(head *conversation.Head) bool {
	return !head.Closed() && (head.Turn != nil || head.Outbox.Events <= hub.MaxArchiveEvents/2 && head.Outbox.Bytes <= hub.MaxArchiveBytes/2)
}

// freeze readies the conversation.
func freeze(ctx context.Context, g scope.Group, selection scope.Selection, inherited inheritance) (*participant, error) {
	if err := g.Set(ctx, selection); err != nil {
		return nil, err
	}
	p := &participant{Group: g, name: strings.ToLower(rand.Text()), withNews: inherited.withNews}
	var blocked bool
	err := g.Update(ctx, func(tx *conversation.Tx) error {
		p.scope, p.requestSpace, blocked = tx.Scope, tx.CallID("", "").Space, tx.Head.Block != nil
		if inherited.needsTask && tx.Head.Task == nil {
			if err := tx.BindTask(conversation.Task{}); err != nil {
				return err
			}
		}
		if tx.Head.Turns == 0 {
			tx.GuardFrom(inherited.guarding...)
		}
		if hasNews(&tx.Head) {
			p.withNews = append(p.withNews, tx.ID)
		}
		p.awaitsTask = tx.Head.Task != nil && tx.Head.Task.Binding == nil
		return nil
	})
	if err != nil || !blocked {
		return p, err
	}
	// Launching is the operator's own request to ask the Hub again.
	return p, g.Restore(ctx, false)
}

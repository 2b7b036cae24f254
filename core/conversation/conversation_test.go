package conversation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"bailinghub/core/digests"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// meter counts a store's traffic, and can refuse to write the head.
type meter struct {
	stores.Backend
	mu            sync.Mutex
	writes, bytes int
	failHead      bool
}

func (m *meter) Read(ctx context.Context, key string, limit int) ([]byte, error) {
	data, err := m.Backend.Read(ctx, key, limit)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes += len(data)
	return data, err
}

func (m *meter) Write(ctx context.Context, key string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failHead && strings.HasSuffix(key, "/head") {
		return &stores.Error{Kind: stores.ErrIO, Where: key}
	}
	m.writes, m.bytes = m.writes+1, m.bytes+len(data)
	return m.Backend.Write(ctx, key, data)
}

func (m *meter) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, m.Backend, key, old); err != nil {
		return err
	}
	return m.Write(ctx, key, data)
}

type harness struct {
	*Conversation
	t     *testing.T
	store *meter
}

func frozen(t *testing.T) harness {
	store := &meter{Backend: stores.NewMemory()}
	c, _ := Open(store, "../../ticket")
	f := harness{c, t, store}
	f.step(func(tx *Tx) error { return tx.Select(Scope{State: Ready, Locked: true, Members: []Member{{Ref: "a"}}}) })
	return f
}

func (f harness) step(change func(*Tx) error) {
	f.t.Helper()
	if err := f.Update(f.t.Context(), change); err != nil {
		f.t.Fatal(err)
	}
}

func (f harness) state() *State {
	f.t.Helper()
	state, err := f.Read(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return state
}

// write takes one call through its reservation and its result.
func (f harness) write(turn, id string) *ledger.Call {
	call := &ledger.Call{
		ID: ledger.ID{Space: f.ID, Turn: turn, Name: id}.Invocation(), Conversation: f.ID, Turn: turn,
		Actor: ledger.Actor{Ref: "a"}, Tool: "note", DigestKey: f.state().Head.DigestKey, Fingerprint: id, Guard: id,
	}
	call.Key = call.Name()
	f.step(func(tx *Tx) error { return tx.Reserve(f.t.Context(), tx.Head.Turn, call, true) })
	call.State = ledger.Executed
	if err := f.SaveCall(f.t.Context(), call); err != nil {
		f.t.Fatal(err)
	}
	return call
}

func (f harness) wholeTurn(id string) {
	f.step(func(tx *Tx) error { tx.BeginTurn(id, "question", false); return nil })
	f.write(id, "call")
	f.step(func(tx *Tx) error { tx.EndTurn(Ending{Status: Completed, Answer: "answer"}); return nil })
}

func TestATurnCostsTheSameHoweverOldTheConversation(t *testing.T) {
	f := frozen(t)
	var writes, bytes []int
	for block := range 5 {
		f.store.writes, f.store.bytes = 0, 0
		for turn := range 60 {
			f.wholeTurn(fmt.Sprintf("%d-%02d", block, turn))
		}
		writes, bytes = append(writes, f.store.writes), append(bytes, f.store.bytes)
	}
	if writes[4] > writes[1]*105/100 || bytes[4] > bytes[1]*105/100 {
		t.Errorf("per 60 turns: writes %v, bytes %v", writes, bytes)
	}
}

func TestACallIsFoundAfterItLeavesTheHead(t *testing.T) {
	f := frozen(t)
	f.step(func(tx *Tx) error { tx.BeginTurn("1", "question", false); return nil })
	first := f.write("1", "first")
	for i := range 2 * callsPerPage {
		f.write("1", fmt.Sprint(i))
	}
	state := f.state()
	if len(state.Head.Calls.Newest) != 1 || len(state.Head.OpenCalls) > 0 || len(state.Head.Recent) > maxRecentWeight+1 {
		t.Fatalf("the head keeps old calls: %+v", state.Head)
	}
	if calls, err := state.AllCalls(); err != nil || len(calls) != 2*callsPerPage+1 || calls[0].ID != first.ID {
		t.Errorf("got %d calls, %v", len(calls), err)
	}
	if original, _ := state.Duplicate(&ledger.Call{ID: digests.Of("other"), Fingerprint: "first"}); original != first.ID {
		t.Errorf("the duplicate guard found %q", original)
	}
}

func TestAStepWhoseHeadIsNotWrittenLeavesNoTrace(t *testing.T) {
	f := frozen(t)
	// Each length of history puts the failure at another point of the journal's batching.
	for turn := range 2 * maxRecentWeight {
		id := fmt.Sprint(turn)
		f.step(func(tx *Tx) error { tx.BeginTurn(id, "question", false); return nil })
		f.store.failHead = true
		err := f.Update(t.Context(), func(tx *Tx) error { tx.EndTurn(Ending{Status: Failed, Answer: "never said"}); return nil })
		if f.store.failHead = false; !errors.Is(err, stores.ErrIO) {
			t.Fatal(err)
		}
		if open, err := f.state().OpenTurn(id); err != nil {
			t.Fatalf("turn %s is %+v: %v", id, open, err)
		}
		f.step(func(tx *Tx) error { tx.EndTurn(Ending{Status: Completed, Answer: "answer"}); return nil })
	}
	sequence := 0
	for event, err := range f.state().Events(Cursor{}) {
		if sequence++; err != nil || event.Sequence != sequence || event.Content == "never said" || event.Status == Failed {
			t.Fatalf("event %d is %+v: %v", sequence, event, err)
		}
	}
	if sequence != 4*2*maxRecentWeight {
		t.Errorf("%d events", sequence)
	}
}

func TestEveryCursorResumesAtTheNextEvent(t *testing.T) {
	f := frozen(t)
	var cursors []Cursor
	for turn := range 3 {
		f.wholeTurn(fmt.Sprint(turn))
		// A cursor taken in the tail must still hold once the tail joins a segment.
		for event := range f.state().Events(Cursor{}) {
			cursors = append(cursors, event.Resume)
		}
	}
	for _, cursor := range cursors {
		next := cursor.Sequence + 1
		for event, err := range f.state().Events(cursor) {
			if err != nil || event.Sequence != next {
				t.Fatalf("after %+v came %d: %v", cursor, event.Sequence, err)
			}
			next++
		}
		if next != 13 {
			t.Errorf("after %+v the events ended at %d", cursor, next-1)
		}
	}
}

func TestAnyMessageSplitsIntoPartsThatTheHubTakes(t *testing.T) {
	run := rapid.Custom(func(t *rapid.T) string {
		length := rapid.SampledFrom([]int{1, 2, 31999, 32000, 63998, 63999, 64000, 64001}).Draw(t, "length")
		return strings.Repeat(rapid.SampledFrom([]string{"a", "😀", " ", "\n", padding}).Draw(t, "character"), length)
	})
	rapid.Check(t, func(t *rapid.T) {
		message := strings.Join(rapid.SliceOfN(run, 1, 4).Draw(t, "runs"), "")
		var joined strings.Builder
		for rest := message; rest != ""; {
			var part Event
			part.Content, part.Padded, rest = nextPart(rest)
			if text.Blank(part.Content) || text.Units(part.Content) > hub.MaxMessageUnits {
				t.Fatalf("a part has %d units, blank: %v", text.Units(part.Content), text.Blank(part.Content))
			}
			joined.WriteString(part.Text())
		}
		if joined.String() != message {
			t.Fatal("the parts do not add up to the message")
		}
	})
}

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

package conversation

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"bailinghub/core/hub"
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

func (m *meter) Read(key string, limit int) ([]byte, error) {
	data, err := m.Backend.Read(key, limit)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes += len(data)
	return data, err
}

func (m *meter) Write(key string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failHead && strings.HasSuffix(key, "/head") {
		return &stores.Error{Kind: stores.ErrIO, Where: key}
	}
	m.writes, m.bytes = m.writes+1, m.bytes+len(data)
	return m.Backend.Write(key, data)
}

type fixture struct {
	*Conversation
	t     *testing.T
	store *meter
}

func frozen(t *testing.T) fixture {
	store := &meter{Backend: stores.NewMemory()}
	c, _ := Open(store, "../../ticket")
	f := fixture{c, t, store}
	f.step(func(tx *Tx) error { return tx.Select(Scope{State: Ready, Locked: true, Members: []Member{{Ref: "a"}}}) })
	return f
}

func (f fixture) step(change func(*Tx) error) {
	f.t.Helper()
	if err := f.Update(f.t.Context(), change); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) state() *State {
	f.t.Helper()
	state, err := f.Read()
	if err != nil {
		f.t.Fatal(err)
	}
	return state
}

// write takes one call through its two commits.
func (f fixture) write(turn, id string) *Call {
	call := &Call{ID: f.InvocationID(turn, id), Turn: turn, Ref: "a", Tool: "note", Fingerprint: id}
	f.step(func(tx *Tx) error { return tx.Reserve(tx.Head.Turn, call) })
	call.State = hub.Executed
	f.step(func(tx *Tx) error { tx.PutCall(call); return nil })
	return call
}

func (f fixture) wholeTurn(id string) {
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

func TestACallIsTwoDurableWritesAndIsFoundAfterItLeavesTheHead(t *testing.T) {
	f := frozen(t)
	f.step(func(tx *Tx) error { tx.BeginTurn("1", "question", false); return nil })
	f.store.writes = 0
	first := f.write("1", "first")
	if f.store.writes != 2 {
		t.Errorf("%d writes", f.store.writes)
	}
	for i := range 40 {
		f.write("1", fmt.Sprint(i))
	}
	state := f.state()
	if _, inHead := state.Head.Recent[callPrefix+first.ID]; inHead {
		t.Fatal("the head keeps old calls")
	}
	if call, err := state.Call(first.ID); err != nil || call == nil || call.State != hub.Executed {
		t.Errorf("got %+v, %v", call, err)
	}
	if original, _ := state.Duplicate(&Call{ID: "other", Turn: "1", Fingerprint: "first"}); original != first.ID {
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

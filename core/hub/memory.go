package hub

import (
	"context"
	"sync"
	"unicode/utf16"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// Core remembers a run's input and answer for later turns, trimmed and cut after a
// workspace's per_message_chars UTF-16 units. If that splits a surrogate pair, its
// database refuses every later turn of the conversation. So no pair is sent there.
const leastMemoryCut, defaultMemoryCut, mostMemoryCut = 50, 2000, 12000

type profile struct {
	Schema  string `json:"schema_version"`
	Profile struct {
		Memory struct {
			Cut int `json:"per_message_chars"`
		} `json:"memory"`
	} `json:"profile"`
}

func (p profile) valid() bool {
	return p.Schema == "bailing.agent-runtime-profile.v1" && p.Profile.Memory.Cut > 0
}

// memoryCut is what one step has learned of one workspace.
type memoryCut struct {
	sync.Mutex
	units int
}

type memoryCutsKey struct{}

// KeepingMemoryCuts makes the requests under the returned context ask only once for each
// workspace's cut. It is for one step, since an administrator can change the cut.
func KeepingMemoryCuts(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoryCutsKey{}, &sync.Map{})
}

// MaySplitInMemory reports a run's input or answer that can be sent only once the
// workspace's cut is known.
func MaySplitInMemory(message string) bool {
	return pairAcross(message, leastMemoryCut, mostMemoryCut) >= 0
}

// LearnMemoryCut asks in an earlier round under KeepingMemoryCuts, so that sending such a
// message need not. A failure is left for that send to meet.
func (c *Client) LearnMemoryCut(ctx context.Context) { _, _ = c.memoryCut(ctx) }

// fitMemory returns message with no surrogate pair across the workspace's cut.
func (c *Client) fitMemory(ctx context.Context, message string) (string, error) {
	if !MaySplitInMemory(message) {
		return message, nil
	}
	cut, err := c.memoryCut(ctx)
	if err != nil {
		return "", err
	}
	return movePairPast(message, cut), nil
}

func (c *Client) memoryCut(ctx context.Context) (int, error) {
	path := c.workspacePath("/bootstrap")
	cut := &memoryCut{}
	if cuts, keeping := ctx.Value(memoryCutsKey{}).(*sync.Map); keeping {
		stored, _ := cuts.LoadOrStore(c.URL+path, cut)
		cut, _ = stored.(*memoryCut)
	}
	cut.Lock()
	defer cut.Unlock()
	if cut.units > 0 {
		return cut.units, nil
	}
	p, err := fetch[profile](ctx, c, "workspace profile", call{path: path})
	switch {
	case err == nil:
		cut.units = p.Profile.Memory.Cut
		return cut.units, nil
	case fault.ClassOf(err) == fault.Unavailable:
		return 0, err
	}
	// A run can be completed even after its workspace was switched off.
	return defaultMemoryCut, nil
}

// pairAcross returns the offset of the first character that a cut after least to
// most units of the trimmed message would split, or -1.
func pairAcross(message string, least, most int) int {
	start, units := len(message)-len(text.TrimStart(message)), 0
	for i, r := range message[start:] {
		if units >= most {
			break
		}
		if utf16.RuneLen(r) == 2 && units+1 >= least {
			return start + i
		}
		units += utf16.RuneLen(r)
	}
	return -1
}

// movePairPast puts a space before a pair that the cut would split. In a message
// with no room for one, the pair is replaced.
func movePairPast(message string, cut int) string {
	const pairBytes = 4
	switch i := pairAcross(message, cut, cut); {
	case i < 0:
		return message
	case text.Units(message) < MaxMessageUnits:
		return message[:i] + " " + message[i:]
	default:
		return message[:i] + "\uFFFD" + message[i+pairBytes:]
	}
}

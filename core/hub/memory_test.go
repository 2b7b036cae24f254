package hub

import (
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"bailinghub/core/text"
)

func TestNoPairIsLeftAcrossTheCut(t *testing.T) {
	splits := func(message string, cut int) bool {
		units := utf16.Encode([]rune(text.Trim(message)))
		return len(units) > cut && units[cut-1] >= 0xD800 && units[cut-1] < 0xDC00
	}
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.StringOfN(rapid.RuneFrom([]rune(" \uFEFFx单😀😀")), 30, 70, -1).Draw(t, "message")
		cut := rapid.IntRange(leastMemoryCut, 70).Draw(t, "cut")
		if rapid.Bool().Draw(t, "full") {
			message += strings.Repeat("x", MaxMessageUnits-text.Units(message))
		}
		fitted := movePairPast(message, cut)
		if splits(fitted, cut) || text.Units(fitted) > MaxMessageUnits || (fitted != message) != splits(message, cut) {
			t.Errorf("got %.80q", fitted)
		}
		if splits(message, cut) && !MaySplitInMemory(message) {
			t.Error("the cut would not have been asked for")
		}
	})
}

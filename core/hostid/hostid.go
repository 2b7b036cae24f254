// Package hostid checks the ids that a host chooses for conversations, turns and calls.
package hostid

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"bailinghub/core/fault"
)

// Check checks the form of an id that the host chose, naming it as what.
func Check(what, id string) error {
	if id == "" || !utf8.ValidString(id) || utf8.RuneCountInString(id) > 512 || strings.ContainsFunc(id, unicode.IsControl) {
		return fault.InvalidInput.New("the %s must be 1-512 characters of UTF-8 without control characters", what)
	}
	return nil
}

const invisibleAdvice = "Remove it. In a file's first line it is often a byte order mark."

// CheckNew is for an id under which nothing is stored yet. It refuses one that
// looks like another, since the two would name different things.
func CheckNew(what, id string) error {
	if err := Check(what, id); err != nil {
		return err
	}
	first, _ := utf8.DecodeRuneInString(id)
	last, _ := utf8.DecodeLastRuneInString(id)
	switch {
	case spaceOrInvisible(first):
		return fault.InvalidInput.New("the %s begins with a space or an invisible character (%U)", what, first).Next(invisibleAdvice)
	case spaceOrInvisible(last):
		return fault.InvalidInput.New("the %s ends with a space or an invisible character (%U)", what, last).Next(invisibleAdvice)
	}
	return nil
}

// CheckNewWrite is CheckNew that also looks inside the id.
func CheckNewWrite(what, id string) error {
	if err := CheckNew(what, id); err != nil {
		return err
	}
	for _, r := range id {
		if invisible(r) {
			return fault.InvalidInput.New("the %s holds an invisible character (%U)", what, r).Next(invisibleAdvice)
		}
	}
	return nil
}

// Plain is the spelling that an id shares with those that differ from it only
// in spaces, invisible characters or leading zeros, as saving a sheet changes them.
func Plain(id string) string {
	visible := []rune(strings.Map(func(r rune) rune {
		if spaceOrInvisible(r) {
			return -1
		}
		return r
	}, id))
	var plain []rune
	for i, r := range visible {
		startsNumber := len(plain) == 0 || !isDigit(plain[len(plain)-1])
		if r != '0' || !startsNumber || i+1 == len(visible) || !isDigit(visible[i+1]) {
			plain = append(plain, r)
		}
	}
	return string(plain)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func spaceOrInvisible(r rune) bool { return r == ' ' || invisible(r) }

// invisible reports a character that shows as nothing, or passes for a plain space.
func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

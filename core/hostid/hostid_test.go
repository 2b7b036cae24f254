package hostid

import "testing"

func TestNewIDsMustShowAllTheirCharacters(t *testing.T) {
	for id, want := range map[string]struct{ anyKind, write bool }{
		"row 7": {true, true}, "订单-7": {true, true}, "café": {true, true},
		" a": {}, "a ": {}, "\uFEFFa": {}, "a\u00A0": {}, "\u200Ba": {}, "a\u3000": {}, "": {},
		"count-\uFEFF1": {anyKind: true}, "a\u00A0b": {anyKind: true}, "a\u200Db": {anyKind: true}, "a\u3164b": {anyKind: true},
	} {
		if anyKind, write := CheckNew("id", id) == nil, CheckNewWrite("id", id) == nil; anyKind != want.anyKind || write != want.write {
			t.Errorf("%+q: accepted %v, and for a write %v", id, anyKind, write)
		}
	}
}

func TestPlain(t *testing.T) {
	for id, want := range map[string]string{
		"007": "7", "0": "0", "000": "0", "100": "100", "1007": "1007", "count-0412-007": "count-412-7", "A007b010": "A7b10",
		"\uFEFFrow\u00A01\u0020\u200B": "row1", "0\u200B07": "7",
	} {
		if got := Plain(id); got != want {
			t.Errorf("%+q gives %+q, want %q", id, got, want)
		}
	}
}

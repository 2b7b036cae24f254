package text

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"bailinghub/core/fault"
)

func TestBlankFollowsJavaScript(t *testing.T) {
	for s, want := range map[string]bool{"": true, " \t\r\n\u3000\uFEFF\u2028": true, "\u0085": false, "\u200B": false, " a ": false} {
		if Blank(s) != want {
			t.Errorf("Blank(%q) = %v", s, !want)
		}
	}
}

func TestCutTakesAllThatFitsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, limit := rapid.StringOf(rapid.SampledFrom([]rune("a中😀"))).Draw(t, "s"), rapid.IntRange(0, 20).Draw(t, "limit")
		head, rest := Cut(s, limit)
		units := len(utf16.Encode([]rune(head)))
		if head+rest != s || units != Units(head) || units > limit || rest != "" && units+utf16.RuneLen([]rune(rest)[0]) <= limit {
			t.Fatalf("Cut gave %q and %q", head, rest)
		}
	})
}

func TestShowControlsKeepsOnlyTheControlsThatTheHubTakes(t *testing.T) {
	if got, want := ShowControls("\x1b[31m\x00\x7f\t\r\n\u0085"), "␛[31m␀␡\t\r\n\u0085"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCompareUnitsIsTheOrderOfUTF16(t *testing.T) {
	texts := rapid.StringOf(rapid.RuneFrom([]rune("ab单\uD7FF\uE000！😀😁\U0010FFFF")))
	rapid.Check(t, func(t *rapid.T) {
		a, b := texts.Draw(t, "a"), texts.Draw(t, "b")
		if got, want := CompareUnits(a, b), slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))); cmp.Compare(got, 0) != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8": "é中😀", "UTF-8 with a mark": "\uFEFFé中😀",
		"UTF-16LE": "\xff\xfe\xe9\x00\x2d\x4e\x3d\xd8\x00\xde", "UTF-16BE": "\xfe\xff\x00\xe9\x4e\x2d\xd8\x3d\xde\x00",
	} {
		if got, err := Decode("it", data); got != "é中😀" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for name, data := range map[string]string{
		"Latin-1": "caf\xe9", "GBK": "\xd6\xd0\xce\xc4", "Latin-1 after a mark": "\uFEFFcaf\xe9", "UTF-16 without a mark": "h\x00i\x00",
		"a lone surrogate": "\xff\xfe\x3d\xd8a\x00", "half a unit": "\xff\xfea\x00b", "UTF-32": "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		if got, err := Decode("it", data); !fault.Is(err, fault.InvalidText) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestRedact(t *testing.T) {
	secret := strings.Repeat("x", 43)
	for _, s := range []string{"bha_" + secret, "t=bhr_" + secret, "密钥bhc_" + secret, "Bearer " + secret, "eyJ" + secret + "." + secret + ".sig"} {
		if got := Redact(s); strings.Contains(got, secret) {
			t.Errorf("Redact(%q) = %q", s, got)
		}
	}
	if prose := "Pay the bearer on demand, ref bha_12."; Redact(prose) != prose {
		t.Errorf("prose became %q", Redact(prose))
	}
}

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

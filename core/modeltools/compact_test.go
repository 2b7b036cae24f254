package modeltools

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/turn"
)

func TestCompactGivesThePayloadOnce(t *testing.T) {
	done := invocation.Outcome{ID: "i", State: ledger.Executed, OK: true, Tool: "t", Ref: "r", Text: `{"a": 1}`, Data: jsontext.Value(`{"a": 1}`), BusinessStatus: 200}
	again, prose := done, done
	again.Replayed, prose.Data, prose.Text = true, nil, "done"
	for want, outcome := range map[string]invocation.Outcome{
		`{"state":"executed","result":{"a":1}}`:                                                  done,
		`{"state":"executed","result":"done"}`:                                                   prose,
		`{"state":"executed","result":{"a":1},"note":"This ran earlier. Nothing was done now."}`: again,
	} {
		if got, err := Compact(outcome, nil, HostIDs); string(got) != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestNoFailureGivesAModelAHostsWords(t *testing.T) {
	hostWords := regexp.MustCompile(`(?i)call.id|command|--[a-z]|retryable|BAILINGHUB_CA`)
	for _, code := range fault.Codes() {
		if code == fault.NeedsAttention {
			continue
		}
		for _, failure := range []error{code.New("this call id was used while the command ran"), code.New("x").Next("Repeat the same command. Never use a new call id.")} {
			for _, answer := range []any{
				nil, invocation.Outcome{ID: "i", State: ledger.Unknown},
				&turn.Found{Failed: map[string]*fault.Document{"r": fault.ForModel(failure)}},
			} {
				got, err := Compact(answer, failure, HostIDs)
				if found := hostWords.FindString(strings.ReplaceAll(string(got), code.Name, "")); err != nil || found != "" {
					t.Errorf("%s says %q: %s, %v", code.Name, found, got, err)
				}
			}
		}
		if d := Describe(invocation.Outcome{ID: "i", State: ledger.Unknown}, code.New("x"), HostIDs); d.Retryable && regexp.MustCompile(`(?i)do not|never`).MatchString(d.NextAction.String()) {
			t.Errorf("%s is retryable, and says %s", code.Name, d.NextAction)
		}
	}
}

func TestAModelIsNeverToldToRepeatWhatMayHaveRun(t *testing.T) {
	for _, code := range fault.Codes() {
		if code.Class != fault.Unknown {
			continue
		}
		for _, answer := range []any{nil, invocation.Outcome{ID: "i", State: ledger.Unknown}} {
			if advice := Describe(answer, code.New("x"), HostIDs).NextAction.String(); advice != stopUnknown && !strings.HasSuffix(advice, resumeIt) {
				t.Errorf("%s: %s", code.Name, advice)
			}
		}
	}
}

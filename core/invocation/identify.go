package invocation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
)

// Identify finds the invocation id that a person means by the id of a `call` or a
// batch row, or else by the beginning of an invocation id. Unless within is nil, it
// sees only that conversation's calls. It returns "" if nothing matches.
func Identify(ctx context.Context, calls ledger.Ledger, word string, within *string) (string, error) {
	elsewhere := func(call *ledger.Call) bool { return within != nil && call.Conversation != *within }
	if err := calls.Prepare(ctx); err != nil {
		return "", err
	}
	matches, _, err := calls.Find(ctx, ledger.ID{Owner: ledger.ByCall, Name: conversation.ShortName(word)})
	matches = withoutIdleAttempts(slices.DeleteFunc(matches, elsewhere))
	if err == nil && len(matches) == 0 {
		matches, err = calls.ByPrefix(ctx, word)
		matches = slices.DeleteFunc(matches, elsewhere)
	}
	switch {
	case err != nil:
		return "", fault.From(err).Dispatched(fault.DispatchUnknown)
	case len(matches) == 0:
		return "", nil
	case len(matches) > 1:
		return "", errAmbiguous(matches)
	case matches[0].Lost():
		return "", fault.AlreadySettled.New("the record of this call was damaged, and a person settled it as %s", matches[0].Settled).
			Next("Look for it in the Hub's audit.").Dispatched(fault.DispatchUnknown)
	}
	return matches[0].ID, nil
}

// withoutIdleAttempts is for format 1, which kept a record of each attempt under one id.
func withoutIdleAttempts(attempts []*ledger.Call) []*ledger.Call {
	if sent := slices.DeleteFunc(slices.Clone(attempts), (*ledger.Call).NeverRan); len(sent) > 0 {
		return sent
	}
	return attempts[:min(1, len(attempts))]
}

func errAmbiguous(matches []*ledger.Call) error {
	var candidates []string
	for _, call := range matches {
		candidates = append(candidates, fmt.Sprintf("%s (%s, id %q)", call.ID, call.Tool, call.CallID))
	}
	return fault.AmbiguousID.New("this id matches %d calls: %s", len(matches), strings.Join(candidates, ", ")).Dispatched(fault.DispatchUnknown)
}

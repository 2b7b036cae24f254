package ledger

import (
	"context"
	"strings"
)

const (
	// MinPrefix is long enough that a mistyped order number is no prefix by chance.
	MinPrefix   = 8
	shortLength = 12
)

// ShortID is as much of an invocation id as a person needs to name its call.
func ShortID(invocationID string) string { return invocationID[:min(len(invocationID), shortLength)] }

// ByPrefix returns the calls whose invocation ids begin with prefix, which has at
// least MinPrefix characters. It lists the ledger, but reads only those records.
func (l Ledger) ByPrefix(ctx context.Context, prefix string) (calls []*Call, err error) {
	if len(prefix) < MinPrefix || strings.Trim(prefix, hexDigits) != "" {
		return nil, nil
	}
	var names []string
	if len(prefix) >= nameLength {
		names = []string{RecordName(prefix)}
	} else if names, err = l.Store.List(ctx, recordsDir); err != nil {
		return nil, err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, prefix[:min(len(prefix), nameLength)]) {
			continue
		}
		call, err := l.Load(ctx, name)
		if err != nil {
			return nil, err
		}
		if call != nil && strings.HasPrefix(call.ID, prefix) {
			calls = append(calls, call)
		}
	}
	return calls, nil
}

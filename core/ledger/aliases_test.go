package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"bailinghub/core/digests"
	"bailinghub/stores"
)

var errCutOff = errors.New("cut off")

// cutOff lets a number of writes through, and fails the rest.
type cutOff struct {
	stores.Backend
	writes int
}

func (c *cutOff) Write(ctx context.Context, key string, data []byte) error {
	if c.writes--; c.writes < 0 {
		return errCutOff
	}
	return c.Backend.Write(ctx, key, data)
}

func (c *cutOff) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, c.Backend, key, old); err != nil {
		return err
	}
	return c.Write(ctx, key, data)
}

func TestNoAliasIsLostWhenPagesSplit(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, whole := rand.New(rand.NewPCG(seed, 0)), Ledger{stores.NewMemory()}
			if err := whole.Prepare(t.Context()); err != nil {
				t.Fatal(err)
			}
			want, keys, cuts := map[string][]string{}, []string{}, 0
			for len(keys) < 3*aliasesPerPage {
				// A shared beginning makes the pages below the first split too.
				call := &Call{ID: digests.Of(fmt.Sprint(random.Uint64()))}
				call.Key = RecordName([]string{"", "a", "ab", "ab"}[random.IntN(4)] + digests.Of(call.ID))
				if len(keys) > 0 && random.IntN(5) == 0 {
					call.Key = keys[random.IntN(len(keys))]
				} else {
					keys = append(keys, call.Key)
				}
				// A split is cut off ever later, until it gets through.
				for writes := 1; ; writes += 1 + random.IntN(8) {
					err := Ledger{&cutOff{whole.Store, writes}}.AddAlias(t.Context(), call)
					if err == nil {
						break
					} else if !errors.Is(err, errCutOff) {
						t.Fatal(err)
					}
					cuts++
					wantAliases(t, whole, want)
				}
				want[call.Key] = append(want[call.Key], call.Name())
				if err := (Ledger{&cutOff{whole.Store, 0}}).AddAlias(t.Context(), call); err != nil {
					t.Fatalf("a repeat wrote again: %v", err)
				}
			}
			wantAliases(t, whole, want)
			deepest := 0
			for _, key := range keys {
				prefix, page, _ := whole.pageOf(t.Context(), key)
				if deepest = max(deepest, len(prefix)); len(page.Records) > aliasesPerPage {
					t.Fatalf("page %q has %d keys", prefix, len(page.Records))
				}
			}
			if deepest < 3 || cuts == 0 {
				t.Errorf("the pages go %d deep, and %d splits were cut off", deepest, cuts)
			}

			if err := whole.Store.Remove(t.Context(), aliasPageKey("a")); err != nil {
				t.Fatal(err)
			}
			if _, err := whole.aliasesOf(t.Context(), RecordName("a"+digests.Of(""))); !errors.Is(err, stores.ErrCorrupt) {
				t.Errorf("a missing page gave %v", err)
			}
		})
	}
}

func wantAliases(t *testing.T, l Ledger, want map[string][]string) {
	t.Helper()
	for key, names := range want {
		if got, err := l.aliasesOf(t.Context(), key); err != nil || !slices.Equal(got, names) {
			t.Fatalf("%s has %v, %v; want %v", key, got, err, names)
		}
	}
}

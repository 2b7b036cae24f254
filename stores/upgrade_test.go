package stores_test

import (
	"errors"
	"testing"

	"bailinghub/stores"
)

func TestOlderRecordsAreUpgradedStepByStep(t *testing.T) {
	type first struct {
		Name string `json:"name"`
	}
	type third struct {
		Names []string `json:"names"`
		Note  string   `json:"note,omitempty"`
	}
	old := stores.Kind[first]{Schema: "test", Version: 1, Limit: 1 << 10}
	current := stores.Kind[third]{Schema: "test", Version: 3, Limit: 1 << 10, Upgrades: map[int]stores.Upgrade{
		1: stores.Converting(func(f first) (third, error) { return third{Names: []string{f.Name}}, nil }),
		2: stores.Unchanged,
	}}
	store := stores.NewMemory()
	if err := old.Put(t.Context(), store, "record", first{"alice"}); err != nil {
		t.Fatal(err)
	}

	value, revision, err := current.Load(t.Context(), store, "record")
	if err != nil || revision != 1 || len(value.Names) != 1 || value.Names[0] != "alice" {
		t.Fatalf("got %+v at revision %d, %v", value, revision, err)
	}

	incomplete := current
	incomplete.Upgrades = nil
	if _, _, err := incomplete.Load(t.Context(), store, "record"); err == nil || errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("a missing upgrade gave %v", err)
	}

	if err := current.Save(t.Context(), store, "record", revision, value); err != nil {
		t.Fatal(err)
	}
	if _, _, err := old.Load(t.Context(), store, "record"); !errors.Is(err, stores.ErrNewer) {
		t.Errorf("the older version got %v", err)
	}
}

package storetest

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"bailinghub/core/hub"
	"bailinghub/stores"
)

var update = flag.Bool("update", false, "describe the stored shapes of new versions")

type complaints struct {
	testing.TB
	said string
}

func (c *complaints) Errorf(format string, args ...any) { c.said += fmt.Sprintf(format, args...) }

func wantShape[T any](t *testing.T, version int, complaint string) {
	t.Helper()
	heard := &complaints{TB: t}
	Shape(heard, stores.Kind[T]{Schema: "test", Version: version})
	if !strings.Contains(heard.said, complaint) || complaint == "" && heard.said != "" {
		t.Errorf("got %q, want %q", heard.said, complaint)
	}
}

func TestShape(t *testing.T) {
	type pinned struct {
		Count int `json:"count"`
	}
	type renamed struct {
		Total int `json:"count"`
	}
	type optional struct {
		Count int `json:"count,omitzero"`
	}
	t.Chdir(t.TempDir())
	*update = false
	wantShape[[]pinned](t, 1, "run this test with -update")
	*update = true
	wantShape[[]pinned](t, 1, "")
	wantShape[[]renamed](t, 1, "")
	wantShape[[]optional](t, 1, "no longer stores")
	wantShape[[]pinned](t, 1, "")
	wantShape[[]optional](t, 2, "no upgrade from version 1")
	wantShape[map[string]*hub.Usage](t, 1, "stores hub.Usage")
}

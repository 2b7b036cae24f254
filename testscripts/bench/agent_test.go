//go:build unix

package main

import (
	"net/http/httptest"
	"testing"

	"bailinghub/core/sandbox"
)

// These figures depend on no clock, so a missed target is a failure.
func TestAgentLoopMeetsItsTargets(t *testing.T) {
	hub, err := sandbox.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(hub)
	defer server.Close()
	b := &bench{ctx: t.Context(), dir: t.TempDir()}
	if err := try(func() {
		b.measureAgentLoopOn(&sandboxHub{Control: sandbox.Control{URL: server.URL, HTTP: server.Client()}})
	}); err != nil {
		t.Fatal(err)
	}
	for _, r := range b.rows {
		if t.Log(r); !r.met {
			t.Fail()
		}
	}
}

package connection

import (
	"fmt"
	"path/filepath"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/storetest"
)

func TestANearlyFullDiskNeverCostsTheLogin(t *testing.T) {
	for free, want := range []*fault.Code{fault.StorageError, fault.StorageError, nil} {
		t.Run(fmt.Sprint(free, " free blocks"), func(t *testing.T) {
			dir, fill := storetest.SmallDisk(t)
			r := newHarness(t, sandbox.Options{})
			process := func() *Manager {
				return NewManager(stores.NewFiles(filepath.Join(dir, "home")), &hub.Transport{RoundTripper: roundTripper(r.roundTrip)}, nil)
			}
			request := r.request("shop", "alice")
			request.AllowFile = true
			login, err := process().Login(t.Context(), request, nothingOpen)
			r.want(err, nil)

			r.set(expire)
			fill(free)
			// Another program takes what is left while the Hub answers.
			r.before = func(operation string) error {
				if operation == "answer /token" {
					fill(0)
				}
				return nil
			}
			_, err = process().Prove(t.Context(), login.Connection.Binding)
			r.want(err, want)

			r.before = nil
			fill(10)
			_, err = process().Prove(t.Context(), login.Connection.Binding)
			r.want(err, nil)
			r.equal("refreshes", r.hub.State().Sessions[0].Refreshes, 1)
		})
	}
}

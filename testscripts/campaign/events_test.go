package campaign

// What the other parties do: the Hub's administrator, an approver, a backup, the power.

import (
	"context"
	"fmt"
	"maps"

	"bailinghub/core/sandbox"
	"bailinghub/testscripts/disk"
)

func (h *harness) set(what string, settings sandbox.Settings) {
	h.note("hub: %s", what)
	must(h.control.Set(context.Background(), settings))
}

func (h *harness) expireTokens() { h.set("access tokens expire", sandbox.Settings{ExpireTokens: true}) }

func (h *harness) pauseHub(paused bool) {
	h.set(fmt.Sprint("paused=", paused), sandbox.Settings{Paused: &paused})
}

func (h *harness) switchApp(p person, on bool) {
	h.set(fmt.Sprintf("%s enabled=%t", p.app, on), sandbox.Settings{Apps: map[string]bool{p.app: on}})
}

// storeBlock has the Hub reject a member for just long enough for one command
// to notice. Afterwards only the client's own record stops a request.
func (h *harness) storeBlock(c *chat, p person) {
	h.switchApp(p, false)
	h.run(c.line("scope", "restore"))
	h.switchApp(p, true)
}

func (h *harness) decide(approve bool) {
	h.note("hub: pending approvals approved=%t", approve)
	// With nothing pending there is nothing to decide.
	_, _ = h.control.Decide(context.Background(), "", approve)
}

func (h *harness) revoke(p person) {
	h.note("hub: %s is revoked", p.account)
	for _, session := range must(h.control.Revoke(context.Background(), p.account)) {
		h.excuse(session.SessionID)
	}
}

// misbehave arms one of the sandbox's own faults, for the next dispatch.
func (h *harness) misbehave(kind string) {
	h.note("hub: the next dispatch meets %s", kind)
	must(h.control.AddFault(context.Background(), sandbox.Fault{Kind: kind}))
}

// refuseNextCall has the Hub turn the next invoke away without recording it.
func (h *harness) refuseNextCall() {
	h.note("hub: the next invoke is refused")
	must(h.control.AddFault(context.Background(), sandbox.Fault{Kind: "status", Code: "hub_paused"}))
}

func (h *harness) backUpHub() { h.set("a backup is taken", sandbox.Settings{Backup: true}) }

func (h *harness) restoreHub() {
	h.deliverDelayed()
	for _, r := range h.hub.State().Runs {
		if r.Status != "running" {
			h.completedRuns = append(h.completedRuns, r.RunID)
		}
	}
	h.set("the backup is restored", sandbox.Settings{Restore: true})
	h.hubRestored = true
}

// restoreHome goes back to a backup of the home. The tokens stay, as they do in a keyring.
func (h *harness) restoreHome(backup map[string][]byte) {
	h.note("home: the backup is restored")
	// A call that the home has forgotten is found again under the run that first made it.
	h.waive(lateIsTold, notSentIsTrue, noLostWrite, textKept, notAfterTurn)
	h.operating.Lock()
	defer h.operating.Unlock()
	h.killAll()
	restored := maps.Clone(backup)
	for key, data := range disk.Values(h.disk) {
		if disk.Within(key, "credentials") {
			restored[key] = data
		}
	}
	h.disk.Restore(restored)
	for _, c := range h.calls {
		// Without the Hub, the home can no longer replay it.
		c.executed = false
	}
}

func (h *harness) cutPower() {
	h.operating.Lock()
	defer h.operating.Unlock()
	h.losePower()
}

// losePower is cutPower for a caller that holds h.operating.
func (h *harness) losePower() {
	h.killAll()
	back := h.disk.CutPower(h.random)
	h.note("home: the power is cut, and these removals are undone: %v", back)
	figures.add("power cuts", 1)
	figures.add("power cuts: removals undone", len(back))
}

func (h *harness) killAll() {
	for p := range h.processes {
		p.die()
	}
}

package campaign

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"
	"testing/synctest"

	"bailinghub/core/sandbox"
	"bailinghub/testscripts/disk"
)

// openWrites each leave one write open.
var openWrites = map[string]func(*chatHarness, string) command{
	"call":   func(s *chatHarness, tool string) command { return s.act(s.actor, tool) },
	"MCP":    func(s *chatHarness, tool string) command { return s.newServer(s.actor).invoke(tool) },
	"invoke": (*chatHarness).invoke,
}

// damages are what something else may do to one record or folder.
var damages = map[string]func(h *harness, place string){
	"unreadable": func(h *harness, place string) { h.unreadable = place },
	"cut short": func(h *harness, place string) {
		for key, data := range disk.Values(h.disk) {
			if disk.Within(key, place) {
				must(0, h.disk.Write(context.Background(), key, data[:len(data)/2]))
			}
		}
	},
	"deleted": func(h *harness, place string) {
		must(0, h.disk.Remove(context.Background(), place))
		must(0, h.disk.RemoveAll(context.Background(), place))
	},
}

// indexEntry is the one record whose absence means "no equal write is open". Only `doctor`,
// which reads every call, can tell that it was deleted.
const indexEntry = "the open/writes/*."

// places lists every record and folder, under names that are alike in every home.
func places(h *harness) map[string]string {
	found := map[string]string{}
	for key := range disk.Values(h.disk) {
		for place := key; place != "."; place = path.Dir(place) {
			found[labelOf("the", place)] = place
		}
	}
	return found
}

func TestDamagedHomes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(seed, 0))
	for _, way := range slices.Sorted(maps.Keys(openWrites)) {
		for _, tool := range []string{noteTool, refundTool} {
			for _, label := range damagedHome(t, way, tool, "", "") {
				for _, damage := range slices.Sorted(maps.Keys(damages)) {
					if sampled(random, 4) {
						damagedHome(t, way, tool, damage, label)
					}
				}
			}
		}
	}
}

// damagedHome leaves a write open, damages one place, and tries to have the write run again.
func damagedHome(t *testing.T, way, tool, damage, label string) (labels []string) {
	var s *chatHarness
	synctest.Test(t, func(*testing.T) {
		s = newChatHarness(newHarness(sandbox.CoreCurrent), shapes[0])
		if tool == noteTool {
			s.misbehave("reconcile")
		}
		first := s.after(openWrites[way](s, tool))
		s.stopServers()
		s.require(s.isOpen(first.call), noLostWrite, "the write is not open")
		all := places(s.harness)
		if labels = slices.Sorted(maps.Keys(all)); damage != "" {
			s.note("home: %s is %s", all[label], damage)
			damages[damage](s.harness, all[label])
			// A damaged home may fail as it likes, so long as it sends nothing twice.
			s.waive(soundExit, reservedFirst, notSentIsTrue)
		}
		if damage == "deleted" && label == indexEntry {
			s.run(line("doctor"))
		}
		s.run(s.refusedDuplicate(first.call, nil))
		s.run(s.refusedDuplicate(first.call, s.newServer(s.actor)))
		if first.chat != nil {
			duplicate := first.call.duplicate()
			duplicate.mustBeRefused = true
			s.run(duplicate)
		}
		s.run(first)
		s.decide(true)
		s.run(resumeAll())
		s.run(first)
		s.stopServers()
		s.auditEffects()
	})
	figures.add("damaged homes", 1)
	report(t, fmt.Sprintf("%s by %s, and %s is %s", tool, way, label, damage), s.harness)
	return labels
}

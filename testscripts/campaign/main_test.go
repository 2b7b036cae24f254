// Package campaign looks for a crash, fault or race that gives a duplicate
// write, a wrong identity, lost text or a leaked secret. It has only tests, and
// docs/reliability.md describes them.
//
// A harness is one sandbox Hub and one home. Commands run in it, in this process
// or as the built binary, while it watches the wire, the store and the output.
// At the end it heals, and compares what the host was told with what happened.
package campaign

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	long = os.Getenv("BAILINGHUB_TEST_LONG") == "1"
	// percent is how much of the long run is made.
	percent int
	seed    uint64
	// scratch holds the built binary and the image to upload.
	scratch string
)

// size picks a number for the quick run or the long one.
func size(quick, full int) int {
	if long {
		return max(quick, full*percent/100)
	}
	return quick
}

// sampled draws whether to try a case, of which the quick run tries one in so many.
func sampled(random *rand.Rand, oneIn int) bool {
	return random.IntN(oneIn) == 0 || long && random.IntN(100) < percent
}

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	started := time.Now()
	code := m.Run()
	_ = os.RemoveAll(scratch)
	if long || testing.Verbose() || code != 0 {
		figures.print(time.Since(started))
	}
	os.Exit(code)
}

func prepare() (err error) {
	if seed, err = strconv.ParseUint(cmp.Or(os.Getenv("BAILINGHUB_TEST_SEED"), "1"), 10, 64); err != nil {
		return fmt.Errorf("BAILINGHUB_TEST_SEED: %w", err)
	}
	if percent, err = strconv.Atoi(cmp.Or(os.Getenv("BAILINGHUB_TEST_PERCENT"), "100")); err != nil {
		return fmt.Errorf("BAILINGHUB_TEST_PERCENT: %w", err)
	}
	// These are defaults: the command line is parsed later.
	for name, value := range map[string]any{"seed": seed, "checks": size(10, 1500), "nofailfile": true, "shrinktime": "10s"} {
		if err := flag.Set("rapid."+name, fmt.Sprint(value)); err != nil {
			return err
		}
	}
	// Harnesses are small and short-lived, so the default would collect all the time.
	debug.SetGCPercent(800)
	if scratch, err = os.MkdirTemp("", "bailinghub-campaign"); err != nil {
		return err
	}
	return os.WriteFile(imagePath(), []byte("\x89PNG\r\n\x1a\n a mug"), 0o600)
}

// tally counts what the campaign did, for the figures that the docs quote.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

var figures = tally{counts: map[string]int{"violations": 0}}

func (t *tally) add(name string, n int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[name] += n
	return t.counts[name]
}

func (t *tally) print(took time.Duration) {
	fmt.Printf("seed %d, %s, %s/%s, %d CPUs, %s\n", seed, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), took.Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Printf("%9d  %s\n", t.counts[name], name)
	}
}

// report fails the test for a harness's violations. Only the first few of each
// check are told in full, since one fault shows in hundreds of cases.
func report(t *testing.T, name string, h *harness) {
	t.Helper()
	tell := false
	for _, v := range h.violations {
		t.Fail()
		figures.add("violations", 1)
		tell = figures.add("violations: "+string(v.check), 1) <= 3 || tell
	}
	if tell {
		t.Errorf("%s\n%s", name, strings.Join(h.transcript, "\n"))
	}
}

//go:build unix

// Command bench times the release binary as whole processes, interleaved with
// its baselines, and prints Markdown tables. Run it from the checkout:
//
//	go run ./testscripts/bench
//	go run ./testscripts/bench -rows 'turn|job' -runs 200
//	bash .ci/with-keyring go run ./testscripts/bench -keyring
//
// It needs curl and python3, and talks only to sandboxes that it starts. A missed target is
// reported, and does not fail the command.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

type options struct {
	rows, official string
	runs, shrink   int
	keyring        bool
}

// group is a set of rows that are measured together, so that their ratios hold.
type group struct {
	name, title string
	measure     func(*bench)
}

func groups() []group {
	return []group{
		{"turn", "A turn against curl and its floor", measureTurn},
		{"job", "Reading a job", measureJobGet},
		{"members", "More members", measureMembers},
		{"latency", "50 ms of latency on every request", measureLatency},
		{"tls", "HTTPS", measureTLS},
		{"distance", "HTTPS across a network with a round trip of 50 ms", measureDistance},
		{"keyring", "Keyring credentials", measureKeyring},
		{"commands", "Every command", measureCommands},
		{"mcp", "MCP tools, each as one call to a running server", measureMCP},
		{"examples", "The example hosts, for a whole conversation of one turn", measureExamples},
		{"large", "The largest inputs", measureLarge},
		{"old", "Old homes", measureOld},
		{"sync", "Pending conversations at 50 ms of latency", measureSync},
		{"archive", "A full archive", measureArchive},
	}
}

// bench is the state of one group.
type bench struct {
	options
	ctx context.Context
	// bin holds the programs, and checkout the sources.
	bin, checkout, dir string
	cleanups           []func()
	table
}

func main() {
	var o options
	var names []string
	for _, g := range groups() {
		names = append(names, g.name)
	}
	flag.StringVar(&o.rows, "rows", ".*", "measure the groups that this `regexp` matches in full: "+strings.Join(names, ", "))
	flag.IntVar(&o.runs, "runs", 40, "samples for each row, after one warm-up; slow rows take a fraction")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the sizes of the old homes and of the backlog by `N`, for a quick trial")
	flag.BoolVar(&o.keyring, "keyring", false, "use the keyring that this process can reach; .ci/with-keyring gives a throwaway one")
	flag.StringVar(&o.official, "official", "", "a `command` line that starts the official MCP server, to measure beside ours")
	flag.Parse()
	if err := try(func() { run(o) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	wanted := must(regexp.Compile("^(?:" + o.rows + ")$"))
	chosen := slices.DeleteFunc(groups(), func(g group) bool { return !wanted.MatchString(g.name) })
	if len(chosen) == 0 || o.runs < 1 || o.shrink < 1 || flag.NArg() > 0 {
		failf("-rows must match a group, and -runs and -shrink must be positive; see -help")
	}
	dir := must(os.MkdirTemp("", "bailinghub-bench-"))
	defer os.RemoveAll(dir)
	checkout := strings.TrimSpace(string(must(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output())))
	build(ctx, checkout, dir)
	fmt.Printf("%s/%s, %d cores, %s. Times are of whole processes unless a title says otherwise. A ratio is of medians in one table.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	var missed, targets int
	for _, g := range chosen {
		started := time.Now()
		b := &bench{options: o, ctx: ctx, bin: dir, checkout: checkout, dir: must(os.MkdirTemp(dir, g.name))}
		b.measure(g)
		fmt.Printf("\n### %s\n\n%s", g.title, &b.table)
		fmt.Fprintf(os.Stderr, "bench: %s took %s\n", g.name, time.Since(started).Round(time.Second))
		missed, targets = missed+b.missed, targets+b.targets
	}
	fmt.Printf("\n%d of %d targets met.\n", targets-missed, targets)
}

func (b *bench) measure(g group) {
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
	}()
	g.measure(b)
}

// build uses the settings of .goreleaser.yaml.
func build(ctx context.Context, checkout, bin string) {
	goBuild := func(tags, output string, packages ...string) {
		flags := []string{"build", "-trimpath", "-tags=urfave_cli_no_docs," + tags, "-ldflags=-s -w -X bailinghub/commands.releaseVersion=bench", "-o", output}
		cmd := exec.CommandContext(ctx, "go", append(flags, packages...)...)
		cmd.Dir, cmd.Env, cmd.Stderr = checkout, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(cmd.Run())
	}
	goBuild("", bin+"/", "./cmd/bailinghub", "./testscripts/bench/floor", "./testscripts/bench/stopwatch")
	goBuild("equipped", filepath.Join(bin, equippedFloor), "./testscripts/bench/floor")
}

func (b *bench) program(name string) string { return filepath.Join(b.bin, name) }

// file writes content to a new file, and returns its path.
func (b *bench) file(name, content string) string {
	path := filepath.Join(must(os.MkdirTemp(b.dir, "file")), name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// interleave gives the contenders a warm-up, and then n rounds in shuffled order,
// so that a machine that speeds up or slows down treats them alike, and none
// always runs in the wake of the same other.
func (b *bench) interleave(n int, contenders ...func()) {
	// What set-up left to write back would slow the first samples.
	syscall.Sync()
	order := rand.New(rand.NewPCG(1, 1))
	for round := range 1 + max(n, 1) {
		b.warmingUp = round == 0
		for _, i := range order.Perm(len(contenders)) {
			contenders[i]()
		}
	}
}

// Any failure makes the figures worthless, so it unwinds to try, through the
// deferred clean-ups.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func failf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func try(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// inParallel is for set-up, which mostly waits for the disk or the sandbox.
func inParallel(n int, work func(i int)) {
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(32)
	for i := 0; i < n && failed.Err() == nil; i++ {
		workers.Go(func() error { return try(func() { work(i) }) })
	}
	check(workers.Wait())
}

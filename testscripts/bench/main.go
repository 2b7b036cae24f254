//go:build unix

// Command bench measures a release build, and prints the Markdown table of
// docs/performance.md. Run it from the checkout:
//
//	go run ./testscripts/bench
//	go run ./testscripts/bench -rows 'cold|serve-.*' -runs 100
//	bash .ci/with-keyring go run ./testscripts/bench -rows keyring -keyring
//	bash .ci/with-postgres go run ./testscripts/bench -rows postgres
//
// It talks only to sandboxes that it starts. A missed target is reported, and
// does not fail the command.
package main

import (
	"cmp"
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
	chosen, binary, official string
	runs, shrink             int
	keyring                  bool
}

// group is a set of rows that are measured together, so that their ratios hold.
type group struct {
	name    string
	measure func(*bench)
}

func groups() []group {
	return []group{
		{"cold", measureColdSteps}, {"serve-steps", measureServedSteps},
		{"serve-rate", measureServedWriteRate}, {"serve-growth", measureServeGrowth}, {"python", measurePython},
		{"postgres", measurePostgres}, {"loopback", measureLoopback}, {"keyring", measureKeyring}, {"official", measureOfficialServer},
		{"calls-open", measureBesideOpenCalls}, {"calls-undelivered", measureBesideUndeliveredCalls},
		{"calls-finished", measureBesideFinishedCalls}, {"files", measureFilesLeft},
		{"batch", measureBatch}, {"batch-limited", measureLimitedBatch}, {"batch-large", measureLargeBatch},
		{"old", measureOldHomes}, {"sync", measureSync}, {"large", measureLargeInputs}, {"archive", measureFullArchive},
		{"agent", measureAgentLoop},
	}
}

// bench is the state of one group.
type bench struct {
	options
	ctx context.Context
	// bin holds the programs that were built, and dir the group's files.
	bin, dir string
	cleanups []func()
	table
}

func main() {
	var o options
	var names []string
	for _, g := range groups() {
		names = append(names, g.name)
	}
	flag.StringVar(&o.chosen, "rows", ".*", "measure the groups that this `regexp` matches in full: "+strings.Join(names, ", "))
	flag.IntVar(&o.runs, "runs", 40, "samples for each row, after one warm-up; slow rows take a fraction")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the numbers of calls, turns, conversations and requests by `N`, for a quick trial")
	flag.StringVar(&o.binary, "binary", "", "measure this `file` instead of a build of the checkout, whose code fills the homes, so the file must read their format")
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
	wanted := must(regexp.Compile("^(?:" + o.chosen + ")$"))
	chosen := slices.DeleteFunc(groups(), func(g group) bool { return !wanted.MatchString(g.name) })
	if len(chosen) == 0 || o.runs < 1 || o.shrink < 1 || flag.NArg() > 0 {
		failf("-rows must match a group, and -runs and -shrink must be positive; see -help")
	}
	dir := must(os.MkdirTemp("", "bailinghub-bench-"))
	defer os.RemoveAll(dir)
	build(ctx, dir)
	o.binary = must(filepath.Abs(cmp.Or(o.binary, filepath.Join(dir, "bailinghub"))))
	fmt.Printf("%s/%s, %d cores, %s.\n\n%s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), tableHead)
	var failed []string
	for _, g := range chosen {
		started := time.Now()
		b := &bench{options: o, ctx: ctx, bin: dir, dir: must(os.MkdirTemp(dir, g.name))}
		err := try(func() { b.measure(g) })
		if check(ctx.Err()); err != nil {
			failed = append(failed, g.name)
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", g.name, err)
			continue
		}
		for _, r := range b.rows {
			fmt.Print(r)
		}
		fmt.Fprintf(os.Stderr, "bench: %s took %s\n", g.name, time.Since(started).Round(time.Second))
	}
	if failed != nil {
		failf("not measured: %s", strings.Join(failed, ", "))
	}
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
func build(ctx context.Context, bin string) {
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w -X bailinghub/commands.releaseVersion=bench",
		"-o", bin+"/", "bailinghub/cmd/bailinghub", "bailinghub/testscripts/bench/stopwatch")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(cmd.Run())
}

// size is a full size, made smaller by -shrink.
func (b *bench) size(full int) int { return max(full/b.shrink, 1) }

// file writes content to a new file, and returns its path.
func (b *bench) file(name, content string) string {
	path := filepath.Join(must(os.MkdirTemp(b.dir, "file")), name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// interleave runs each piece of work once to warm up, and then n times in
// shuffled order, so that a machine that speeds up or slows down treats them alike.
func (b *bench) interleave(n int, work ...func()) {
	// What set-up left to write back would slow the first samples.
	syscall.Sync()
	order := rand.New(rand.NewPCG(1, 1))
	for round := range 1 + max(n, 1) {
		b.warmingUp = round == 0
		for _, i := range order.Perm(len(work)) {
			work[i]()
		}
	}
}

// A failure makes its group's figures worthless, so it unwinds to try, through the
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

// inParallel does work for 0 to n-1, up to 32 at a time.
func inParallel(n int, work func(i int)) {
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(32)
	for i := 0; i < n && failed.Err() == nil; i++ {
		workers.Go(func() error { return try(func() { work(i) }) })
	}
	check(workers.Wait())
}

//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
)

const conversationsAtOnce = 16

// serveProcess is a running `bailinghub serve`, for any number of goroutines.
type serveProcess struct {
	pid    int
	stderr *os.File
	stdin  io.Writer
	lastID atomic.Int64
	// waiting has a channel for each request's answer, by id.
	waiting sync.Map
	ended   chan struct{}
}

// startServe has the host's home, but no conversation or turn of its own.
func (h *host) startServe() *serveProcess {
	env := h.untimed().env
	delete(env, "BAILINGHUB_CONVERSATION")
	delete(env, "BAILINGHUB_TURN")
	cmd := h.command(env, "serve")
	stderr := must(os.CreateTemp(h.dir, "stderr"))
	cmd.Stderr = stderr
	stdin, stdout := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	s := &serveProcess{pid: cmd.Process.Pid, stderr: stderr, stdin: stdin, ended: make(chan struct{})}
	h.cleanups = append(h.cleanups, func() {
		_ = stdin.Close()
		<-s.ended
		_ = cmd.Wait()
		_ = stderr.Close()
	})
	go func() {
		defer close(s.ended)
		for {
			line, err := stdout.ReadString('\n')
			if err != nil {
				return
			}
			if waiter, ok := s.waiting.LoadAndDelete(gjson.Get(line, "id").Int()); ok {
				waiter.(chan string) <- line
			}
		}
	}()
	return s
}

func (s *serveProcess) run(args []string) (exit int, document gjson.Result) {
	id, answered := s.lastID.Add(1), make(chan string, 1)
	s.waiting.Store(id, answered)
	request := must(json.Marshal(object{"jsonrpc": "2.0", "id": id, "method": "run", "params": object{"args": args, "stdin": ""}}))
	// One write to a file is never mixed with another goroutine's.
	must(s.stdin.Write(append(request, '\n')))
	var line string
	select {
	case line = <-answered:
	case <-s.ended:
	case <-time.After(time.Minute):
	}
	result := gjson.Get(line, "result")
	if !result.Get("exit").Exists() {
		failf("serve gave %.60q no result: %s%s", args, line, must(os.ReadFile(s.stderr.Name())))
	}
	return int(result.Get("exit").Int()), result.Get("document")
}

func (s *serveProcess) mustRun(args ...string) {
	if exit, document := s.run(args); exit != 0 {
		failf("%.60q exited %d through serve: %s", args, exit, document.Get("error"))
	}
}

func uniqueWrite() []string {
	return []string{"invoke", "order_note_add", "order_id=A-1001", "note=" + uniqueID(), "--call-id", uniqueID()}
}

// measureServedWriteRate stands in for each shell with a loop that starts a
// process for every write, which is a little cheaper than a real one.
func measureServedWriteRate(b *bench) {
	const writesInATurn = 20
	h := b.logIn(b.startHub(), "", 1, nil)
	served := h.startServe()
	timeWrites := func(setting string, run func(args ...string)) func() {
		conversations := make([]*host, conversationsAtOnce)
		inParallel(conversationsAtOnce, func(i int) { conversations[i] = h.afterFirstTurn() })
		return func() {
			inParallel(conversationsAtOnce, func(i int) { conversations[i].start() })
			started := time.Now()
			inParallel(conversationsAtOnce, func(i int) {
				for range writesInATurn {
					run(conversations[i].withIDs(uniqueWrite()...)...)
				}
			})
			b.record(label{"writes", setting}, sample{elapsed: time.Since(started)})
			inParallel(conversationsAtOnce, func(i int) { conversations[i].complete() })
		}
	}
	b.interleave(b.runs/4, timeWrites("serve", served.mustRun), timeWrites("shells", func(args ...string) {
		if output, err := b.command(h.env, args...).CombinedOutput(); err != nil {
			failf("%.60q: %v: %s", args, err, output)
		}
	}))
	rate := func(setting string) float64 {
		return conversationsAtOnce * writesInATurn / median(b.of("writes", setting)).Seconds()
	}
	ratio := rate("serve") / rate("shells")
	b.add(row{
		fmt.Sprintf("Loopback, writes a second through `serve`, %d conversations", conversationsAtOnce), showCount(int(rate("serve"))),
		fmt.Sprintf("%.2f× %d shells (%s)", ratio, conversationsAtOnce, showCount(int(rate("shells")))), "≥ 2×", ratio >= 2,
	})
}

// measureServeGrowth uses HTTP/2, where the number of connections does not
// depend on how many requests happen to overlap.
func measureServeGrowth(b *bench) {
	h := b.logIn(b.startHub("--tls"), "", 1, nil)
	requests := b.size(100_000)
	resourcesAfter := func(total int) resources {
		served := h.startServe()
		inParallel(conversationsAtOnce, func(int) {
			for served.lastID.Load() < int64(total) {
				h.untimed().converseThrough(served)
			}
		})
		return served.endWithResources()
	}
	warm, late := resourcesAfter(requests/20), resourcesAfter(requests)
	early := " after " + showCount(requests/20)
	after := "`serve` after " + showCount(requests) + " requests: "
	b.add(row{after + "descriptors", fmt.Sprint(late.descriptors), fmt.Sprint(warm.descriptors, early), "no growth", late.descriptors <= warm.descriptors})
	b.add(row{after + "goroutines", fmt.Sprint(late.goroutines), fmt.Sprint(warm.goroutines, early), "no growth", late.goroutines <= warm.goroutines})
	b.add(row{after + "resident memory", showBytes(late.resident), showBytes(warm.resident) + early, "≤ 48 MiB", late.resident <= largeMemory})
}

// converseThrough holds a new conversation of five turns, in which some requests fail.
func (h *host) converseThrough(served *serveProcess) {
	conversation := uniqueID()
	h.env["BAILINGHUB_CONVERSATION"] = conversation
	served.mustRun("scope", "set", "--lock", h.keys[0], "--conversation", conversation)
	for range 5 {
		h.nextTurn()
		write := h.withIDs(uniqueWrite()...)
		for _, args := range [][]string{
			h.withIDs("turn", "start", "--message", question), h.withIDs("tools", "list"),
			h.withIDs("invoke", "order_get", "order_id=A-1001"), write, write, h.withIDs("turn", "show"),
			h.withIDs("turn", "complete", "--message", answer),
			{"archive", "status", "--conversation", conversation}, {"scope", "show", "--conversation", conversation},
		} {
			served.mustRun(args...)
		}
		if exit, _ := served.run(h.withIDs(uniqueWrite()...)); exit == 0 {
			failf("a write ran after its turn had ended")
		}
	}
}

type resources struct {
	descriptors, goroutines int
	resident                int64
}

// endWithResources needs Linux. It ends the process, since only SIGQUIT makes it list its goroutines.
func (s *serveProcess) endWithResources() resources {
	var kibibytes int64
	dir := fmt.Sprintf("/proc/%d/", s.pid)
	_, resident, _ := strings.Cut(string(must(os.ReadFile(dir+"status"))), "VmRSS:")
	must(fmt.Sscan(resident, &kibibytes))
	descriptors := len(must(os.ReadDir(dir + "fd")))
	check(syscall.Kill(s.pid, syscall.SIGQUIT))
	<-s.ended
	// Number 0 is a thread's own stack.
	goroutines := regexp.MustCompile(`(?m)^goroutine [1-9]`).FindAll(must(os.ReadFile(s.stderr.Name())), -1)
	if goroutines == nil {
		failf("serve listed no goroutines")
	}
	return resources{descriptors, len(goroutines), kibibytes << 10}
}

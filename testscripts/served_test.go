package testscripts

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// served is a running `bailinghub serve`, as its host sees it.
type served struct {
	stdin io.WriteCloser

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan gjson.Result
}

func startServed(cmd *exec.Cmd) (*served, error) {
	cmd.Stdin, cmd.Stdout = nil, nil
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s := &served{stdin: stdin, waiting: map[int]chan gjson.Result{}}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go s.readAnswers(bufio.NewReader(stdout))
	return s, nil
}

func (s *served) readAnswers(stdout *bufio.Reader) {
	for {
		line, err := stdout.ReadString('\n')
		s.mu.Lock()
		if err != nil {
			for _, answer := range s.waiting {
				close(answer)
			}
			s.mu.Unlock()
			return
		}
		id := int(gjson.Get(line, "id").Int())
		if answer := s.waiting[id]; answer != nil {
			answer <- gjson.Parse(line)
			delete(s.waiting, id)
		}
		s.mu.Unlock()
	}
}

// send makes a request. The channel gives its answer, or nothing if the server has ended.
func (s *served) send(method string, params any) (id int, answer <-chan gjson.Result) {
	s.mu.Lock()
	s.lastID++
	id, waiting := s.lastID, make(chan gjson.Result, 1)
	s.waiting[id] = waiting
	s.mu.Unlock()
	line, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	_, _ = s.stdin.Write(append(line, '\n'))
	return id, waiting
}

// launchServed is launch through `serve`, for the commands that can go there. Each
// environment that a scenario sets gets a server, which stays for later commands.
func launchServed(ts *testscript.TestScript, args []string) *process {
	p, h := prepare(ts, args), harnessOf(ts)
	stdin, _ := io.ReadAll(p.cmd.Stdin)
	p.cmd.Stdin = strings.NewReader(string(stdin))
	needsProcess := func(arg string) bool { return arg == "mcp" || arg == "serve" || !utf8.ValidString(arg) }
	if h.servers == nil || !utf8.Valid(stdin) || slices.ContainsFunc(p.cmd.Args, needsProcess) {
		ts.Check(p.cmd.Start())
		return p
	}
	key := fmt.Sprint(p.cmd.Dir, p.cmd.Env)
	if h.servers[key] == nil {
		server, err := startServed(prepare(ts, []string{"bailinghub", "serve"}).cmd)
		ts.Check(err)
		h.servers[key] = server
	}
	_, p.answer = h.servers[key].send("run", map[string]any{"args": p.cmd.Args[1:], "stdin": string(stdin)})
	return p
}

// wait returns the exit code, with the output where a process would have left it.
func (p *process) wait() int {
	if p.answer == nil {
		_ = p.cmd.Wait()
		return p.cmd.ProcessState.ExitCode()
	}
	answer := <-p.answer
	result := answer.Get("result")
	if !result.Exists() {
		p.stderr.WriteString("serve answered " + answer.Raw)
		return -1
	}
	if document := result.Get("document"); document.Exists() {
		p.stdout.WriteString(document.Raw + "\n")
	}
	p.stdout.WriteString(result.Get("stdout").Str)
	p.stderr.WriteString(result.Get("stderr").Str)
	return int(result.Get("exit").Int())
}

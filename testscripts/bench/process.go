//go:build unix

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
)

// variables is the whole environment of a process. Nothing is inherited, so no
// proxy or setting of the user's gets into a measurement.
type variables map[string]string

func (v variables) environ() (list []string) {
	for key, value := range v {
		list = append(list, key+"="+value)
	}
	return list
}

func (b *bench) environ(env variables) []string {
	return append(env.environ(), "PATH="+os.Getenv("PATH"), "HOME="+b.dir)
}

// command is the measured binary without the stopwatch.
func (b *bench) command(env variables, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, b.binary, args...)
	cmd.Env, cmd.Dir = b.environ(env), b.dir
	return cmd
}

// process is a command under the stopwatch.
type process struct {
	*exec.Cmd
	stderr bytes.Buffer
	report *os.File
}

func (b *bench) process(env variables, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(b.ctx, filepath.Join(b.bin, "stopwatch"), args...)}
	reader, writer, err := os.Pipe()
	check(err)
	p.Env = b.environ(env)
	p.Dir, p.Stderr, p.ExtraFiles, p.report = b.dir, &p.stderr, []*os.File{writer}, reader
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	return p
}

// sample reads the stopwatch of a process that has ended with the wanted code.
func (p *process) sample(want int) (taken sample) {
	defer p.report.Close()
	check(p.ExtraFiles[0].Close())
	if code := p.ProcessState.ExitCode(); code != want {
		failf("%.60q exited %d, not %d: %s", p.Args[1:], code, want, &p.stderr)
	}
	must(fmt.Fscan(p.report, &taken.elapsed, &taken.peak))
	return taken
}

// timed runs the measured binary as one sample, and returns its stdout.
func (b *bench) timed(l label, want int, env variables, args ...string) []byte {
	p := b.process(env, append([]string{b.binary}, args...)...)
	stdout, err := p.Output()
	if p.ProcessState == nil || b.ctx.Err() != nil {
		check(cmp.Or(b.ctx.Err(), err))
	}
	b.record(l, p.sample(want))
	return stdout
}

// sandboxHub is a sandbox in a process of its own.
type sandboxHub struct {
	sandbox.Control
	clientToken, caFile string
}

func (b *bench) startHub(flags ...string) *sandboxHub { return b.startHubWith(nil, flags...) }

func (b *bench) startHubWith(extra variables, flags ...string) *sandboxHub {
	// A token that outlives the run keeps refreshes out of the samples.
	cmd := exec.Command(filepath.Join(b.bin, "bailinghub"), append([]string{"sandbox", "serve", "--access-ttl", "1h"}, flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), extra.environ()...), os.Stderr
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	pool := &http.Transport{MaxIdleConnsPerHost: 256}
	b.cleanups = append(b.cleanups, func() {
		pool.CloseIdleConnections()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	ready := gjson.Parse(must(bufio.NewReader(stdout).ReadString('\n')))
	h := &sandboxHub{sandbox.Control{URL: ready.Get("url").Str, HTTP: &http.Client{Transport: pool}}, ready.Get("client_token").Str, ready.Get("ca_file").Str}
	if h.caFile != "" {
		pool.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		pool.TLSClientConfig.RootCAs.AppendCertsFromPEM(must(os.ReadFile(h.caFile)))
	}
	return h
}

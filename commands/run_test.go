package commands

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/stores"
)

func runLine(t testing.TB, store stores.Backend, variables map[string]string, args ...string) (code int, stdout string) {
	var out, stderr strings.Builder
	env := &Env{Stdout: &out, Stderr: &stderr, Store: store, Getenv: func(name string) string { return variables[name] }}
	return Run(t.Context(), env, args), out.String()
}

func TestRunsSideBySideShareNothing(t *testing.T) {
	t.Setenv("BAILINGHUB_CONVERSATION", "of-the-process")
	var runs sync.WaitGroup
	for i := range 32 {
		id := fmt.Sprint("conversation-", i)
		for _, test := range []struct {
			line, variable string
			code           int
			want           string
		}{
			{"scope none --conversation " + id, "other", 0, `"` + id + `"`},
			{"--ascii scope none", id, 0, `"` + id + `"`},
			{"turn start --help", "", 0, "USAGE"},
			{"turn --output json", "", 3, "a command is needed"},
			{"version --ascii=" + id, "", 3, id},
			{"mcp --connection a --connection b " + id, "", 3, id},
		} {
			runs.Go(func() {
				store := stores.NewMemory()
				code, stdout := runLine(t, store, map[string]string{"BAILINGHUB_CONVERSATION": test.variable}, strings.Fields(test.line)...)
				_, stored := runLine(t, store, nil, "conversation", "list")
				if code != test.code || !strings.Contains(stdout+stored, test.want) {
					t.Errorf("%s: exit %d: %s", test.line, code, stdout)
				}
			})
		}
	}
	runs.Wait()
}

// urfave/cli would read these from the process, whatever the Env says.
func TestNoFlagNamesItsOwnVariable(t *testing.T) {
	for _, l := range everyCommand() {
		for _, flag := range l.command().allFlags() {
			if names := flag.(cli.DocGenerationFlag).GetEnvVars(); names != nil {
				t.Errorf("%s --%s: read %s with step.setting", l.names(), flag.Names()[0], names)
			}
		}
	}
}

func TestAFlagThatIsNotGivenHasItsDefault(t *testing.T) {
	for typed, want := range map[string]string{"list": "30 20s false", "--limit 010 list --wait 1d": "10 24h0m0s true"} {
		var got string
		root := &command{name: "root", children: []*command{{
			name: "list", flags: []cli.Flag{&cli.IntFlag{Name: "limit", Value: 30}, &cli.DurationFlag{Name: "wait", Value: 20 * time.Second}},
			run: func(s *step) (result, error) {
				got = fmt.Sprint(s.flags.Int("limit"), s.flags.Duration("wait"), s.flags.IsSet("limit"))
				return silence, nil
			},
		}}}
		l, err := parseLine(root, strings.Fields(typed))
		if err == nil {
			_, err = (&step{Env: &Env{Store: stores.NewMemory(), Getenv: func(string) string { return "" }}, ctx: t.Context(), line: l}).dispatch()
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v", typed, got, err)
		}
	}
}

// BenchmarkRun is what a command costs before it does any work.
func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if code, stdout := runLine(b, nil, nil, "version", "--get", "version"); code != 0 {
			b.Fatal(stdout)
		}
	}
}

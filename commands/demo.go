package commands

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
	"bailinghub/core/words"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

func demoCommand() *command {
	return &command{
		name: "demo", standalone: true, summary: "Watch a two-system conversation, with an approval and a lost response",
		about:   "Starts a sandbox and a throwaway home, runs the real commands against them, and leaves nothing behind.",
		example: "bailinghub demo", run: runDemo,
	}
}

// demo runs commands as a host would, and shows each one with its output.
type demo struct {
	*step
	variables map[string]string
	// keyring is in memory: a demo must not touch the real one, and Windows
	// allows no credential files.
	keyring credentials.Store
	account string
	// names shortens the values that a shell would keep in variables.
	names []string
	err   error
}

func runDemo(s *step) (result, error) {
	server, err := startSandbox(sandbox.Options{}, 0, false)
	if err != nil {
		return result{}, err
	}
	defer server.Close()
	home, err := os.MkdirTemp("", "bailinghub-demo-")
	if err != nil {
		return result{}, fault.StorageError.New("a temporary home cannot be made").Detailed("%v", err).Next("Check TMPDIR.")
	}
	defer os.RemoveAll(home)
	d := &demo{step: s, keyring: credentials.Files{Backend: stores.NewMemory()}, variables: map[string]string{
		"BAILINGHUB_HOME": home, "BAILINGHUB_HUB_URL": server.URL, "BAILINGHUB_CONVERSATION": "ticket-812", "BAILINGHUB_TURN": "1",
	}}
	d.tell(server.URL)
	return silence, d.err
}

func (d *demo) tell(hubURL string) {
	d.say("A sandbox Hub with a shop and a warehouse runs at %s. The conversation is ticket-812, turn 1.", hubURL)

	d.say("Log in to each system. A browser would open here; the sandbox plays it.")
	shop := d.keep("shop", d.login("alice", "shop", "orders"))
	warehouse := d.keep("warehouse", d.login("bob", "warehouse", "stock"))

	d.say("Freeze who this conversation may act as, and start the turn. Neither system sees the message.")
	d.show(0, "scope", "set", shop, warehouse, "--lock")
	scope := d.quietly("scope", "show")
	shopRef := d.keep("shop_ref", scope.Get(`authorizations.#(workspace=="orders").authorization_ref`).Str)
	stockRef := d.keep("warehouse_ref", scope.Get(`authorizations.#(workspace=="stock").authorization_ref`).Str)
	d.show(0, "turn", "start", "--message", "The mug in order A-1001 arrived broken. Refund it and write one off.")

	d.say("A search opens one system, which gets only the query. A refund needs a person's approval.")
	d.show(0, "tools", "search", "refund an order", "--ref", shopRef, "--limit", "1")
	refund := []string{"invoke", "order_refund", "order_id=A-1001", "amount=12.50", "--ref", shopRef, "--call-id", "refund"}
	d.show(fault.Pending, refund...)
	d.say("Someone approves. The same line now finishes the call.")
	d.silently("sandbox", "approve", "--all")
	d.show(0, refund...)

	d.say("Now the network loses the answer to a write. The command reads the receipt instead of writing again.")
	d.show(0, "tools", "search", "adjust stock", "--ref", stockRef, "--limit", "1")
	d.silently("sandbox", "fault", "drop-response")
	adjust := []string{"invoke", "stock_adjust", "sku=MUG-1", "delta=-1", "--ref", stockRef, "--call-id"}
	d.show(0, append(adjust, "write-off")...)
	d.say("A restarted model tries the same write under a new id, and is stopped.")
	d.show(fault.Conflict, append(adjust, "write-off-again")...)

	d.say("Complete the turn. Each system gets a summary of its own calls, and the archive gets the whole text.")
	d.show(0, "turn", "complete", "--message", "Refunded 12.50 and wrote off one mug.")
	d.show(0, "status")

	d.say("What really happened, according to the Hub:")
	state := d.quietly("sandbox", "state")
	for _, effect := range state.Get("effects").Array() {
		d.write("  %s ran as %s with %s\n", effect.Get("tool"), effect.Get("account"), effect.Get("arguments"))
	}
	d.write("  %s, %s, and an archive of %s.\n", words.Count(int(state.Get("effects.#").Int()), "write"),
		words.Count(len(state.Get(`runs.#(status=="completed")#`).Array()), "completed run"), words.Count(int(state.Get("archives.0.events.#").Int()), "event"))
}

func (d *demo) write(format string, args ...any) {
	if d.err == nil {
		fmt.Fprintf(d.Stdout, format, args...)
	}
}

func (d *demo) say(format string, args ...any) {
	var out screen
	writeWrapped(&out, "# ", fmt.Sprintf(format, args...))
	d.write("\n%s", strings.ReplaceAll(out.String(), "\n  ", "\n# "))
}

func (d *demo) keep(name, value string) string {
	d.names = append(d.names, " "+value, ` "$`+name+`"`)
	return value
}

func (d *demo) echo(args []string) {
	line := "bailinghub"
	for _, arg := range args {
		line += " " + quote(arg)
	}
	d.write("$ %s\n", strings.NewReplacer(d.names...).Replace(line))
}

func (d *demo) consent(ctx context.Context, url string) error {
	_, err := sandbox.Control{}.Consent(ctx, url, sandbox.ConsentOptions{Account: d.account})
	return err
}

func (d *demo) login(account, app, workspace string) string {
	d.account = account
	args := []string{"connection", "add", app, "--app", app, "--workspace", workspace}
	key := d.quietly(args...).Get("key").Str
	d.write("$ %s=$(bailinghub %s --get key)\n", app, strings.Join(args, " "))
	return key
}

func (d *demo) show(want fault.Class, args ...string) {
	d.echo(args)
	var output bytes.Buffer
	d.run(&output, &output, want, append(args, "--output", "text"))
	d.write("%s", &output)
	if want != 0 {
		d.write("(exit %d)\n", want)
	}
}

func (d *demo) silently(args ...string) {
	d.echo(args)
	d.quietly(args...)
}

func (d *demo) quietly(args ...string) gjson.Result {
	var stdout bytes.Buffer
	d.run(&stdout, &bytes.Buffer{}, 0, args)
	return gjson.ParseBytes(stdout.Bytes())
}

func (d *demo) run(stdout io.Writer, stderr *bytes.Buffer, want fault.Class, args []string) {
	if d.err != nil {
		return
	}
	env := &Env{
		Stdin: strings.NewReader(""), Stdout: stdout, Stderr: stderr, Getenv: func(name string) string { return d.variables[name] },
		Browse: d.consent, Keyring: d.keyring,
	}
	if code := Run(d.ctx, env, args); code != int(want) {
		if d.err = d.ctx.Err(); d.err == nil {
			d.err = fault.Internal.New("the demo's `%s` exited %d", args[0], code).Detailed("%s", stderr)
		}
	}
}

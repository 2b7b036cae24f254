package commands

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
)

// The generators live in a test file so that they stay out of the binary.

var exitCodes = []struct {
	class           fault.Class
	meaning, advice string
}{
	{0, "done", "go on"},
	{fault.Bug, "a bug", "treat it like 7"},
	{2, "a crash of the Go runtime, with no error document", "treat it like 7"},
	{fault.Invalid, "invalid usage or input; nothing ran. A failed `scope set` or `task bind` blocks its conversation until one succeeds", "fix the call"},
	{fault.Blocked, "blocked: a login, a scope or a task is not in order", "ask a person"},
	{fault.Refused, "refused by an approver, the business system or the Hub", "report it"},
	{fault.Unavailable, "unavailable for now; no business action was sent, except earlier rows of a `batch`", "repeat the same command"},
	{fault.Unknown, "outcome unknown", "repeat the same command if the error is retryable, else have a person check; never use a new call id"},
	{fault.Pending, "pending: an approval, a rate limit, or saved but not yet delivered", "come back later"},
	{fault.Storage, "local storage is unsafe, corrupt or unwritable", "run `bailinghub doctor`"},
	{fault.Conflict, "conflict with what happened before", "look before trying again"},
}

var variables = [][2]string{
	{"BAILINGHUB_HOME", "The folder that holds all state. The default is `bailinghub-cli` in the system's per-user state folder."},
	{"BAILINGHUB_CONVERSATION, BAILINGHUB_TURN", "Defaults for `--conversation` and `--turn`."},
	{"BAILINGHUB_HUB_URL, BAILINGHUB_CLIENT_APP_ID, BAILINGHUB_WORKSPACE, BAILINGHUB_CONNECTION_NAME", "Defaults for the `connection` commands. They never grant scope."},
	{"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE, BAILINGHUB_ALLOW_INSECURE_HTTP", "Set to `true` to keep new logins in private files, or to allow plain HTTP beyond loopback."},
	{"BAILINGHUB_STORE", "The `postgres://` URL of a store that replaces the home, tokens included."},
	{"BAILINGHUB_STORE_KEY", "That store's key: 32 bytes in base64. Of several between commas, the first encrypts."},
	{"BAILINGHUB_STORE_KEY_FILE", "A file that holds the same."},
	{"BAILINGHUB_CA_FILE", "A PEM file of extra trusted roots."},
	{"BAILINGHUB_BASE_URL, BAILINGHUB_CLIENT_TOKEN, BAILINGHUB_ROUTE, BAILINGHUB_JOB_METADATA", "Client Token mode, for `job` and `mcp --jobs`."},
	{"BAILINGHUB_DEBUG", "Print one line per request on stderr: method, path, status and time."},
	{"BROWSER", "The command line that opens a login's URL."},
	{"HTTPS_PROXY, NO_PROXY", "The proxy for every request that is not for a loopback host."},
}

const conventions = "Flags work before and after arguments, and `--` ends them. A duration is written like `30s`, `10m`, `2h` or `7d`."

type page struct{ strings.Builder }

func (p *page) add(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func markdownPage(title string) *page {
	p := &page{}
	p.add("<!-- Generated; do not edit. Run: %s -->\n# %s", regenerate, title)
	return p
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.add("|")
}

func (p *page) header(cells ...string) {
	p.add("")
	p.row(cells...)
	p.add("%s|", strings.Repeat("|---", len(cells)))
}

var variableName = regexp.MustCompile(`\$\w+`)

// prose keeps a pair of $NAMEs from being rendered as mathematics.
func prose(text string) string { return variableName.ReplaceAllString(text, "`$0`") }

func (p *page) flagTable(flags []cli.Flag) {
	p.header("Flag", "Meaning")
	for _, flag := range flags {
		spelling, usage := describeFlag(flag)
		p.row("`"+spelling+"`", prose(usage))
	}
}

func commandsPage() string {
	p, root := markdownPage("Commands"), tree()
	p.add("\n%s\n%s\nFailures and exit codes are in [errors.md](errors.md).", root.about, conventions)
	p.header("Command", "Does")
	for _, c := range root.children {
		p.row(fmt.Sprintf("[`%s`](#%[1]s)", c.name), c.summary)
	}
	p.add("\n## Common flags")
	p.flagTable(commonFlags())
	p.add("\n## Variables")
	p.header("Variable", "Use")
	for _, variable := range variables {
		p.row("`"+strings.ReplaceAll(variable[0], ", ", "`, `")+"`", variable[1])
	}
	for _, l := range everyCommand()[1:] {
		c := l.command()
		p.add("\n%s %s\n\n%s", strings.Repeat("#", len(l.path)), strings.Join(l.names()[1:], " "), strings.TrimSpace(c.summary+".\n"+prose(c.about)))
		if c.run == nil {
			continue
		}
		p.add("\n`%s`", l.usageLine())
		if c.flags != nil {
			p.flagTable(c.flags)
		}
		p.add("\n```sh\n%s\n```", c.example)
	}
	return p.String()
}

func errorsPage(t *testing.T) string {
	// The example is what a real command prints.
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), &Env{Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }}, []string{"turn", "star"})
	document := jsontext.Value(bytes.TrimSpace(stdout.Bytes()))
	if err := document.Indent(jsontext.WithIndent("  ")); err != nil {
		t.Fatal(err)
	}
	p := markdownPage("Errors")
	p.add("\nA command that fails prints one line on stderr, adds `error` to its JSON document beside whatever result there is, and exits with the")
	p.add("error's class. Script against the exit code and `error.code`, which are stable. The wording may change.")
	p.add("\n## Exit codes")
	p.header("Exit", "Meaning", "A host should")
	for _, exit := range exitCodes {
		p.row(fmt.Sprint(exit.class), exit.meaning, exit.advice)
	}
	p.add("\nThe exit code describes the call and not only this process. A call whose outcome is unknown stays 7 until that is resolved, and one")
	p.add("that is known to have executed stays 0, even if the Hub is down when the command is repeated. With `--all`, each conversation gets")
	p.add("its own result, and the exit code is the first present of 9, 7, 4, 5, 10, 6 and 8.")
	p.add("\n## The error document\n\n`bailinghub turn star --output json` exits %d. On stderr:\n\n```text\n%s```\n\nOn stdout:\n\n```json\n%s\n```", code, &stderr, document)
	p.header("Field", "Meaning")
	p.row("`code`", "One of the codes below.")
	p.row("`message`", "What went wrong.")
	p.row("`next_action`", "What to do now. It can be more specific than the tables below.")
	p.row("`retryable`", "Whether repeating the same command can help.")
	p.row("`dispatch`", fmt.Sprintf("Whether a business action was sent: `%s`, `%s` or `%s`.", fault.NotDispatched, fault.Attempted, fault.DispatchUnknown))
	p.row("`detail`", "Paths, URLs and the Hub's own words, if there are any. Commands whose JSON is meant for a model leave it out.")
	p.add("\n## Codes")
	codes := fault.Codes()
	for _, exit := range exitCodes {
		if len(codes) > 0 && codes[0].Class == exit.class {
			p.add("\n### Exit %d", exit.class)
			p.header("Code", "Meaning", "Usual next action")
		}
		for ; len(codes) > 0 && codes[0].Class == exit.class; codes = codes[1:] {
			p.row("`"+codes[0].Name+"`", codes[0].Meaning, advise(fault.Advice{Format: codes[0].Advice}))
		}
	}
	if len(codes) > 0 {
		t.Fatalf("exit code %d is missing from the table", codes[0].Class)
	}
	return p.String()
}

var (
	backquoted = regexp.MustCompile("`([^`]*)`")
	lineStart  = regexp.MustCompile(`(?m)^\.`)
	nonASCII   = regexp.MustCompile(`[^\x00-\x7F]`)
)

// roff keeps text from being read as requests, or typeset past copying.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace(text)
	text = nonASCII.ReplaceAllStringFunc(text, func(s string) string { return fmt.Sprintf(`\[u%04X]`, []rune(s)[0]) })
	return lineStart.ReplaceAllString(backquoted.ReplaceAllString(text, `\fB$1\fR`), `\&.`)
}

func (p *page) term(name, meaning string) { p.add(".TP\n\\fB%s\\fR\n%s", roff(name), roff(meaning)) }

func (p *page) flagTerms(flags []cli.Flag) {
	for _, flag := range flags {
		p.term(describeFlag(flag))
	}
}

func manPage() string {
	p, root := &page{}, tree()
	p.add(`.\" Generated; do not edit. Run: %s`, regenerate)
	p.add(".TH BAILINGHUB 1 \"\" bailinghub \"User Commands\"\n.nh\n.ad l\n.SH NAME\nbailinghub \\- %s", roff(root.summary))
	p.add(".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n%s\n%s", roff(line{path: []*command{root}}.usageLine()), roff(root.about), roff(conventions))
	p.add(".SH COMMON FLAGS")
	p.flagTerms(commonFlags())
	p.add(".SH COMMANDS")
	for _, l := range everyCommand()[1:] {
		c := l.command()
		p.add(".SS %s\n%s", roff(strings.TrimSuffix(l.usageLine(), " [flags]")), roff(strings.TrimSpace(c.summary+".\n"+c.about)))
		if c.run != nil {
			p.flagTerms(c.flags)
			p.add(".PP\nExample:\n.RS 2\n.EX\n%s\n.EE\n.RE", roff(c.example))
		}
	}
	p.add(".SH EXIT STATUS")
	for _, exit := range exitCodes {
		p.term(fmt.Sprint(exit.class), exit.meaning+". A host should "+exit.advice+".")
	}
	p.add(".SH ENVIRONMENT")
	for _, variable := range variables {
		p.term(variable[0], variable[1])
	}
	return p.String()
}

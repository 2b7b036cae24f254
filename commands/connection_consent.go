package commands

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/pkg/browser"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// askForConsent may outlive the login, since a browser need not exit and
// stdin need not end. It says nothing once ctx is over.
func (s *step) askForConsent(ctx context.Context, url string, paste func(string) error) error {
	s.notice("Open this address to log in:\n\n  %s\n", url)
	if s.flags.Bool("no-browser") {
		return s.readCallback(ctx, paste)
	}
	if s.Browse != nil {
		return s.Browse(ctx, url)
	}
	if line := s.Getenv("BROWSER"); !text.Blank(line) {
		err := runBrowsers(line, url)
		if !fault.Is(err, fault.LoginIncomplete) || !isTerminal(s.Stdin) || ctx.Err() != nil {
			return err
		}
		// Under WSL, a browser opens the page and then exits 1.
		s.notice("%v. If the page has not opened, open it yourself.", err)
		return s.readCallback(ctx, paste)
	}
	// A browser that inherited our stdout would keep $(...) waiting.
	browser.Stdout, browser.Stderr = nil, nil
	if browser.OpenURL(url) == nil || ctx.Err() != nil {
		return nil
	}
	if isTerminal(s.Stdin) {
		s.notice("No browser could be opened here.")
		return s.readCallback(ctx, paste)
	}
	s.notice("No browser could be opened here. Open the address yourself; if that is on another machine, start again with --no-browser.")
	return nil
}

// runBrowsers tries the commands in $BROWSER until one succeeds. No shell runs them,
// so the URL stays one argument. It takes the place of %s, or else comes last.
func runBrowsers(setting, url string) (err error) {
	for _, line := range browserLines(setting) {
		words := browserWords(line, runtime.GOOS)
		if words == nil {
			return fault.InvalidInput.New("$BROWSER must be one command with its arguments; no shell reads it").Next("Correct it, or add --no-browser.")
		}
		if i := slices.IndexFunc(words[1:], func(word string) bool { return strings.Contains(word, "%s") }); i >= 0 {
			words[i+1] = strings.ReplaceAll(words[i+1], "%s", url)
		} else {
			words = append(words, url)
		}
		failure := exec.Command(words[0], words[1:]...).Run()
		if failure == nil {
			return nil
		}
		err = fault.LoginIncomplete.New("$BROWSER failed").Detailed("%s: %v", words[0], failure)
	}
	return err
}

// browserLines splits a list such as firefox:chromium. In a line that starts with a
// program, a separator belongs to an argument, unless it follows %s.
func browserLines(setting string) []string {
	separator := string(os.PathListSeparator)
	words := browserWords(setting, runtime.GOOS)
	lines := slices.DeleteFunc(strings.Split(setting, separator), text.Blank)
	if len(lines) == 0 || words != nil && isProgram(words[0]) && !strings.Contains(setting, "%s"+separator) {
		return []string{setting}
	}
	return lines
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// browserWords splits one command as a shell would, or returns nil if it needs a shell.
func browserWords(line, system string) []string {
	if isProgram(line) {
		// A plain path may hold spaces.
		return []string{line}
	}
	// On Windows a backslash escapes nothing, so the parser gets a private-use character in its place.
	const standIn = "\uE000"
	if system == "windows" {
		line = strings.ReplaceAll(line, `\`, standIn)
	}
	parser := shellwords.NewParser()
	words, err := parser.Parse(line)
	if err != nil || len(words) == 0 || parser.Position >= 0 {
		return nil
	}
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, standIn, `\`)
	}
	return words
}

// readCallback lets a person try again. An empty stdin is no failure: the
// browser may still reach the listener, here or through a forwarded port.
func (s *step) readCallback(ctx context.Context, paste func(string) error) (refused error) {
	s.notice("A browser on another machine will end on a page that does not load. Paste that page's address here:")
	lines := bufio.NewScanner(s.Stdin)
	for lines.Scan() && ctx.Err() == nil {
		if text.Blank(lines.Text()) {
			continue
		}
		if refused = paste(lines.Text()); refused == nil {
			return nil
		}
		s.notice("Not accepted: %s. %s", refused, advise(fault.From(refused).NextAction))
	}
	if err := lines.Err(); err != nil {
		return fault.InvalidInput.New("no address could be read from stdin").Detailed("%v", err)
	}
	return refused
}

package commands

import (
	"bufio"
	"context"
	"os/exec"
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
		return runBrowser(line, url)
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

// runBrowser runs $BROWSER without a shell, so the URL stays one argument. It
// takes the place of %s, or else comes last.
func runBrowser(line, url string) error {
	words := []string{line}
	// A plain path may hold spaces and backslashes.
	if _, err := exec.LookPath(line); err != nil {
		parser := shellwords.NewParser()
		if words, err = parser.Parse(line); err != nil || len(words) == 0 || parser.Position >= 0 {
			return fault.InvalidInput.New("$BROWSER must be one command with its arguments; no shell reads it").Next("Correct it, or add --no-browser.")
		}
	}
	if i := slices.IndexFunc(words[1:], func(word string) bool { return strings.Contains(word, "%s") }); i >= 0 {
		words[i+1] = strings.ReplaceAll(words[i+1], "%s", url)
	} else {
		words = append(words, url)
	}
	if err := exec.Command(words[0], words[1:]...).Run(); err != nil {
		return fault.LoginIncomplete.New("$BROWSER failed").Detailed("%s: %v", words[0], err)
	}
	return nil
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

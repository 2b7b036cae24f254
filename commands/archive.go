package commands

import (
	"bufio"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/archive"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/words"
)

func historyFlag() cli.Flag {
	return stringFlag("history", "the host's chat messages, as a JSON array or JSON Lines, from a `FILE` or - for stdin")
}

func syncFlags() []cli.Flag {
	return inConversation(allFlag("conversation with undelivered work"), boolFlag("retry-refused", "also send what the Hub has refused for good"))
}

func archiveCommand() *command {
	return &command{
		name: "archive", summary: "Upload, check and export the visible transcript", example: "bailinghub archive status",
		children: []*command{{
			name: "sync", summary: "Upload saved events; this never starts, resumes or completes anything", example: "bailinghub archive sync --all",
			flags: syncFlags(), run: oneOrAll(withConversation(runArchiveSync), runSyncAll(true)),
		}, {
			name: "status", summary: "Show what is delivered and whether text is missing, without asking the Hub",
			example: "bailinghub archive status --history chat.jsonl",
			flags:   inConversation(allFlag("conversation"), historyFlag()), run: oneOrAll(withConversation(runArchiveStatus), runArchiveStatusAll),
		}, {
			name: "export", summary: "Print the local transcript", example: "bailinghub archive export --format markdown > ticket-812.md",
			about: "Prints the transcript itself, not a JSON document.",
			flags: inConversation(stringFlagOr("jsonl", "format", "write `jsonl|markdown`; default jsonl")), run: withConversation(runArchiveExport),
		}},
	}
}

func syncCommand() *command {
	return &command{
		name: "sync", summary: "Deliver saved completions and archives; this runs no business action", example: "bailinghub sync --all",
		flags: syncFlags(), run: oneOrAll(withConversation(runSync), runSyncAll(false)),
	}
}

func (s *step) history() ([]archive.Message, error) {
	if !s.flags.IsSet("history") {
		return nil, nil
	}
	history, err := s.readText("history", maxHistoryFile)
	if err != nil {
		return nil, err
	}
	return archive.ParseHistory([]byte(history))
}

func (s *step) deliveryOptions(archiveOnly bool) delivery.Options {
	return delivery.Options{ArchiveOnly: archiveOnly, RetryRefused: s.flags.Bool("retry-refused")}
}

// noticeUnknown keeps a mistyped id from passing for a delivered conversation.
// It is no failure, since a host may sync one that never had a turn.
func (s *step) noticeUnknown(id string, status *archive.Status) {
	if status != nil && status.SyncState == "inactive" && s.client.Unknown(s.ctx, id) {
		s.notice("bailinghub: nothing is stored for the conversation %q", id)
	}
}

func runSync(s *step, id string) (result, error) {
	sent, err := s.client.Sync(s.ctx, id, s.deliveryOptions(false))
	if sent == nil {
		return result{}, err
	}
	s.noticeUnknown(id, &sent.Archive)
	return result{document: sent, text: func(out *screen) { out.line("%s", describeDelivery(*sent)) }}, err
}

func runArchiveSync(s *step, id string) (result, error) {
	sent, err := s.client.Sync(s.ctx, id, s.deliveryOptions(true))
	if sent == nil {
		return result{}, err
	}
	s.noticeUnknown(id, &sent.Archive)
	return shown(&sent.Archive, writeArchiveStatus), err
}

func runSyncAll(archiveOnly bool) func(*step) (result, error) {
	return func(s *step) (result, error) {
		rows, err := s.client.SyncAll(s.ctx, s.deliveryOptions(archiveOnly))
		delivered, failed := 0, 0
		for _, row := range rows {
			if row.Err != nil {
				failed++
			} else if row.Result.Archive.SyncState != "abandoned" {
				delivered++
			}
		}
		summary := words.Count(delivered, "conversation") + " up to date."
		switch {
		case failed > 0:
			summary = fmt.Sprintf("%s up to date, %d not.", words.Count(delivered, "conversation"), failed)
		case delivered == 0 && err == nil:
			summary = "Nothing is pending."
		}
		return swept(rows, nil, func(delivery.Result) []string { return nil }, summary), err
	}
}

func describeDelivery(d delivery.Result) string {
	switch {
	case d.Archive.SyncState == "inactive":
		return "Nothing to deliver: this conversation has no frozen business scope."
	case d.Delivered:
		return "Everything is delivered."
	case d.UnconfirmedRuns > 0 && d.Archive.Pending == 0 && d.PendingCompletions == 0:
		return fmt.Sprintf("The text is delivered. The Hub may have %s that it never confirmed, which nothing can complete.", words.Count(d.UnconfirmedRuns, "run"))
	case d.Archive.Events == 0:
		return "Not delivered."
	}
	return fmt.Sprintf("Not delivered: %s and %s.", words.Count(d.Archive.Pending, "event"), words.Count(d.PendingCompletions, "completion"))
}

func runArchiveStatus(s *step, id string) (result, error) {
	history, err := s.history()
	if err != nil {
		return result{}, err
	}
	status, err := s.client.ArchiveStatus(s.ctx, id, history)
	s.noticeUnknown(id, status)
	return shown(status, writeArchiveStatus), err
}

func runArchiveStatusAll(s *step) (result, error) {
	rows, err := s.client.AllArchiveStatuses(s.ctx)
	return swept(rows, []string{"STATE", "EVENTS", "PENDING", "MISSING"}, func(a archive.Status) []string {
		return []string{a.State, strconv.Itoa(a.Events), strconv.Itoa(a.Pending), strconv.Itoa(a.Missing)}
	}, words.Count(len(rows), "conversation")+"."), err
}

func writeArchiveStatus(out *screen, status *archive.Status) {
	switch {
	case status.State == "storage_error" && status.Events == 0:
		return
	case status.SyncState == "inactive":
		out.line("No archive: this conversation has no frozen business scope.")
		return
	}
	out.line("Archive %s: %d of %s delivered.", strings.Replace(status.State, "recovery_gap", status.SyncState, 1), status.Events-status.Pending, words.Count(status.Events, "event"))
	if status.Cause != "" {
		out.line("Cause: %s.", status.Cause)
	}
	if status.Missing > 0 {
		out.line("Recovery gap: %s never reached it.", words.Count(status.Missing, "visible message"))
	} else if status.Coverage != "unverified" {
		out.line("It holds every message of the history.")
	}
}

func runArchiveExport(s *step, id string) (result, error) {
	format, err := s.choice("format", "jsonl", "markdown")
	if err != nil {
		return result{}, err
	}
	if s.flags.IsSet("get") {
		return result{}, s.usage("--get does not apply to a transcript")
	}
	entries, err := s.client.Transcript(s.ctx, id)
	if err != nil {
		return result{}, err
	}
	render := s.jsonLine
	if format == "markdown" {
		render = markdownRenderer(isTerminal(s.Stdout))
	}
	return silence, writeTranscript(bufio.NewWriterSize(s.Stdout, 64<<10), entries, render)
}

func writeTranscript(out *bufio.Writer, entries iter.Seq2[archive.Entry, error], render func(archive.Entry) []byte) error {
	midLine := false
	for entry, err := range entries {
		if err != nil {
			_ = out.Flush()
			return err
		}
		if rendered := render(entry); len(rendered) > 0 {
			_, _ = out.Write(rendered)
			midLine = rendered[len(rendered)-1] != '\n'
		}
	}
	if midLine {
		_ = out.WriteByte('\n')
	}
	if err := out.Flush(); err != nil {
		return fault.StorageError.New("the transcript could not be written").Detailed("%v", err).Next("Free some space, or write it elsewhere.")
	}
	return nil
}

func (s *step) jsonLine(entry archive.Entry) []byte {
	encoded, _ := encodeDocument(entry, nil)
	return append(escape(encoded, s.flags.Bool("ascii")), '\n')
}

// markdownRenderer sets what people wrote as indented code, so that it can
// never pass for a heading, a link or HTML.
func markdownRenderer(terminal bool) func(archive.Entry) []byte {
	indent := strings.NewReplacer("\r\n", "\n    ", "\n", "\n    ", "\r", "\n    ")
	speakers := map[string]string{hub.UserMessage: "User", hub.AssistantMessage: "Assistant"}
	const timeLayout = "2006-01-02 15:04:05 UTC"
	turns := 0
	return func(e archive.Entry) []byte {
		var text string
		switch {
		case e.Kind == hub.TurnStart && e.Late:
			text = "\n## Late text, " + e.At.Format(timeLayout)
		case e.Kind == hub.TurnEnd && e.Late:
			text = "\n"
		case e.Kind == hub.TurnStart:
			turns++
			text = fmt.Sprintf("## Turn %d, %s", turns, e.At.Format(timeLayout))
			if turns > 1 {
				text = "\n" + text
			}
		case e.Kind == hub.TurnEnd:
			text = "\n\n*" + e.Status + "*\n"
		case e.Continues:
			text = indent.Replace(e.Content)
		case e.Content != "":
			text = "\n\n**" + speakers[e.Kind] + "**\n\n    " + indent.Replace(e.Content)
		}
		if terminal {
			text = forTerminal(text)
		}
		return []byte(text)
	}
}

package commands

import (
	"bytes"
	"io"
	"strconv"
	"time"

	"bailinghub/core/operator"
	"bailinghub/core/sheet"
	"bailinghub/core/text"
)

func (s *step) writeLogAsCSV(entries []operator.LogEntry) error {
	if !isTerminal(s.Stdout) {
		return writeLogTable(s.Stdout, entries)
	}
	var table bytes.Buffer
	if err := writeLogTable(&table, entries); err != nil {
		return err
	}
	_, err := io.WriteString(s.Stdout, forTerminal(table.String()))
	return err
}

func writeLogTable(out io.Writer, entries []operator.LogEntry) error {
	// Excel spills a cell of over 32,767 characters into rows of its own.
	const longestReason = 32000
	return sheet.WriteCSV(out, func(yield func([]string) bool) {
		more := yield([]string{
			"time", "person", "tool", "id", "reason", "state", "invocation_id", "approval_id",
			"settled", "open", "sent_at", "conversation", "client_app_id", "workspace", "session_id",
		})
		for i := 0; more && i < len(entries); i++ {
			e, approval := entries[i], ""
			if e.ApprovalID != 0 {
				approval = strconv.FormatInt(e.ApprovalID, 10)
			}
			more = yield([]string{
				timeCell(e.Time), e.Person, e.Tool, e.ID, text.Abridge(e.Reason, longestReason), string(e.State), e.InvocationID, approval,
				e.Settled, strconv.FormatBool(e.Open), timeCell(e.SentAt), e.Conversation, e.App, e.Workspace, e.SessionID,
			})
		}
	})
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

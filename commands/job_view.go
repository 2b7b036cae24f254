package commands

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/job"
	"bailinghub/core/words"
)

type jobView job.View

func (v jobView) result() result {
	v.JobError, v.Error = v.Error, nil
	return result{document: v, text: v.text}
}

func (v jobView) text(out *screen) {
	status := v.Status
	if v.Replayed != nil && *v.Replayed {
		status += " (submitted before)"
	}
	rows := [][]string{{"Job", v.JobID}, {"Request", v.RequestID}, {"Status", status}}
	if v.JobError != nil {
		rows = append(rows, []string{"Error", *v.JobError})
	}
	out.table(nil, rows)
	switch answer := v.answer(); {
	case !v.Terminal:
		// A job that runs again after an approval still carries its old result.
		out.line("\nFollow it with: bailinghub job wait %s", v.JobID)
	case answer != "":
		out.line("\n%s", answer)
	case v.CreatedAt == "":
		out.line("\nRead it with: bailinghub job get %s", v.JobID)
	}
}

// answer picks what a person would read, since the route's target decides
// which of these a job has.
func (v jobView) answer() string {
	if prose := gjson.GetBytes(v.Result, "text"); prose.Type == gjson.String && prose.Str != "" {
		return strings.TrimSpace(prose.Str)
	}
	for _, object := range []jsontext.Value{v.Result, v.Report} {
		if indented := slices.Clone(object); indented.Indent(jsontext.WithIndent("  ")) == nil && string(indented) != "{}" {
			return string(indented)
		}
	}
	if v.RawResult != nil {
		return strings.TrimSpace(*v.RawResult)
	}
	return ""
}

type jobList struct {
	Jobs  []job.Entry `json:"jobs"`
	Total int         `json:"total"`
}

func (l jobList) text(out *screen) {
	if l.Total == 0 {
		out.line("No jobs were submitted to this Hub from here.")
		return
	}
	var rows [][]string
	for _, entry := range l.Jobs {
		rows = append(rows, []string{entry.RequestID, entry.Status, entry.Route, words.Relative(entry.SubmittedAt), cmp.Or(entry.JobID, "-")})
	}
	out.table([]string{"REQUEST", "STATUS", "ROUTE", "SUBMITTED", "JOB"}, rows)
	if l.Total > len(l.Jobs) {
		out.line("\nShowing %d of %s; --limit shows more.", len(l.Jobs), words.Count(l.Total, "job"))
	}
	if slices.ContainsFunc(l.Jobs, func(entry job.Entry) bool { return entry.Status == job.Unconfirmed }) {
		out.line("\nThe Hub may have an unconfirmed job. Repeat its `job submit` to find out.")
	}
}

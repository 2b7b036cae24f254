package job

import "bailinghub/core/hub"

// View is a job as both the command line and MCP show it.
type View struct {
	hub.Job
	Terminal bool `json:"terminal"`
	// JobError is Error on the command line, where "error" is our own document.
	JobError *string `json:"job_error,omitzero"`
	Replayed *bool   `json:"replayed,omitzero"`
	Stale    bool    `json:"stale,omitzero"`

	WaitTimedOut *bool  `json:"wait_timed_out,omitzero"`
	PollCount    int    `json:"poll_count,omitzero"`
	ElapsedMS    *int64 `json:"elapsed_ms,omitzero"`
}

// ViewOf shows a job that was just read.
func ViewOf(j hub.Job) View { return View{Job: j, Terminal: j.Terminal()} }

// View shows the job that was submitted.
func (r Receipt) View() View {
	view := ViewOf(r.Job)
	view.Stale = r.Stale != nil
	return view
}

// View shows the job as the wait last saw it.
func (p Progress) View() View {
	view := ViewOf(p.Job)
	view.Stale = p.Stale != nil
	view.WaitTimedOut, view.PollCount, view.ElapsedMS = new(!view.Terminal), p.Polls, new(p.Elapsed.Milliseconds())
	return view
}

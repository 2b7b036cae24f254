package commands

import (
	"cmp"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/job"
)

const (
	defaultJobWait = 10 * time.Minute
	// maxJobFile holds the longest text that the Hub takes, in any encoding.
	maxJobFile = 1 << 20
)

func jobCommand() *command {
	return &command{
		name: "job", summary: "Hand tasks to the Hub's own agent with a Client Token",
		about: "The environment names the Hub and the authority: BAILINGHUB_BASE_URL, BAILINGHUB_CLIENT_TOKEN,\n" +
			"BAILINGHUB_ROUTE and, if the route needs it, BAILINGHUB_JOB_METADATA (a JSON object).\n" +
			"A job that is done has ended; only its result says whether the business action succeeded.",
		example: `bailinghub job submit --request-id ticket-812 --message "Look up order A-1001" --wait 2m`,
		children: []*command{
			{
				name: "submit", summary: "Submit a job, once per request id",
				about: "Safe to repeat: the same request id and text give the same job. The same id with other text exits 10.\n" +
					"Exits 0 once the Hub has the job, whatever its status; with --wait, exits as `job wait` does.",
				example: `bailinghub job submit --request-id ticket-812 --message "Look up order A-1001" --get job_id`,
				flags: []cli.Flag{
					stringFlag("request-id", "your `ID` for this request, the same on every repeat"),
					stringFlag("message", "the task, as `TEXT`"),
					stringFlag("message-file", "read the task from this `FILE`, or - for stdin"),
					durationFlag("wait", "then wait up to this `DURATION` for the job to finish"),
				},
				run: submitJob,
			},
			{
				name: "get", summary: "Show a job's status and result", args: "JOB_ID",
				about:   "Exits 0 if the job could be read, whatever its status.",
				example: `bailinghub job get "$job" --get result.text`,
				run:     getJob,
			},
			{
				name: "wait", summary: "Wait for a job to finish", args: "JOB_ID",
				about:   "Exits 0 for done, 5 for error or rejected, and 8 if the job outlasts --timeout, which here defaults to 10m.",
				example: `bailinghub job wait "$job" --timeout 2m`,
				run:     waitForJob,
			},
			{
				name: "list", summary: "List the jobs submitted from here, newest first",
				about:   "The Hub cannot list jobs, so these are this home's records for the Hub, with each status read now.",
				example: "bailinghub job list --limit 10",
				flags:   []cli.Flag{&cli.IntFlag{Name: "limit", Value: 30, Usage: "show at most `N` jobs; the default is 30"}},
				run:     listJobs,
			},
		},
	}
}

// jobs reads its authority from the environment alone: no flag can change it.
func (s *step) jobs() (*job.Service, error) {
	insecure, err := s.optIn("", "ALLOW_INSECURE_HTTP")
	if err != nil {
		return nil, err
	}
	return s.client.Jobs(job.Settings{
		URL: s.variable("BASE_URL"), Token: s.variable("CLIENT_TOKEN"), Route: s.variable("ROUTE"),
		Metadata: s.variable("JOB_METADATA"), AllowInsecureHTTP: insecure,
	})
}

func submitJob(s *step) (result, error) {
	if !s.flags.IsSet("request-id") {
		return result{}, s.usage("--request-id is needed; it is what makes a repeat safe")
	}
	jobs, err := s.jobs()
	if err != nil {
		return result{}, err
	}
	message, given, err := s.textOrFile("message", maxJobFile)
	if err != nil {
		return result{}, err
	}
	if !given {
		return result{}, s.usage("--message or --message-file is needed")
	}
	receipt, view, err := jobs.SubmitAndWait(s.ctx, s.flags.String("request-id"), message, s.flags.Duration("wait"))
	s.noticeTrouble(receipt)
	if view == nil {
		return result{}, err
	}
	return jobView(*view).result(), err
}

// noticeTrouble tells the operator about trouble that did not stop the job.
func (s *step) noticeTrouble(receipt job.Receipt) {
	if receipt.Stale != nil {
		s.notice("bailinghub: the job exists, but its status may be out of date: %v", receipt.Stale)
	}
	if receipt.Unsaved != nil {
		s.notice("bailinghub: the job exists, but its id was not saved: %v", fault.From(receipt.Unsaved))
	}
}

func getJob(s *step) (result, error) {
	jobs, err := s.jobs()
	if err != nil {
		return result{}, err
	}
	found, err := jobs.Get(s.ctx, s.firstArg())
	if err != nil {
		return result{}, err
	}
	return jobView(job.ViewOf(found)).result(), nil
}

func waitForJob(s *step) (result, error) {
	jobs, err := s.jobs()
	if err != nil {
		return result{}, err
	}
	seen, err := jobs.Wait(s.ctx, s.firstArg(), cmp.Or(s.flags.Duration("timeout"), defaultJobWait))
	if err != nil {
		return result{}, err
	}
	return jobView(seen.View()).result(), seen.Outcome()
}

func listJobs(s *step) (result, error) {
	if s.flags.Int("limit") < 1 {
		return result{}, s.usage("--limit must be at least 1")
	}
	jobs, err := s.jobs()
	if err != nil {
		return result{}, err
	}
	entries, total, err := jobs.List(s.ctx, s.flags.Int("limit"))
	if err != nil && total == 0 {
		return result{}, err
	}
	list := jobList{entries, total}
	return result{document: list, text: list.text}, err
}

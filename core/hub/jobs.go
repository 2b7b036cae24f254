package hub

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// The statuses in which a job has finished.
const (
	JobDone     = "done"
	JobError    = "error"
	JobRejected = "rejected"
)

// Neither endpoint waits for the job, so a longer silence is a lost answer.
const jobTimeout = 15 * time.Second

// JobClient speaks the Client API, whose credential is a Client Token.
type JobClient struct {
	Transport *Transport
	URL       string
	Token     string
}

// JobRequest is the body of a submit.
type JobRequest struct {
	RequestID string         `json:"request_id"`
	Route     string         `json:"route"`
	Input     string         `json:"input"`
	Metadata  jsontext.Value `json:"metadata,omitzero"`
}

// Job holds the fields of the contract and no others, since the Hub also sends
// the assembled prompt, the route's settings and an executor's claim token.
type Job struct {
	JobID     string         `json:"job_id"`
	RequestID string         `json:"request_id"`
	Status    string         `json:"status"`
	Result    jsontext.Value `json:"result,omitzero"`
	Report    jsontext.Value `json:"report,omitzero"`
	Usage     jsontext.Value `json:"usage,omitzero"`
	RawResult *string        `json:"raw_result,omitzero"`
	Error     *string        `json:"error,omitzero"`
	CreatedAt string         `json:"created_at,omitzero"`
	UpdatedAt string         `json:"updated_at,omitzero"`
}

// Terminal reports whether the job has finished.
func (j Job) Terminal() bool {
	return j.Status == JobDone || j.Status == JobError || j.Status == JobRejected
}

type jobAnswer struct {
	Job
	// Route comes only with a job that this very request created.
	Route        jsontext.Value `json:"route"`
	InputPreview any            `json:"input_preview"`
}

// Submit sends the request once. If the Hub already had a job under its id,
// replayed is true, and nothing says that the job has this input.
func (c *JobClient) Submit(ctx context.Context, request JobRequest) (job Job, replayed bool, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Job{}, false, fault.InvalidText.New("the request holds text that is not valid Unicode")
	}
	answer, err := c.exchange(ctx, Request{Method: http.MethodPost, URL: c.URL + "/run", Body: body}, http.StatusAccepted)
	switch {
	case err != nil:
		return Job{}, false, err
	case answer.RequestID == request.RequestID:
		return answer.Job, answer.Route == nil, nil
	case answer.Route != nil:
		return Job{}, false, foreign("job").Dispatched(fault.DispatchUnknown)
	}
	return Job{}, false, fault.IDConflict.New("the Hub takes this request id for %q, which belongs to another job", answer.RequestID).
		Next("Use a request id that differs by more than case or accents.")
}

// Get reads a job.
func (c *JobClient) Get(ctx context.Context, jobID string) (Job, error) {
	answer, err := c.read(ctx, jobID)
	return answer.Job, err
}

// HasOtherInput reports whether the job was surely made from other text. The
// Hub shows only the start of it, and outside its contract, so false proves nothing.
func (c *JobClient) HasOtherInput(ctx context.Context, jobID, input string) (bool, error) {
	// The preview is cut at 200 units, which may split its last character.
	const wholeUnits = 199
	answer, err := c.read(ctx, jobID)
	preview, _ := answer.InputPreview.(string)
	switch {
	case preview == "":
		return false, err
	case text.Units(preview) < wholeUnits:
		return text.Trim(preview) != text.Trim(input), nil
	}
	whole, _ := text.Cut(preview, wholeUnits)
	return !strings.HasPrefix(text.Trim(input), text.Trim(whole)), nil
}

func (c *JobClient) read(ctx context.Context, jobID string) (jobAnswer, error) {
	if !IsUUID(jobID) {
		return jobAnswer{}, fault.InvalidInput.New("a job id is a UUID").Next(fault.JobNotFound.Advice)
	}
	jobID = strings.ToLower(jobID)
	answer, err := c.exchange(ctx, Request{Method: http.MethodGet, URL: c.URL + "/jobs/" + jobID}, http.StatusOK)
	if err == nil && !strings.EqualFold(answer.JobID, jobID) {
		err = foreign("job")
	}
	if err != nil {
		return jobAnswer{}, beforeSending(err)
	}
	return answer, nil
}

func (c *JobClient) exchange(ctx context.Context, r Request, status int) (answer jobAnswer, err error) {
	r.Bearer, r.Timeout = c.Token, jobTimeout
	response, err := c.Transport.Exchange(ctx, r)
	if err != nil {
		return answer, err
	}
	if response.Status != status {
		failure := c.explain(r.Method, response)
		failure.RetryAfter = retryAfter(response.Header)
		failure.Answered = r.Method == http.MethodPost
		return answer, failure
	}
	if json.Unmarshal(response.Body, &answer, lenient) != nil || !IsUUID(answer.JobID) || answer.RequestID == "" ||
		!answer.Terminal() && !slices.Contains([]string{"queued", "running", "dispatched"}, answer.Status) {
		return answer, malformed("job")
	}
	for _, object := range []*jsontext.Value{&answer.Result, &answer.Report, &answer.Usage} {
		if object.Kind() == 'n' {
			*object = nil
		} else if *object != nil && object.Kind() != '{' {
			return answer, malformed("job")
		}
	}
	return answer, nil
}

// explain goes by the status, since this API has prose in place of error codes.
func (c *JobClient) explain(method string, r Response) *fault.Error {
	var body struct {
		Error    string         `json:"error"`
		Status   any            `json:"status"`
		Decision jsontext.Value `json:"decision"`
	}
	if json.Unmarshal(r.Body, &body, lenient) != nil {
		body.Error, body.Status = "", nil
	}
	var failure *fault.Error
	switch status := r.Status; {
	case status == http.StatusServiceUnavailable && body.Status == "paused":
		return fault.HubPaused.New("an administrator paused the Hub")
	case body.Error == "":
		// This may be a proxy's page, which is never shown or believed.
		return byCode(status, "").Dispatched(fault.DispatchUnknown)
	case status == http.StatusUnauthorized:
		failure = fault.ClientTokenRejected.New("the Hub does not accept the Client Token")
	case status == http.StatusForbidden:
		failure = fault.JobForbidden.New("the Hub does not let this client, or its acting user, use the route")
	case status == http.StatusNotFound && method == http.MethodGet:
		failure = fault.JobNotFound.New("the job does not exist, or belongs to another client")
	case status == http.StatusNotFound:
		failure = fault.HubUnsupported.New("there is no job API at this address").Next("An operator must check BAILINGHUB_BASE_URL.")
	case status == http.StatusConflict && body.Decision == nil:
		failure = fault.IDConflict.New("another client of the Hub holds this request id").Next("Use a request id with a prefix of your own.")
	case status == http.StatusBadRequest || status == http.StatusConflict:
		failure = fault.HubRefused.New("the Hub cannot take this job; its route may be missing, switched off or not matched")
	case status == http.StatusRequestEntityTooLarge:
		failure = fault.InputTooLarge.New("the input and metadata are larger than this Hub accepts")
	case status == http.StatusTooManyRequests:
		failure = fault.JobRateLimited.New("the client is over its rate limit")
	default:
		failure = byCode(status, "").Dispatched(fault.DispatchUnknown)
	}
	words := text.Excerpt(strings.ReplaceAll(body.Error, c.Token, "[redacted]"))
	return failure.Detailed("%s", words)
}

package fault

// Client Token jobs.
var (
	JobSettings         = define("job_settings_invalid", Invalid, "A variable of Client Token mode is missing or cannot be used.", "Set BAILINGHUB_BASE_URL, BAILINGHUB_CLIENT_TOKEN and BAILINGHUB_ROUTE as the Hub's administrator gave them.")
	ClientTokenRejected = define("client_token_rejected", Blocked, "The Hub does not accept the Client Token.", "Stop. An operator must correct BAILINGHUB_CLIENT_TOKEN.")
	JobForbidden        = define("job_forbidden", Refused, "The Client Token, or the acting user, may not use the route.", "Stop. An operator must check BAILINGHUB_ROUTE, BAILINGHUB_JOB_METADATA and the client's grants.")
	JobNotFound         = define("job_not_found", Invalid, "The Hub has no such job for this client.", "Use the job_id that the submit returned.")
	JobRateLimited      = define("job_rate_limited", Pending, "The client has made too many submits this minute.", "Repeat the same request, with the same request id, in a minute.")
	JobUnconfirmed      = define("job_unconfirmed", Unknown, "A submit may have reached the Hub, which has not confirmed it.", "Repeat the same request with the same request id. Never use a new one.")
	JobUnfinished       = define("job_unfinished", Pending, "The job had not finished when the wait ended.", "Wait for the job again. Do not submit it under a new request id.")
	JobFailed           = define("job_failed", Refused, "The job ended in error, perhaps after some of its actions.", "Read job_error, and check the business system before submitting under a new request id.")
	JobRejected         = define("job_rejected", Refused, "The Hub recorded the job and refused to run it.", "Read job_error. Another try needs a new request id.")
)

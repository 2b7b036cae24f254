package fault

const (
	newConversation = "Start a new conversation."
	searchAgain     = "Search the capabilities again, and use a tool as it is then declared."
	neverRepeat     = "Do not repeat this action under a new id. A person must check the business system, then settle the invocation."
	askAdmin        = "Stop. The task's administrator must act."
)

// Scopes and turns.
var (
	ScopeUnconfirmed      = define("scope_unconfirmed", Blocked, "The scope is a draft that the host has not confirmed.", "The host must lock the selection, or confirm its revision when it starts the turn.")
	ScopeNeedsSelection   = define("scope_needs_selection", Blocked, "The last selection failed or is still running.", "The host must select the scope again.")
	ScopeRequired         = define("scope_required", Blocked, "The conversation has no business scope.", "The host must lock a scope before a conversation's first turn.")
	ScopeLost             = define("scope_lost", Blocked, "The conversation started, but its scope is gone.", newConversation)
	ScopeFrozen           = define("scope_frozen", Conflict, "A started conversation keeps its members.", newConversation)
	CrossHub              = define("cross_hub_unsupported", Invalid, "The selected connections are on different Hubs.", "Use one conversation per Hub.")
	CrossSystem           = define("cross_system_unsupported", Refused, "This Hub cannot archive a conversation across systems.", "Use one conversation per system, or upgrade the Hub.")
	ConversationClosed    = define("conversation_closed", Conflict, "The conversation was abandoned or pruned.", newConversation)
	ConversationNotFound  = define("conversation_not_found", Invalid, "Nothing is stored under this conversation id.", "See the list of conversations.")
	TurnNotFound          = define("turn_not_found", Invalid, "The turn was never started.", "Start the turn first.")
	TurnClosed            = define("turn_closed", Conflict, "The turn has ended.", "Start a new turn.")
	RunNotStarted         = define("run_not_started", Unavailable, "The authorization has no run in this turn.", "The host must start the turn again.")
	ArchiveFull           = define("archive_full", Invalid, "The conversation is close to the Hub's archive quota.", newConversation)
	Undelivered           = define("undelivered", Pending, "Text or a completion is saved, but has not reached the Hub.", "Deliver it again later.")
	Undeliverable         = define("undeliverable", Refused, "The Hub refused saved text or a completion for good.", "Export the text, then abandon the conversation.")
	NeedsAttention        = define("needs_attention", Pending, "A check of the status found open items.", "Run the command shown beside each item.")
	AuthorizationRequired = define("authorization_ref_required", Invalid, "The conversation has several authorizations, and none was named.", "Name one from the directory with authorization_ref.")
	AuthorizationUnknown  = define("authorization_ref_unknown", Invalid, "The ref is not a member, or not one that offers the tool.", "Use an authorization_ref that is listed for the tool.")
)

// Tools and calls.
var (
	ToolNotFound           = define("tool_not_found", Invalid, "No such tool is loaded or authorized.", searchAgain)
	TargetNotOpen          = define("target_not_open", Invalid, "Across systems, a target must be searched before it is used.", "Search the capabilities with this authorization_ref first.")
	ToolConflict           = define("tool_conflict", Refused, "One name is declared in different ways, so it is withheld.", "Use another tool, or a conversation with one authorization.")
	CapabilityChanged      = define("capability_changed", Conflict, "The tool was changed or withdrawn after it was loaded.", searchAgain)
	InvalidArguments       = define("invalid_arguments", Invalid, "The arguments do not fit the tool's schema, or are not a JSON object that would arrive unchanged.", "Correct the arguments and call again.")
	CallIDRequired         = define("call_id_required", Invalid, "A tool that writes needs an id, which makes a repeat safe.", "Give the call an id that stays the same when it is repeated.")
	NotReadOnly            = define("not_read_only", Invalid, "An MCP model gave a write to the tool for reads.", "Nothing was done. If the user wants this change, use invoke_business_tool.")
	DuplicateWrite         = define("duplicate_write", Conflict, "An equal write is open, or already ran in this turn.", "Do not repeat it. Inspect or resume the original invocation.")
	TooManyOpenCalls       = define("too_many_open_calls", Blocked, "The conversation has 1,000 open calls.", "Stop. A person must close some.")
	AwaitingApproval       = define("awaiting_approval", Pending, "A person must approve the call, or has, and it awaits a resume.", "Do not call the tool again. Resume this invocation later.")
	RateLimited            = define("rate_limited", Pending, "The call is held back by a rate limit, and has not run.", "Resume this invocation after retry_after_ms.")
	InProgress             = define("in_progress", Pending, "The call is running elsewhere.", "Do not call the tool again. Resume this invocation later.")
	Denied                 = define("denied", Refused, "The approver refused.", "Report the refusal; do not try another way.")
	UnexpectedResult       = define("unexpected_result", Refused, "The business system answered, and its result does not meet the host's condition.", "Read the result. The id is closed, so a corrected call needs a new one.")
	BusinessRejected       = define("business_rejected", Refused, "The business system refused.", "Read the text and report it.")
	RejectedBeforeDispatch = define("rejected_before_dispatch", Refused, "The Hub refused the arguments, or a policy did.", "Read the text, and correct the call. Within a host's turn it then needs a new call id.")
	SettledNotApplied      = define("settled_not_applied", Refused, "A person settled the call as not applied, abandoned it, or cancelled it.", "If the action is still wanted, make a new call.")
	ReadUnanswered         = define("read_unanswered", Unavailable, "The Hub got no answer to a read. A read changes nothing, so nothing is in doubt.", "Repeat the same call.")
	OutcomeUnknown         = define("outcome_unknown", Unknown, "The call may have run. Repeating the same command is safe.", "Repeat the same command, or resume this invocation. Never use a new call id.")
	Reconciliation         = define("reconciliation_required", Unknown, "The call was sent, and even the Hub does not know the outcome.", neverRepeat)
	BusinessFailed         = define("business_failed", Unknown, "The business system answered a write with a 5xx, and may have applied it.", neverRepeat)
	InvocationNotFound     = define("invocation_not_found", Unknown, "The Hub has no record of a call that may have run.", neverRepeat)
	InvocationConflict     = define("invocation_conflict", Unknown, "The Hub holds another call under this invocation id.", neverRepeat)
	InvocationUnbound      = define("invocation_binding_unavailable", Invalid, "This conversation has no such invocation.", "Use an invocation_id that a call in this conversation returned.")
	AmbiguousID            = define("ambiguous_id", Invalid, "More than one call matches the id or prefix.", "Use one of the invocation ids listed.")
	NotCancellable         = define("not_cancellable", Conflict, "The call has run or may have, so it cannot be withdrawn.", "Inspect the invocation.")
	AlreadySettled         = define("already_settled", Conflict, "The call already has a definite result or another verdict.", "Inspect the invocation.")
)

// Task control. The Hub's TASK_* codes map to these by name.
var (
	TaskRequired      = define("task_required", Blocked, "A member is under task control, and the conversation has no task.", "Stop. The host must bind the conversation to an administrator's task.")
	TaskUnverified    = define("task_unverified", Blocked, "A task binding was attempted and did not succeed.", "Stop. The host must bind the task again.")
	TaskMismatch      = define("task_member_mismatch", Blocked, "The task is unknown, or has other members.", "Compare the task's members with the conversation's.")
	TaskScopeBlocked  = define("task_scope_blocked", Blocked, "A member of the task is no longer valid.", askAdmin)
	TaskPaused        = define("task_paused", Blocked, "The task is paused.", askAdmin)
	TaskCancelled     = define("task_cancelled", Blocked, "The task is cancelled.", askAdmin)
	TaskExpired       = define("task_expired", Blocked, "The task has expired.", askAdmin)
	TaskBinding       = define("task_binding_conflict", Conflict, "The conversation has another task, or already ran without one.", newConversation)
	TaskRunInactive   = define("task_run_inactive", Conflict, "The task's run has ended.", "Start a new turn.")
	TaskToolRefused   = define("task_tool_not_allowed", Refused, "The task does not list this tool.", "Report this; do not try another way.")
	TaskBudget        = define("task_write_budget_exhausted", Refused, "The task has no writes left.", "Report this; do not try another way.")
	TaskConcurrency   = define("task_concurrency_exhausted", Unavailable, "The task has as many calls running as it may.", repeatLater)
	TaskUnavailable   = define("task_unavailable", Unavailable, "The Hub cannot reach its task records.", repeatLater)
	TaskRecordInvalid = define("task_record_invalid", Blocked, "The Hub's record of the task is damaged.", askAdmin)
	TaskUncertain     = define("task_dispatch_uncertain", Unknown, "The Hub may have begun to dispatch the call.", neverRepeat)
	TaskUnsupported   = define("task_unsupported", Refused, "This Hub has no task control.", "The Hub must be upgraded for this.")
)

// Knowledge and artifacts.
var (
	KnowledgeDisabled    = define("knowledge_disabled", Refused, "The workspace has no knowledge configured.", "Go on without it. This does not mean that no such document exists.")
	KnowledgeUnavailable = define("knowledge_unavailable", Unavailable, "Retrieval failed.", "Search again later. This does not mean that nothing was found.")
	KnowledgeStale       = define("knowledge_reference_unavailable", Conflict, "The reference expired, or its document changed.", "Search again, and read from the first page.")
	UploadPending        = define("upload_pending", Pending, "The upload is recorded, and the Hub has not confirmed it.", "Repeat the same command later.")
)

package fault

import "fmt"

// Advice says what to do next. Its own words suit any front end, so they name no
// command or flag. A front end that has words of its own finds them by Format.
type Advice struct {
	Format string
	// Args can hold further Advice, and Names.
	Args []any
}

// Advise makes Advice.
func Advise(format string, args ...any) Advice { return Advice{format, args} }

// Name is an id or name within Advice, which a front end may have to quote.
type Name string

func (a Advice) String() string { return fmt.Sprintf(a.Format, a.Args...) }

// IsZero reports that there is no advice.
func (a Advice) IsZero() bool { return a.Format == "" }

// MarshalText gives the advice in its own words.
func (a Advice) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Advice for one situation, which the command line puts in terms of its commands.
const (
	GiveArgumentsAsObject     = "Pass it as the whole arguments."
	UseDoubleQuotes           = "JSON needs straight double quotes."
	LookForTheJob             = "Do not resubmit under a new id until an operator has looked for the job."
	AwaitHubUpgrade           = "Every delivery tries again, so the text arrives once the Hub is upgraded."
	RebindTask                = "Bind again with the administrator's task id."
	ChooseAnotherConversation = "Choose another conversation."
	PutColumnInID             = "Write it like refund-{order_id}."
	NameTheEncoding           = "Name the file's encoding, such as gbk, windows-1252 or utf-16le, or save it as CSV UTF-8."
	NameNoSheet               = "Name no sheet."
	PickASheet                = "Pick one sheet."
	GiveActionAnID            = "Give the action an id that stays the same when it is repeated."
	ListAllCalls              = "See the list of all calls."
	ResumeToAsk               = "A resume asks the Hub, and may run an approved call."
	RepairThenRepeat          = "The state shown is true but was not saved. Never use a new call id: an operator must check the store, then repeat the same call."
	ResumeInstead             = "Its turn has ended, so repeating the call cannot run it. Resume the invocation %s."
	SettleThenCallAnew        = "A person must settle it as not applied. Then search again and make a new call."
	LogInForNewConversation   = "Stop. A person must log in again, and start a new conversation."
	RestoreOrLogIn            = "Stop. If access was only switched off for a while, a person can restore the scope; otherwise they must log in again and start a new conversation."
	ScopeANewConversation     = "Stop. The host must lock a scope on a new conversation, before its first turn."
	RepeatOrForget            = "The login was kept. Try again; if the Hub is gone for good, remove the connection without revoking it."
	AddAConnection            = "A person must add a connection."
	NameAConnection           = "Name one, or make one current."
	DropFileStore             = "Do not ask for tokens to be kept in a file."
	CheckAppAndWorkspace      = "Check the app and workspace with the Hub's administrator."
	UploadWhenComplete        = "Upload it again once the file is complete, with a new id if it had one."
	GiveAnotherName           = "Give another name."
	ResumeRateLimited         = "To run them, resume the rate-limited calls too."
	DeliverOrForce            = "This may still be delivered. Deliver it later, or write it off by force."
	RenewUnlessSwitchedOff    = "Log in to it again, unless its app or workspace is only switched off."
	LogIn                     = "Log in again."
	SeeOpenItems              = "See the open items."
	AddFirstConnection        = "Add a connection."
	ReviewOpenItems           = "Review the open items."
	RestoreOrFindWriteOff     = "Restore the file from a backup. Without one, write the damaged conversation off."
	RestoreOrWriteOff         = "Restore the damaged file. Without a backup, check the Hub's audit and %s."
	FindTheFile               = "Check the store, which names the file and its fix."
	AbandonKeepingText        = "You can %s, which keeps the text."
	RestoreOrAbandon          = "If access was only switched off, %s. If the login was revoked, %s, which keeps the text."
	RevokeElsewhere           = "Without its tokens the Session cannot be revoked from here. Revoke it in the business system, then remove the connection without revoking it."
	UnlockOrUseFile           = "Start or unlock a keyring, or opt in to keeping tokens in a private file."
	RestoreOrSettle           = "Restore the file from a backup. Without one, check the Hub's audit, and settle the call under the file's name."
	MakeHomePrivate           = "Have the home's files made private again."
	KeepVolumePrivate         = "Kubernetes loosens the modes at each mount, unless fsGroupChangePolicy is OnRootMismatch. Set that, and have the home's files made private again."
	RenewIfExposed            = "If others could read the tokens, log in to each connection again, which revokes them."
	OpenInConversation        = "In conversation %q, %s: %s."
)

// ToOperator wraps advice that is given to the operator, who need not be told to stop.
const ToOperator = "%v"

// The operations that close an open item. Each takes Names.
const (
	CheckStore     = "check the store"
	RenewLogin     = "log in to %s again"
	RemoveLogin    = "remove the login %s"
	LogOut         = "log out of %s"
	Deliver        = "deliver the conversation %s"
	DeliverRefused = "send again what was refused of the conversation %s"
	RestoreScope   = "restore the scope of %s"
	Abandon        = "abandon the conversation %s"
	WriteOff       = "write off the conversation %s"
	WriteOffFolder = "write off the conversation in %s"
	CancelTurn     = "cancel the turn %s of the conversation %s"
	Resume         = "resume %s in the conversation %s"
	Settle         = "settle %s in the conversation %s as %s"
)

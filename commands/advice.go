package commands

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"bailinghub/core/fault"
)

// advise puts core's advice in terms of commands and flags. A command in it can be
// pasted into a POSIX shell, whatever the host put in its ids.
func advise(advice fault.Advice) string {
	if advice.Format == fault.ToOperator {
		return strings.TrimPrefix(advise(advice.Args[0].(fault.Advice)), "Stop. ")
	}
	args := make([]any, len(advice.Args))
	for i, arg := range advice.Args {
		switch arg := arg.(type) {
		case fault.Advice:
			args[i] = advise(arg)
		case fault.Name:
			args[i] = quote(string(arg))
		default:
			args[i] = arg
		}
	}
	return fmt.Sprintf(cmp.Or(commandLineAdvice()[advice.Format], advice.Format), args...)
}

var commandLineAdvice = sync.OnceValue(func() map[string]string {
	return map[string]string{
		fault.JobUnfinished.Advice:         "Run `bailinghub job wait` again. Do not submit the job under a new request id.",
		fault.ScopeUnconfirmed.Advice:      "Repeat the selection with --lock, or give `turn start` the --scope-revision that it printed.",
		fault.ScopeNeedsSelection.Advice:   "Run `bailinghub scope set` again.",
		fault.ScopeRequired.Advice:         "The host must run `bailinghub scope set KEY --lock` before a conversation's first turn.",
		fault.ConversationNotFound.Advice:  "See `bailinghub conversation list`.",
		fault.TurnNotFound.Advice:          "Run `bailinghub turn start` first.",
		fault.RunNotStarted.Advice:         "The host must repeat `bailinghub turn start`.",
		fault.Undelivered.Advice:           "Run `bailinghub sync` later.",
		fault.Undeliverable.Advice:         "Keep the text with `bailinghub archive export`, then run `bailinghub conversation abandon`.",
		fault.CallIDRequired.Advice:        "Add --call-id with an id that stays the same when this step is repeated.",
		fault.TooManyOpenCalls.Advice:      "Stop. A person must close some; see `bailinghub status`.",
		fault.AlreadySettled.Advice:        "See `bailinghub invocation inspect`.",
		fault.TaskRequired.Advice:          "Stop. The host must run `bailinghub task bind` with an administrator's task.",
		fault.TaskUnverified.Advice:        "Stop. The host must repeat `bailinghub task bind`.",
		fault.TaskMismatch.Advice:          "Compare the task with `bailinghub task members`.",
		fault.Usage.Advice:                 "See --help.",
		fault.HubBadResponse.Advice:        "Repeat the same command; if it persists, an operator must run `bailinghub doctor`.",
		fault.AccessWithdrawn.Advice:       "Stop. An administrator must restore access, then run `bailinghub scope restore`.",
		fault.ConnectionNotFound.Advice:    "See `bailinghub connection list`.",
		fault.LoginRequired.Advice:         "Stop. A person must run `bailinghub connection login`.",
		fault.ConnectionExists.Advice:      "Choose another name, or run `bailinghub connection remove` first.",
		fault.BindingChanged.Advice:        "Start a new conversation with a current connection. `bailinghub conversation continue OLD NEW` does that, and keeps this one's ids.",
		fault.ConnectionBusy.Advice:        "Deal with each item that is listed as open, or give them up with --force.",
		fault.LoginExpiring.Advice:         "A person must run `bailinghub connection login`.",
		fault.LoginIncomplete.Advice:       "Log in again. Without a browser on this machine, add --no-browser.",
		fault.TokensNotFound.Advice:        "Stop. An operator must run this where the keyring is in reach, or run `bailinghub connection login` if the tokens are gone.",
		fault.HomeNotFound.Advice:          "Check BAILINGHUB_HOME and the user that runs this. On a new machine, start with `bailinghub connection add`.",
		fault.KeyringUnavailable.Advice:    "Stop. An operator must unlock the keyring, or run `bailinghub doctor`.",
		fault.AuthorizationRequired.Advice: "Name one from the directory with authorization_ref (--ref).",
		fault.Reconciliation.Advice:        "Do not repeat this action under a new id. A person must check the business system, then run `bailinghub invocation settle`.",
		fault.TaskPaused.Advice:            "Stop. The task's administrator must act; `bailinghub task show` has its state.",
		fault.StorageError.Advice:          "Stop. An operator must run `bailinghub doctor`.",
		fault.GiveArgumentsAsObject:        "Pass it with --args or --args-file.",
		fault.UseDoubleQuotes:              "JSON needs straight double quotes, which PowerShell 5 strips: use --args-file or name=value.",
		fault.LookForTheJob:                "Do not resubmit under a new id until an operator has looked for the job with `bailinghub job list`.",
		fault.AwaitHubUpgrade:              "Every `bailinghub sync` tries again, so the text arrives once the Hub is upgraded.",
		fault.RebindTask:                   "Repeat `bailinghub task bind` with the administrator's task id.",
		fault.ChooseAnotherConversation:    "Give another --conversation.",
		fault.PutColumnInID:                "Write it like --id 'refund-{order_id}'.",
		fault.NameTheEncoding:              "Name the file's encoding, such as --encoding gbk, windows-1252 or utf-16le, or save it as CSV UTF-8.",
		fault.NameNoSheet:                  "Leave --sheet out.",
		fault.PickASheet:                   "Pick one with --sheet.",
		fault.GiveActionAnID:               "Add --id with an id that stays the same when this command is repeated.",
		fault.ListAllCalls:                 "See `bailinghub invocation list --all`.",
		fault.ResumeToAsk:                  "`bailinghub invocation resume` asks the Hub, and may run an approved call.",
		fault.RepairThenRepeat:             "The state shown is true but was not saved. Never use a new call id: an operator must run `bailinghub doctor`, then repeat the same command.",
		fault.ResumeInstead:                "Its turn has ended, so repeating the call cannot run it. Resume this invocation: `bailinghub invocation resume %s`.",
		fault.SettleThenCallAnew:           "A person must close it with `bailinghub invocation settle --outcome not-applied`. Then search again and make a new call.",
		fault.LogInForNewConversation:      "Stop. A person must run `bailinghub connection login`, and start a new conversation.",
		fault.RestoreOrLogIn:               "Stop. If access was only switched off for a while, a person can run `bailinghub scope restore`; otherwise they must log in again and start a new conversation.",
		fault.ScopeANewConversation:        "Stop. The host must run `bailinghub scope set KEY --lock` on a new conversation, before its first turn.",
		fault.RepeatOrForget:               "The login was kept. Repeat the command; if the Hub is gone for good, run `bailinghub connection remove --forget`.",
		fault.RepeatTheMove:                "Stop. If no move is running, an operator must repeat `bailinghub store move`.",
		fault.AskForTheCause:               "Check the database. `bailinghub status` names the cause.",
		fault.AddAConnection:               "A person must run `bailinghub connection add`.",
		fault.NameAConnection:              "Name one, or run `bailinghub connection use`.",
		fault.DropFileStore:                "Drop --allow-file-credential-store and BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE.",
		fault.CheckAppAndWorkspace:         "Check --app and --workspace with the Hub's administrator.",
		fault.UploadWhenComplete:           "Repeat the command once the file is complete, with a new --id if it had one.",
		fault.GiveAnotherName:              "Give another with --name.",
		fault.ResumeRateLimited:            "To run them, repeat this command with --rate-limited, and with --wait to stay until the limit has passed.",
		fault.DeliverOrForce:               "This may still be delivered. Run `bailinghub sync` later, or write it off with --force.",
		fault.RenewUnlessSwitchedOff:       "Run `bailinghub connection login` for it, unless its app or workspace is only switched off.",
		fault.LogIn:                        "Run `bailinghub connection login`.",
		fault.SeeOpenItems:                 "See `bailinghub status`.",
		fault.AddFirstConnection:           "Run `bailinghub connection add`.",
		fault.ReviewOpenItems:              "Run `bailinghub status`.",
		fault.RestoreOrFindWriteOff:        "Restore the file from a backup. Without one, `bailinghub conversation list` prints the command that writes a damaged conversation off.",
		fault.RestoreOrWriteOff:            "Restore the file that `bailinghub doctor` names. Without a backup, check the Hub's audit and run `%s`.",
		fault.FindTheFile:                  "Run `bailinghub doctor`, which names the file and its fix.",
		fault.AbandonKeepingText:           "Run `%s`, which keeps the text.",
		fault.RestoreOrAbandon:             "If access was only switched off, run `%s`. If the login was revoked, run `%s`, which keeps the text.",
		fault.RevokeElsewhere:              "Without its tokens the Session cannot be revoked from here. Revoke it in the business system, then run `bailinghub connection remove --forget`.",
		fault.UnlockOrUseFile:              "Start or unlock a keyring, or keep tokens in a private file with --allow-file-credential-store or BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE=true.",
		fault.RestoreOrSettle:              "Restore the file from a backup. Without one, check the Hub's audit, and run `bailinghub invocation settle NAME --outcome abandoned` with the file's name.",
		fault.MakeHomePrivate:              "Run `bailinghub doctor --fix`, which makes the home's own files private again.",
		fault.KeepVolumePrivate:            "Kubernetes loosens the modes again at each mount. Set `fsGroupChangePolicy: OnRootMismatch` in the pod's securityContext, and keep the home in a directory below the volume's top. Then run `bailinghub doctor --fix` once.",
		fault.RenewIfExposed:               "If others could read the tokens, run `bailinghub connection login` for each connection, which revokes them.",
		fault.OpenInConversation:           "In conversation %q, %s: run `%s`.",
		fault.CheckStore:                   "bailinghub doctor",
		fault.RenewLogin:                   "bailinghub connection login %s",
		fault.RemoveLogin:                  "bailinghub connection remove %s",
		fault.LogOut:                       "bailinghub connection logout %s",
		fault.Deliver:                      "bailinghub sync --conversation=%s",
		fault.DeliverRefused:               "bailinghub sync --retry-refused --conversation=%s",
		fault.RestoreScope:                 "bailinghub scope restore --conversation=%s",
		fault.Abandon:                      "bailinghub conversation abandon --conversation=%s",
		fault.WriteOff:                     "bailinghub conversation abandon --force --conversation=%s",
		fault.WriteOffFolder:               "bailinghub conversation abandon --force --folder %s",
		fault.CancelTurn:                   "bailinghub turn complete --status=cancelled --turn=%s --conversation=%s",
		fault.Resume:                       "bailinghub invocation resume %s --conversation=%s",
		fault.Settle:                       "bailinghub invocation settle %s --conversation=%s --outcome %s",
	}
})

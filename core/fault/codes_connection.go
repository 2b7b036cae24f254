package fault

// Connections and credentials.
var (
	ConnectionNotFound = define("connection_not_found", Blocked, "No connection has this name or key.", "See `bailinghub connection list`.")
	ConnectionRetiring = define("connection_retiring", Blocked, "The login is being removed or was replaced, so it takes no new turns.", "Start a new conversation with a current connection.")
	BindingChanged     = define("authorization_changed", Blocked, "A member was logged out, removed or replaced.", "Start a new conversation with a current connection.")
	LoginRequired      = define("login_required", Blocked, "The login has expired or was revoked.", "Stop. A person must run `bailinghub connection login`.")
	LoginLost          = define("login_lost", Blocked, "The answer to a token refresh never reached the disk.", "Stop. A person must run `bailinghub connection login`.")
	ConnectionExists   = define("connection_exists", Conflict, "The name belongs to a connection with another Hub, app or workspace.", "Choose another name, or run `bailinghub connection remove` first.")
	ConnectionBusy     = define("connection_has_open_work", Conflict, "Revoking the login would strand undelivered text, an approval or an unknown outcome.", "Deal with each item that `bailinghub status` lists, or give them up with --force.")
	LoginExpiring      = define("login_expiring", Blocked, "The login ends sooner than `--min-valid` asks.", "A person must run `bailinghub connection login`.")
	LoginDenied        = define("login_denied", Refused, "The person or the business system refused the login.", "Log in again with an account that may use this workspace.")
	LoginIncomplete    = define("login_incomplete", Blocked, "The browser could not be opened, or no consent arrived in time.", "Log in again. Without a browser on this machine, add --no-browser.")
	TokensNotFound     = define("tokens_not_found", Storage, "The keyring or the credential file does not show the login's tokens. They may only be out of reach, as macOS's keychain is under cron.", "Stop. An operator must run this where the keyring is in reach, or run `bailinghub connection login` if the tokens are gone.")
	HomeNotFound       = define("home_not_found", Storage, "A command that looks through the home found none at that path.", "Check BAILINGHUB_HOME and the user that runs this. On a new machine, start with `bailinghub connection add`.")
	KeyringUnavailable = define("keyring_unavailable", Storage, "The OS keyring is missing, locked or does not answer.", "Stop. An operator must unlock the keyring, or run `bailinghub doctor`.")
)

package fault

// Connections and credentials.
var (
	ConnectionNotFound = define("connection_not_found", Blocked, "No connection has this name or key.", "See the list of connections.")
	ConnectionRetiring = define("connection_retiring", Blocked, "The login is being removed or was replaced, so it takes no new turns.", "Start a new conversation with a current connection.")
	BindingChanged     = define("authorization_changed", Blocked, "A member was logged out, removed or replaced.", "Start a new conversation with a current connection.")
	LoginRequired      = define("login_required", Blocked, "The login has expired or was revoked.", "Stop. A person must log in to this connection again.")
	LoginLost          = define("login_lost", Blocked, "The answer to a token refresh never reached the disk.", "Stop. A person must log in to this connection again.")
	ConnectionExists   = define("connection_exists", Conflict, "The name belongs to a connection with another Hub, app or workspace.", "Choose another name, or remove that connection first.")
	ConnectionBusy     = define("connection_has_open_work", Conflict, "Revoking the login would strand an open turn, undelivered text, an approval or an unknown outcome.", "Finish the open work, or give it up by force.")
	LoginExpiring      = define("login_expiring", Blocked, "The login ends sooner than was asked for.", "A person must renew the login.")
	LoginDenied        = define("login_denied", Refused, "The person or the business system refused the login.", "Log in again with an account that may use this workspace.")
	IdentityMismatch   = define("identity_mismatch", Blocked, "Another person logged in than the one expected. No connection was changed.", "Stop. The expected person must log in, with their own account.")
	LoginIncomplete    = define("login_incomplete", Blocked, "The browser could not be opened, or no consent arrived in time.", "Log in again. Without a browser on this machine, open the address elsewhere.")
	TokensNotFound     = define("tokens_not_found", Storage, "The keyring or the credential file does not show the login's tokens. They may only be out of reach, as macOS's keychain is under cron.", "Stop. An operator must run this where the keyring is in reach, or log in again if the tokens are gone.")
	HomeNotFound       = define("home_not_found", Storage, "A command that looks through the home found none at that path.", "Check BAILINGHUB_HOME and the user that runs this. On a new machine, start by adding a connection.")
	KeyringUnavailable = define("keyring_unavailable", Storage, "The OS keyring is missing, locked or does not answer.", "Stop. An operator must unlock the keyring.")
)

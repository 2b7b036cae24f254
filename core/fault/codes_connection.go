package fault

// Connections and credentials.
var (
	ConnectionNotFound = define("connection_not_found", Blocked, "No connection has this name or key.", "See `bailinghub connection list`.")
	ConnectionRetiring = define("connection_retiring", Blocked, "The login is being removed or was replaced, so it takes no new turns.", "Start a new conversation with a current connection.")
	BindingChanged     = define("authorization_changed", Blocked, "A member was logged out, removed or replaced.", "Start a new conversation with a current connection.")
	LoginRequired      = define("login_required", Blocked, "The login has expired or was revoked.", "Stop. A person must run `bailinghub connection login`.")
	LoginLost          = define("login_lost", Blocked, "The answer to a token refresh never reached the disk.", "Stop. A person must run `bailinghub connection login`.")
)

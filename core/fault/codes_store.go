package fault

// Failures of a store in a database, and of a move.
var (
	StoreUnavailable = define("store_unavailable", Storage, "The store's database cannot be reached or used. Nothing falls back to files.", "Repeat the same command later, with the same ids. If it persists, an operator must check the database.")
	StoreKey         = define("store_key", Storage, "The store key is missing, malformed, or not the one that encrypted the store.", "Stop. An operator must give BAILINGHUB_STORE_KEY or BAILINGHUB_STORE_KEY_FILE the store's key.")
	StoreMoved       = define("store_moved", Storage, "The store was moved, or is part of a move that has not finished.", "Stop. An operator must point BAILINGHUB_STORE or BAILINGHUB_HOME at the new place.")
	StoreNotEmpty    = define("store_not_empty", Conflict, "The target of a move already holds something.", "Choose an empty directory, or another store in the database.")
)

// Advice on stores that a front end may put in its own terms.
const (
	RepeatTheMove     = "Stop. If no move is running, an operator must repeat it."
	CheckStoreAddress = "If you have logged in before, check the database and the store that BAILINGHUB_STORE names."
	AskForTheCause    = "Check the database. Any other operation names the cause."
)

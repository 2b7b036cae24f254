package ledger

import (
	"crypto/rand"

	"bailinghub/core/digests"
	"bailinghub/core/hostid"
)

// Owner says who runs the turns of a call's conversation.
type Owner string

// A host runs its own turns. The commands `call`, `mcp` and `batch` run theirs.
const (
	ByHost Owner = ""
	ByCall Owner = "call"
	ByMCP  Owner = "mcp"
	// ByBatch owns conversations only. Its calls are ByCall, since the two share their ids.
	ByBatch Owner = "batch"
)

// ID is a host's name for a call, with the reach in which that name is unique.
type ID struct {
	Owner Owner
	// Space is a host's conversation, or what a set of MCP servers shares. It is
	// empty for `call`, whose ids are unique in the store.
	Space string
	// Turn is set for a host's call only.
	Turn string
	Name string
}

// Invocation is the id under which the Hub first gets the call. It follows from
// the host's id alone, so the Hub refuses a second run even if this store has
// forgotten the first. Stored calls depend on this exact derivation.
func (id ID) Invocation() string {
	if id.Owner == ByCall {
		return digests.Of("invocation", "call/1/"+id.Name, "1", "call")
	}
	return digests.Of("invocation", id.Space, id.Turn, id.Name)
}

// Key is shared by the ids that could be mistaken for each other. A host's calls
// need no such care, since the duplicate guard covers their whole turn.
func (id ID) Key() string {
	if id.Owner != ByHost {
		id.Name = hostid.Plain(id.Name)
	}
	return RecordName(id.Invocation())
}

// Corrected returns the invocation id that follows one which the Hub rejected
// before dispatch. It too can be derived again by a store that has forgotten it.
func Corrected(rejected string) string {
	return RecordName(rejected) + digests.Of("corrected", rejected)[nameLength:]
}

// Reread returns an invocation id that the Hub has never seen, so that it reads
// afresh instead of answering from its record.
func Reread(earlier string) string {
	return RecordName(earlier) + digests.Of(rand.Text())[nameLength:]
}

// Disposable reports an owner whose conversations hold nothing that its ids need.
func (o Owner) Disposable() bool { return o == ByCall || o == ByBatch }

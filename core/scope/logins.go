package scope

import (
	"context"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
)

// Logins reads the part of the registry that concerns these members.
func (g Group) Logins(ctx context.Context, members []conversation.Member) (connection.Registry, error) {
	keys := make([]string, len(members))
	for i, member := range members {
		keys[i] = member.Key
	}
	return g.Connections.Lookup(ctx, keys...)
}

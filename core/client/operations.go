package client

import (
	"context"
	"iter"
	"slices"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/job"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

// Sync delivers what one conversation has saved. It runs no business action.
func (c *Client) Sync(ctx context.Context, conversationID string, options delivery.Options) (*delivery.Result, error) {
	options.RequireAll = true
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*delivery.Result, error) {
		result, err := operator.Sync(ctx, g, options)
		return &result, err
	})
}

// SyncAll is Sync for every conversation with undelivered work.
func (c *Client) SyncAll(ctx context.Context, options delivery.Options) ([]operator.Row[delivery.Result], error) {
	options.RequireAll = true
	return everywhere(ctx, c, func(home operator.Home) ([]operator.Row[delivery.Result], error) { return home.SyncAll(ctx, options) })
}

// Unknown reports that nothing at all is stored under a conversation id.
func (c *Client) Unknown(ctx context.Context, conversationID string) bool {
	_, err := inConversation(ctx, c, conversationID, func(g scope.Group) (any, error) { return g.Existing(ctx) })
	return fault.Is(err, fault.ConversationNotFound)
}

// ArchiveStatus says what is delivered and, given the host's history, what is missing.
func (c *Client) ArchiveStatus(ctx context.Context, conversationID string, history []archive.Message) (*archive.Status, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*archive.Status, error) {
		status, err := archive.Check(ctx, g, history)
		return &status, err
	})
}

// AllArchiveStatuses is ArchiveStatus for every conversation.
func (c *Client) AllArchiveStatuses(ctx context.Context) ([]operator.Row[archive.Status], error) {
	return sweep(ctx, c, operator.Everything, func(g scope.Group) (archive.Status, error) { return archive.Check(ctx, g, nil) })
}

// Transcript reads a conversation's local archive, without holding it all in memory.
func (c *Client) Transcript(ctx context.Context, conversationID string) (iter.Seq2[archive.Entry, error], error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (iter.Seq2[archive.Entry, error], error) {
		return archive.Export(ctx, g.Conversation)
	})
}

// Status lists everything that needs a person. With live it also asks the Hub about each login.
func (c *Client) Status(ctx context.Context, live bool) (*operator.Status, error) {
	return everywhere(ctx, c, func(home operator.Home) (*operator.Status, error) { return home.Status(ctx, live) })
}

// Log lists writes from local records, oldest first. Beside an error, the entries
// are nil unless they are only incomplete.
func (c *Client) Log(ctx context.Context, filter operator.LogFilter) ([]operator.LogEntry, error) {
	return everywhere(ctx, c, func(home operator.Home) ([]operator.LogEntry, error) { return home.Log(ctx, filter) })
}

// Conversations lists those in a state, or all for "", the latest last. One that
// cannot be read is always listed.
func (c *Client) Conversations(ctx context.Context, state string) ([]operator.Row[operator.Summary], error) {
	type row = operator.Row[operator.Summary]
	rows, err := sweep(ctx, c, operator.Everything, func(g scope.Group) (operator.Summary, error) { return operator.Summarize(ctx, g) })
	rows = slices.DeleteFunc(rows, func(r row) bool { return state != "" && r.Err == nil && r.Result.State != state })
	slices.SortStableFunc(rows, func(a, b row) int { return a.Result.UpdatedAt.Compare(b.Result.UpdatedAt) })
	return rows, err
}

// Abandon closes a conversation, and writes off what can never be delivered.
func (c *Client) Abandon(ctx context.Context, conversationID string, force bool) (operator.Summary, error) {
	return everywhere(ctx, c, func(home operator.Home) (operator.Summary, error) {
		g, err := scope.Open(home.Connections, conversationID)
		if err != nil {
			return operator.Summary{}, err
		}
		return operator.Abandon(ctx, g, force)
	})
}

// WriteOff gives up the damaged conversation in a folder, whose id cannot be read.
func (c *Client) WriteOff(ctx context.Context, folder string) (operator.Summary, error) {
	return everywhere(ctx, c, func(home operator.Home) (operator.Summary, error) { return home.WriteOff(ctx, folder) })
}

// AbandonAll abandons the conversations that are blocked or refused, and still are when asked once more.
func (c *Client) AbandonAll(ctx context.Context, dryRun bool) ([]operator.Row[operator.Summary], error) {
	return everywhere(ctx, c, func(home operator.Home) ([]operator.Row[operator.Summary], error) {
		return home.AbandonAll(ctx, dryRun)
	})
}

// Prune deletes the local text of old conversations in which nothing is open.
func (c *Client) Prune(ctx context.Context, options operator.PruneOptions) ([]operator.Row[operator.Pruned], error) {
	if _, err := c.logins(ctx); fault.Is(err, fault.StorageError) && !options.DryRun {
		conversation.FreeRoom(ctx, c.connections.Store)
	}
	return everywhere(ctx, c, func(home operator.Home) ([]operator.Row[operator.Pruned], error) { return home.Prune(ctx, options) })
}

// DoctorOptions is what the caller of Doctor decides.
type DoctorOptions struct {
	// FileCredentials says that the next login would not need the keyring.
	FileCredentials bool
	// MakePrivate first puts right the modes of the home's own files.
	MakePrivate bool
}

// Doctor checks the store, the keyring, each Hub and each login. It runs even where
// nothing else can.
func (c *Client) Doctor(ctx context.Context, options DoctorOptions) ([]operator.Check, error) {
	exam := operator.Examination{Dir: c.home, FileCredentials: options.FileCredentials || c.database != nil, MakePrivate: options.MakePrivate}
	return c.operator(ctx).Doctor(ctx, exam)
}

// Jobs works with the jobs of one Client Token on one route.
func (c *Client) Jobs(settings job.Settings) (*job.Service, error) {
	return job.New(settings, c.connections.Transport, c.connections.Store)
}

package client

import (
	"context"

	"bailinghub/core/artifact"
	"bailinghub/core/catalog"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/knowledge"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/turn"
)

// TurnID names a turn by the host's own ids.
type TurnID struct{ Conversation, Turn string }

func inTurn[T any](ctx context.Context, c *Client, id TurnID, run func(scope.Group) (T, error)) (T, error) {
	return inConversation(ctx, c, id.Conversation, func(g scope.Group) (result T, err error) {
		if err := hostid.Check("turn id", id.Turn); err != nil {
			return result, err
		}
		return run(g)
	})
}

// StartTurn saves the user's message, and returns the model's prompt and tools.
func (c *Client) StartTurn(ctx context.Context, id TurnID, request turn.StartRequest) (*turn.Started, error) {
	request.Turn = id.Turn
	return inTurn(ctx, c, id, func(g scope.Group) (*turn.Started, error) { return turn.Start(ctx, g, request) })
}

// AddedMessage is what became of further visible text.
type AddedMessage struct {
	Mode     string `json:"mode"`
	Replayed bool   `json:"replayed"`
	Saved    bool   `json:"saved"`
}

// AddMessage archives further visible text of this kind, once for each messageID.
func (c *Client) AddMessage(ctx context.Context, id TurnID, messageID, kind, content string) (*AddedMessage, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*AddedMessage, error) {
		mode, replayed, err := turn.AddMessage(ctx, g, id.Turn, messageID, kind, content)
		if err != nil {
			return nil, err
		}
		return &AddedMessage{mode, replayed, mode == "business" && !text.Blank(content)}, nil
	})
}

// CompleteTurn ends a turn, and delivers its completions and archive.
func (c *Client) CompleteTurn(ctx context.Context, id TurnID, request turn.CompleteRequest) (*turn.Completed, error) {
	request.Turn = id.Turn
	return inTurn(ctx, c, id, func(g scope.Group) (*turn.Completed, error) { return turn.Complete(ctx, g, request) })
}

// Turn describes a turn without asking the Hub. With no turn id it takes the open one.
func (c *Client) Turn(ctx context.Context, id TurnID) (*turn.View, error) {
	return inConversation(ctx, c, id.Conversation, func(g scope.Group) (*turn.View, error) { return turn.Show(ctx, g, id.Turn) })
}

// SearchTools finds tools and makes them callable.
func (c *Client) SearchTools(ctx context.Context, id TurnID, request turn.SearchRequest) (*turn.Found, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*turn.Found, error) { return turn.Search(ctx, g, id.Turn, request) })
}

// LoadTools makes known tools callable, and keeps them listed for the turn.
func (c *Client) LoadTools(ctx context.Context, id TurnID, request turn.LoadRequest) (*turn.Found, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*turn.Found, error) { return turn.Load(ctx, g, id.Turn, request) })
}

// Tools lists what to offer a model, without asking the Hub.
func (c *Client) Tools(ctx context.Context, id TurnID, format catalog.Format) (turn.Tools, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (turn.Tools, error) { return turn.ListTools(ctx, g, id.Turn, format) })
}

// Tool returns one loaded declaration.
func (c *Client) Tool(ctx context.Context, id TurnID, name, ref string) (*catalog.Definition, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*catalog.Definition, error) { return turn.ShowTool(ctx, g, id.Turn, name, ref) })
}

// SearchKnowledge searches one member's reference documents.
func (c *Client) SearchKnowledge(ctx context.Context, id TurnID, query knowledge.Query) (*knowledge.Answer[hub.Hints], error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*knowledge.Answer[hub.Hints], error) {
		return knowledge.Search(ctx, g, id.Turn, query)
	})
}

// ReadKnowledge reads a page of a document that this turn's search found.
func (c *Client) ReadKnowledge(ctx context.Context, id TurnID, page knowledge.Page) (*knowledge.Answer[hub.Page], error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*knowledge.Answer[hub.Page], error) { return knowledge.Read(ctx, g, id.Turn, page) })
}

// Upload publishes an image at a public, permanent URL.
func (c *Client) Upload(ctx context.Context, id TurnID, request artifact.Request) (*artifact.Uploaded, error) {
	request.Turn = id.Turn
	return inTurn(ctx, c, id, func(g scope.Group) (*artifact.Uploaded, error) { return artifact.Upload(ctx, g, request) })
}

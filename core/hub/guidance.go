package hub

import (
	"context"
	"net/url"
)

// Guidance is the long text that says how to use a tool.
type Guidance struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitzero"`
}

type toolDetail struct {
	Schema   string   `json:"schema_version"`
	Route    string   `json:"route"`
	Revision string   `json:"capability_revision"`
	Tool     Tool     `json:"tool"`
	Guidance Guidance `json:"usage_guidance"`
}

func (d toolDetail) valid() bool { return validTools([]Tool{d.Tool}) }

// UsageGuidance reads the guidance of a tool that declares some. The request carries no content.
func (c *Client) UsageGuidance(ctx context.Context, name, revision string) (Guidance, error) {
	query := url.Values{"route": {c.Workspace}, "capability_revision": {revision}}
	detail, err := fetch[toolDetail](ctx, c, "tool detail", call{path: agentAPI + "/tools/" + url.PathEscape(name) + "?" + query.Encode()})
	if err == nil && (detail.Schema != "bailing.agent-tool-detail.v1" || detail.Route != c.Workspace || detail.Revision != revision || detail.Tool.Name != name) {
		return Guidance{}, foreign("tool detail")
	}
	return detail.Guidance, err
}

package hub

import "context"

// The Hub's limits on an archive and on one batch of its events.
const (
	MaxArchiveEvents = 20000
	MaxArchiveBytes  = 16 << 20
	MaxBatchEvents   = 50
	MaxBatchBytes    = 256 << 10
)

// The kinds of archive event.
const (
	TurnStart        = "turn_start"
	UserMessage      = "user_message"
	AssistantMessage = "assistant_message"
	RunLink          = "run_link"
	TurnEnd          = "turn_end"
)

const audits = agentAPI + "/conversation-audits"

// Event is one entry of a conversation's archive.
type Event struct {
	ID        string `json:"event_id"`
	Sequence  int    `json:"sequence"`
	TurnID    string `json:"client_turn_id"`
	Kind      string `json:"kind"`
	Content   string `json:"content,omitempty"`
	RunID     string `json:"run_id,omitempty"`
	SessionID string `json:"member_session_id,omitempty"`
	Status    string `json:"status,omitempty"`
}

// ArchiveMember is one authorization of an archive.
type ArchiveMember struct {
	SessionID string `json:"session_id"`
	App       string `json:"client_app_id"`
	Route     string `json:"route"`
	Label     string `json:"label"`
}

// ArchiveRequest creates an archive. A repeat must be equal, labels included.
type ArchiveRequest struct {
	ClientID       string
	ConversationID string
	Members        []ArchiveMember
	CrossSystem    bool
}

// Archive is the Hub's header of an archive.
type Archive struct {
	Schema   string `json:"schema"`
	ID       string `json:"conversation_id"`
	ClientID string `json:"client_archive_id"`
	State    string `json:"state"`
	Last     int    `json:"last_sequence"`
}

func (a Archive) valid() bool {
	return a.Schema == "bailing.agent-conversation-audit.v1" && IsUUID(a.ID) && a.Last >= 0 && (a.State == "ready" || a.State == "enrolling")
}

// CreateArchive makes this Session the archive's writer.
func (c *Client) CreateArchive(ctx context.Context, request ArchiveRequest) (Archive, error) {
	body := map[string]any{"client_archive_id": request.ClientID, "client_conversation_id": request.ConversationID}
	if request.CrossSystem {
		body["schema"], body["members"] = "bailing.agent-conversation-audit-create.v2", request.Members
	} else {
		sessions, labels := []string{}, map[string]string{}
		for _, member := range request.Members {
			sessions, labels[member.SessionID] = append(sessions, member.SessionID), member.Label
		}
		body["route"], body["member_session_ids"], body["member_labels"] = c.Workspace, sessions, labels
	}
	archive, err := fetch[Archive](ctx, c, "archive header", call{path: audits, body: body})
	if err == nil && archive.ClientID != request.ClientID {
		return Archive{}, foreign("archive")
	}
	return archive, err
}

// ConfirmArchive confirms this Session as a member.
func (c *Client) ConfirmArchive(ctx context.Context, id string) error {
	archive, err := fetch[Archive](ctx, c, "archive header", call{path: audits + "/" + id + "/confirm", body: struct{}{}})
	if err == nil && archive.ID != id {
		return foreign("archive")
	}
	return err
}

type acknowledgement struct {
	Schema string `json:"schema"`
	ID     string `json:"conversation_id"`
	Last   int    `json:"last_sequence"`
}

func (a acknowledgement) valid() bool { return a.Schema == "bailing.agent-conversation-audit-ack.v1" }

// AppendEvents sends one batch and returns the archive's last sequence, which
// a replay can leave beyond the batch.
func (c *Client) AppendEvents(ctx context.Context, id string, events []Event) (int, error) {
	request := call{path: audits + "/" + id + "/events", body: map[string]any{"events": events}}
	for _, event := range events {
		request.size += len(event.Content)
	}
	ack, err := fetch[acknowledgement](ctx, c, "acknowledgement", request)
	if err == nil && (ack.ID != id || ack.Last < events[len(events)-1].Sequence) {
		return 0, foreign("acknowledgement")
	}
	return ack.Last, err
}

type archiveCapabilities struct {
	Schema       string `json:"schema"`
	CrossBinding bool   `json:"cross_binding_members"`
	Bindings     string `json:"member_bindings"`
}

func (a archiveCapabilities) valid() bool { return a.Schema != "" }

// HasCrossSystemArchive asks whether one archive can span apps and workspaces.
func (c *Client) HasCrossSystemArchive(ctx context.Context) (bool, error) {
	a, err := fetch[archiveCapabilities](ctx, c, "capability list", call{path: audits + "/capabilities"})
	return a == archiveCapabilities{"bailing.agent-conversation-audit-capabilities.v1", true, "session-client-route.v1"}, unlessUnsupported(err)
}

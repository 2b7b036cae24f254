package hub

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"bailinghub/core/fault"
)

// MaxArtifactBytes is the largest image that any workspace takes.
const MaxArtifactBytes = 6 << 20

// ArtifactMetadata describes an upload. A repeat must be equal in every field.
type ArtifactMetadata struct {
	Name           string `json:"name"`
	MIME           string `json:"mime"`
	Bytes          int    `json:"bytes"`
	SHA256         string `json:"sha256"`
	ConversationID string `json:"client_conversation_id"`
	TurnID         string `json:"client_turn_id"`
	RunID          string `json:"run_id,omitempty"`
}

type artifactReceipt struct {
	Schema    string `json:"schema_version"`
	ID        string `json:"upload_id"`
	Workspace string `json:"workspace"`
	SessionID string `json:"session_id"`
	State     string `json:"state"`
	URL       string `json:"url"`
	ArtifactMetadata
}

func (r artifactReceipt) valid() bool {
	u, err := url.Parse(r.URL)
	public := err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && len(r.URL) <= 2048 && !strings.ContainsAny(r.URL, "?#")
	return r.Schema == "bailing.agent-artifact.v1" && (r.State == "ready" && public || r.State == "pending" && r.URL == "")
}

// UploadArtifact publishes an image and returns its URL, which never expires.
func (c *Client) UploadArtifact(ctx context.Context, id string, metadata ArtifactMetadata, image *io.SectionReader) (string, error) {
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return "", err
	}
	header := http.Header{"Content-Type": {metadata.MIME}, "X-Bailing-Artifact": {base64.RawURLEncoding.EncodeToString(encoded)}}
	return c.artifact(ctx, id, metadata, call{file: image, header: header, timeout: 2 * time.Minute})
}

// LookUpArtifact returns the URL of an earlier upload, or "" if it must be sent again.
func (c *Client) LookUpArtifact(ctx context.Context, id string, metadata ArtifactMetadata) (string, error) {
	url, err := c.artifact(ctx, id, metadata, call{})
	if RefusedWith(err, "artifact_not_found") {
		return "", nil
	}
	return url, err
}

func (c *Client) artifact(ctx context.Context, id string, metadata ArtifactMetadata, request call) (string, error) {
	request.path = c.workspacePath("/artifacts/" + id)
	r, err := fetch[artifactReceipt](ctx, c, "upload receipt", request)
	if err == nil && (r.ID != id || r.Workspace != c.Workspace || r.SessionID != c.SessionID || r.ArtifactMetadata != metadata) {
		return "", foreign("upload")
	}
	return r.URL, withUploadAdvice(err)
}

// uploadRefusals has what happened and what to do, by the Hub's code.
var uploadRefusals = map[string]struct{ cause, advice string }{
	"artifact_upload_disabled":  {"uploads are switched off for this workspace", "An administrator must switch uploads on, with a storage bucket."},
	"artifact_too_large":        {"the image is larger than this workspace takes", "Upload a smaller image, with a new id if it had one."},
	"artifact_type_not_allowed": {"this workspace does not take this type of image", "Convert the image to a type that its administrator allows, with a new id if it had one."},
	"artifact_storage_changed":  {"the Hub's storage was changed during this upload", "Upload it again with a new id."},
}

func withUploadAdvice(err error) error {
	if err == nil {
		return nil
	}
	refusal, known := uploadRefusals[fault.From(err).HubCode]
	if !known {
		return err
	}
	failure := fault.From(err).Next(refusal.advice)
	failure.Message = refusal.cause + " (" + failure.HubCode + ")"
	return failure
}

package sandbox

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

const maxArtifactBytes = 6 * mebibyte

// ArtifactMetadata is what a client says about a file that it uploads.
type ArtifactMetadata struct {
	Name                 string `json:"name"`
	MIME                 string `json:"mime"`
	Bytes                int    `json:"bytes"`
	SHA256               string `json:"sha256"`
	ClientConversationID string `json:"client_conversation_id"`
	ClientTurnID         string `json:"client_turn_id"`
	RunID                string `json:"run_id,omitempty"`
}

// Upload is a stored file.
type Upload struct {
	UploadID  string `json:"upload_id"`
	Workspace string `json:"workspace"`
	SessionID string `json:"session_id"`
	URL       string `json:"url"`
	ArtifactMetadata
}

// Artifact is an upload and the account that made it.
type Artifact struct {
	Upload
	Account string `json:"account"`
}

type artifact struct {
	Artifact
	content []byte
}

func (a *artifact) receipt() any {
	return struct {
		SchemaVersion string `json:"schema_version"`
		Upload
		State      string `json:"state"`
		Visibility string `json:"visibility"`
		NextAction string `json:"next_action"`
	}{schema("agent-artifact"), a.Upload, "ready", "public", "use_url"}
}

func readArtifactMetadata(header string) (ArtifactMetadata, bool) {
	var value any
	text, err := base64.RawURLEncoding.DecodeString(header)
	if err != nil || len(header) > 4096 || json.Unmarshal(text, &value) != nil {
		return ArtifactMetadata{}, false
	}
	f := readFields(value, "name", "mime", "bytes", "sha256", "client_conversation_id", "client_turn_id", "run_id")
	m := ArtifactMetadata{
		Name:                 f.text("name", func(s string) bool { return lineUpTo(128)(s) && !strings.ContainsAny(s, `/\`) }),
		MIME:                 f.text("mime", oneOf("image/png", "image/jpeg", "image/webp")),
		Bytes:                f.integer("bytes", 1, maxArtifactBytes),
		SHA256:               f.text("sha256", isHex64),
		ClientConversationID: f.text("client_conversation_id", lineUpTo(128)),
		ClientTurnID:         f.text("client_turn_id", lineUpTo(128)),
		RunID:                f.optionalText("run_id", func(s string) bool { return isUUID(s) && s == strings.ToLower(s) }),
	}
	return m, !f.failed()
}

func imageType(content []byte) string {
	switch {
	case bytes.HasPrefix(content, []byte("\x89PNG\r\n\x1a\n")):
		return "image/png"
	case bytes.HasPrefix(content, []byte("\xff\xd8\xff")):
		return "image/jpeg"
	case len(content) >= 12 && string(content[:4]) == "RIFF" && string(content[8:12]) == "WEBP":
		return "image/webp"
	}
	return ""
}

func (h *Hub) checkUpload(x *exchange, m ArtifactMetadata) error {
	mismatch := refuse(http.StatusBadRequest, "artifact_content_mismatch", "")
	switch length := x.request.ContentLength; {
	case x.request.Header.Get("Content-Type") != m.MIME, length > 0 && length != int64(m.Bytes), x.size < m.Bytes:
		return mismatch
	case x.size > m.Bytes:
		return refuse(http.StatusRequestEntityTooLarge, "artifact_too_large", "")
	}
	w, err := h.openWorkspace(x.session, x.route, 0)
	if err != nil {
		return err
	}
	switch r := h.runs.get(m.RunID); {
	case !h.switches.artifacts || h.switches.workspaces[w.Route] == modeRuntimeOff:
		return refuse(http.StatusForbidden, "artifact_upload_disabled", "")
	case sha256Hex(x.raw) != m.SHA256:
		return mismatch
	case imageType(x.raw) != m.MIME, w.UploadTypes != nil && !slices.Contains(w.UploadTypes, m.MIME):
		return refuse(http.StatusUnsupportedMediaType, "artifact_type_not_allowed", "")
	case m.Bytes > w.UploadMaxBytes:
		return refuse(http.StatusRequestEntityTooLarge, "artifact_too_large", "")
	case m.RunID == "":
	case r == nil || !r.belongsTo(x.session, x.route) || r.ClientConversationID != m.ClientConversationID:
		return refuse(http.StatusForbidden, "artifact_run_mismatch", "")
	case r.ClientTurnID != m.ClientTurnID:
		return refuse(http.StatusForbidden, "artifact_run_turn_mismatch", "")
	}
	return nil
}

func (h *Hub) uploadArtifact(x *exchange) (any, error) {
	m, ok := readArtifactMetadata(x.request.Header.Get("X-Bailing-Artifact"))
	if !ok {
		return nil, refuse(http.StatusBadRequest, "artifact_invalid_request", "")
	}
	if err := h.checkUpload(x, m); err != nil {
		return nil, err
	}
	key := scoped{owner: x.session.id, name: x.id}
	if earlier := h.artifacts.get(key); earlier != nil {
		if earlier.ArtifactMetadata != m || earlier.Workspace != x.route {
			return nil, conflict("artifact_conflict", "")
		}
		return earlier.receipt(), nil
	}
	name := newSecret("") + "." + strings.TrimPrefix(m.MIME, "image/")
	a := &artifact{content: x.raw, Artifact: Artifact{Account: x.session.account, Upload: Upload{
		UploadID: x.id, Workspace: x.route, SessionID: x.session.id, URL: x.origin() + filesPath + name, ArtifactMetadata: m,
	}}}
	h.artifacts.add(key, a)
	h.files[name] = a
	return a.receipt(), nil
}

func (h *Hub) lookupArtifact(x *exchange) (any, error) {
	if _, err := h.openWorkspace(x.session, x.route, 0); err != nil {
		return nil, err
	}
	if a := h.artifacts.get(scoped{owner: x.session.id, name: x.id}); a != nil && a.Workspace == x.route {
		return a.receipt(), nil
	}
	return nil, refuse(http.StatusNotFound, "artifact_not_found", "")
}

func (h *Hub) serveFile(w http.ResponseWriter, r *http.Request) {
	var a *artifact
	h.locked(func() { a = h.files[r.PathValue("name")] })
	if a == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	writeBody(w, http.StatusOK, a.MIME, a.content)
}

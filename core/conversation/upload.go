package conversation

import "bailinghub/core/hub"

// upload is what was sent with an artifact, which a repeat must equal.
type upload struct {
	Name           string `json:"name"`
	MIME           string `json:"mime"`
	Bytes          int    `json:"bytes"`
	SHA256         string `json:"sha256"`
	ConversationID string `json:"client_conversation_id"`
	TurnID         string `json:"client_turn_id"`
	RunID          string `json:"run_id,omitempty"`
}

// Upload finds what was recorded of an artifact, or returns nil.
func (s *State) Upload(id string) (*hub.ArtifactMetadata, error) {
	found, err := s.entry("upload-" + id)
	return (*hub.ArtifactMetadata)(found.Upload), err
}

// RecordUpload must precede the upload's first byte.
func (tx *Tx) RecordUpload(id string, metadata hub.ArtifactMetadata) {
	tx.journal("upload-"+id, entry{Upload: (*upload)(&metadata)})
}

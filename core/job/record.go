package job

import (
	"context"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

// record is what one request id was used for. It is saved before the request
// is sent, so without a JobID the Hub may or may not have the job.
type record struct {
	RequestID string `json:"request_id"`
	Route     string `json:"route"`
	// Both digests are keyed by the Client Token, which is never stored.
	TokenDigest   string    `json:"token_digest"`
	ContentDigest string    `json:"content_digest"`
	SubmittedAt   time.Time `json:"submitted_at"`
	JobID         string    `json:"job_id,omitzero"`
	// Status is the one that came with the JobID.
	Status string `json:"status,omitzero"`
}

var records = stores.Kind[record]{Schema: "bailinghub.job", Version: 1, Limit: 8 << 10}

// dir is per Hub, because a request id is unique across all of a Hub's clients.
func (s *Service) dir() string { return "jobs/" + digests.Of(s.hub.URL)[:32] }

// key ignores case and accents, as the Hub's database does. Whatever else its
// collation ignores shows in the spelling of its answer.
func (s *Service) key(requestID string) string {
	folded := strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036F' {
			return -1
		}
		return r
	}, norm.NFD.String(strings.ToLower(requestID)))
	return s.dir() + "/" + digests.Of(folded)
}

func (s *Service) newRecord(r hub.JobRequest) record {
	return record{
		RequestID:     r.RequestID,
		Route:         r.Route,
		TokenDigest:   digests.Keyed(s.hub.Token, "token", r.RequestID),
		ContentDigest: digests.Keyed(s.hub.Token, "content", r.RequestID, string(r.Metadata), r.Input),
		SubmittedAt:   time.Now().UTC(),
	}
}

// earlier loads the record of wanted's request id, and refuses one that was
// made for anything else.
func (s *Service) earlier(ctx context.Context, wanted record) (found record, exists bool, err error) {
	found, revision, err := records.Load(ctx, s.store, s.key(wanted.RequestID))
	var conflict *fault.Error
	switch {
	case err != nil || revision == 0:
		return record{}, false, err
	case found.RequestID != wanted.RequestID:
		conflict = fault.IDConflict.New("the Hub would take this request id for %q, which is in use", found.RequestID).
			Next("Use a request id that differs by more than case or accents.")
	case found.TokenDigest != wanted.TokenDigest:
		conflict = fault.IDConflict.New("this request id was used with another Client Token").
			Next(fault.LookForTheJob)
	case found.Route != wanted.Route:
		conflict = fault.IDConflict.New("this request id was used on another route")
	case found.ContentDigest != wanted.ContentDigest:
		conflict = fault.IDConflict.New("this request id was used with other input or metadata")
	default:
		return found, true, nil
	}
	if found.JobID != "" {
		conflict = conflict.Detailed("job %s", found.JobID)
	}
	return record{}, false, conflict
}

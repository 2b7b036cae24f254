// Package artifact publishes an image, so that a business tool can take its
// URL. The URL is public and permanent, which is why only a host can upload.
package artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"bailinghub/core/conversation"
	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// Request is one upload, or a repeat of it.
type Request struct {
	Turn string
	Ref  string
	// ID names the upload. By default its name and content do.
	ID   string
	Name string
	// Unreadable says why Image cannot be used. An upload with an ID can still
	// be looked up.
	Image      *io.SectionReader
	Unreadable error
}

// Uploaded is a published image. All of it is safe to show a model.
type Uploaded struct {
	ID         string `json:"upload_id"`
	Ref        string `json:"authorization_ref"`
	URL        string `json:"url"`
	Visibility string `json:"visibility"`
	Name       string `json:"name"`
	MIME       string `json:"mime"`
	Bytes      int    `json:"bytes"`
	SHA256     string `json:"sha256"`
}

// Upload records the upload, sends it, and recovers a lost answer by lookup.
func Upload(ctx context.Context, g scope.Group, request Request) (*Uploaded, error) {
	if request.Unreadable != nil && !fault.Is(request.Unreadable, fault.InvalidInput) {
		// A file that is there but too large is not the one that was recorded.
		return nil, request.Unreadable
	}
	state, err := g.Read(ctx)
	if err == nil {
		err = state.Scope.RequireBusiness()
	}
	if err != nil {
		return nil, err
	}
	member, err := state.Scope.Member(request.Ref)
	if err != nil {
		return nil, err
	}
	u := upload{Group: g, request: request, member: member}
	if request.Unreadable == nil {
		u.request.Image = io.NewSectionReader(whole{request.Image}, 0, request.Image.Size())
		u.mime, u.digest, u.request.Unreadable = identify(u.request.Image)
	}
	u.id = digests.Of("artifact", g.ID, member.Ref, cmp.Or(request.ID, digests.Of(request.Name, u.digest)))
	url, err := u.attempt(ctx)
	if u.sent && fault.ClassOf(err) == fault.Unavailable && !fault.Is(err, fault.HubPaused) {
		url, err = u.attempt(ctx)
	}
	switch {
	case fault.Is(err, fault.HubPaused):
		// A paused Hub still answers the lookup, which found nothing published.
		return nil, err
	case u.recorded != nil && (fault.ClassOf(err) == fault.Unavailable || err == nil && url == ""):
		return nil, fault.UploadPending.New("the upload is not confirmed, and may already be public").Because(err)
	case err != nil:
		return nil, err
	}
	return &Uploaded{
		ID: u.id, Ref: member.Ref, URL: url, Visibility: "public",
		Name: u.recorded.Name, MIME: u.recorded.MIME, Bytes: u.recorded.Bytes, SHA256: u.recorded.SHA256,
	}, nil
}

// identify reads the image for a first time. Should it change before it is
// sent, the Hub refuses it by this digest.
func identify(image *io.SectionReader) (mime, digest string, err error) {
	hash, start := sha256.New(), make([]byte, 512)
	if _, err := io.Copy(hash, image); err != nil {
		return "", "", fault.InvalidInput.New("the image cannot be read").Detailed("%v", err)
	}
	n, _ := image.ReadAt(start, 0)
	return http.DetectContentType(start[:n]), hex.EncodeToString(hash.Sum(nil)), nil
}

// whole blames the file, and not the network, when it ends before its size.
type whole struct{ io.ReaderAt }

func (w whole) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		return n, changed()
	}
	return n, err
}

func changed() error {
	return fault.InvalidInput.New("the file changed while it was being uploaded, so it was not published").
		Next(fault.UploadWhenComplete)
}

type upload struct {
	scope.Group
	request          Request
	member           conversation.Member
	id, mime, digest string
	recorded         *hub.ArtifactMetadata
	sent             bool
}

func (u *upload) attempt(ctx context.Context) (url string, err error) {
	state, err := u.Read(ctx)
	if err == nil {
		u.recorded, err = state.Upload(u.id)
	}
	if err != nil {
		return "", err
	}
	metadata, unsendable := u.describe(state)
	if unsendable != nil && (u.recorded == nil || u.request.Unreadable == nil) {
		return "", unsendable
	}
	var lookupErr error
	proof, err := u.Prove(ctx, state, scope.ToAct, func() {
		if u.recorded != nil {
			url, lookupErr = u.Client(u.member).LookUpArtifact(ctx, u.id, *u.recorded)
		}
	})
	if err != nil || lookupErr != nil || url != "" {
		return url, cmp.Or(err, u.Observe(ctx, u.member.Ref, lookupErr))
	}
	if unsendable != nil {
		return "", unsendable
	}
	err = proof.Admit(ctx, func(tx *conversation.Tx) (err error) {
		// Another process may have recorded it meanwhile.
		if u.recorded, err = tx.Upload(u.id); err != nil {
			return err
		}
		if metadata, err = u.describe(tx.State); err == nil && u.recorded == nil {
			tx.RecordUpload(u.id, metadata)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	u.recorded, u.sent = &metadata, true
	url, err = u.Client(u.member).UploadArtifact(ctx, u.id, metadata, u.request.Image)
	if hub.RefusedWith(err, "artifact_content_mismatch") {
		return "", changed()
	}
	return url, u.Observe(ctx, u.member.Ref, err)
}

// describe returns the metadata to send: the recorded, old turn included, or new.
func (u *upload) describe(state *conversation.State) (metadata hub.ArtifactMetadata, err error) {
	r, mime := u.request, u.mime
	switch {
	case r.Unreadable != nil:
		return metadata, r.Unreadable
	case u.recorded != nil && u.recorded.SHA256 != u.digest:
		return metadata, fault.IDConflict.New("this upload id was used for another file")
	case u.recorded != nil:
		return *u.recorded, nil
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/webp"}, mime):
		return metadata, fault.InvalidInput.New("the Hub takes PNG, JPEG and WebP, and this file is %s", mime)
	case !text.IsLine(r.Name, 128) || strings.ContainsAny(r.Name, `/\`):
		return metadata, fault.InvalidInput.New("the name must be 1-128 characters without slashes or control characters").Next(fault.GiveAnotherName)
	}
	if r.ID != "" {
		if err := hostid.CheckNew("upload id", r.ID); err != nil {
			return metadata, err
		}
	}
	turn, err := state.OpenTurn(r.Turn)
	if err != nil {
		return metadata, err
	}
	return hub.ArtifactMetadata{
		Name: r.Name, MIME: mime, Bytes: int(r.Image.Size()), SHA256: u.digest,
		ConversationID: u.HubID(), TurnID: u.HubTurnID(turn.ID), RunID: turn.Runs[u.member.Ref].ID,
	}, nil
}

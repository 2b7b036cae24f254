// Package job submits and follows the jobs of a Client Token. The Hub answers
// a known request id with its first job whatever the input, so this package
// remembers what each id was used for.
package job

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// Settings is the operator's environment as it was given. Nothing that a
// caller or a model passes can change it.
type Settings struct {
	URL, Token, Route, Metadata string
	AllowInsecureHTTP           bool
}

// Service works with the jobs of one Client Token on one route.
type Service struct {
	hub      *hub.JobClient
	store    stores.Backend
	route    string
	metadata jsontext.Value
}

// New checks the settings, without touching the store or the network.
func New(settings Settings, transport *hub.Transport, store stores.Backend) (*Service, error) {
	token, route := text.Trim(settings.Token), text.Trim(settings.Route)
	switch {
	case text.Blank(settings.URL):
		return nil, fault.JobSettings.New("BAILINGHUB_BASE_URL is not set")
	case token == "":
		return nil, fault.JobSettings.New("BAILINGHUB_CLIENT_TOKEN is not set")
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fault.JobSettings.New("BAILINGHUB_CLIENT_TOKEN holds a line break or another character that no token has")
	case route == "":
		return nil, fault.JobSettings.New("BAILINGHUB_ROUTE is not set")
	case !hub.IsKey(route):
		return nil, fault.JobSettings.New("BAILINGHUB_ROUTE must be 2-64 lower-case letters, digits, - or _, starting with a letter or digit")
	}
	url, err := hub.NormalizeURL(settings.URL, settings.AllowInsecureHTTP)
	if err != nil {
		return nil, fault.JobSettings.New("BAILINGHUB_BASE_URL cannot be used").Because(err).NextAs(err)
	}
	metadata, err := canonicalMetadata(settings.Metadata)
	if err != nil {
		return nil, err
	}
	return &Service{hub: &hub.JobClient{Transport: transport, URL: url, Token: token}, store: store, route: route, metadata: metadata}, nil
}

// canonicalMetadata gives equal objects one spelling, and so one digest.
func canonicalMetadata(raw string) (jsontext.Value, error) {
	if text.Blank(raw) {
		return nil, nil
	}
	// Metadata can name the acting user, and a rounded id is somebody else.
	metadata := jsontext.Value(raw)
	if _, err := catalog.ArgumentsFromJSON(metadata); err != nil {
		return nil, fault.JobSettings.New("BAILINGHUB_JOB_METADATA must be one JSON object, with distinct keys and no number that the Hub would round").
			Next(`Set it to an object such as {"operator_uid":"17"}, or unset it.`)
	}
	err := metadata.Canonicalize()
	return metadata, err
}

// Get reads a job from the Hub. It uses no local record.
func (s *Service) Get(ctx context.Context, jobID string) (hub.Job, error) {
	return s.hub.Get(ctx, jobID)
}

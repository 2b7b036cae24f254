package connection

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// The places where a connection can keep its tokens.
const (
	InKeyring  = "keyring"
	InFile     = "file"
	InDatabase = "database"
)

// TokenPlace is where a store keeps the tokens of a new login.
func TokenPlace(store stores.Backend, allowFile bool) string {
	if _, encrypted := store.(stores.Database); encrypted {
		return InDatabase
	}
	if allowFile {
		return InFile
	}
	return InKeyring
}

// secret is what the credential store holds. Its size depends on the tokens
// alone, so no name or URL can push it past credentials.MaxBytes.
type secret struct {
	Version int `json:"version"`
	// Binding is a digest, so that tokens never go to another Hub or Session
	// than their own, whatever the registry says.
	Binding string    `json:"binding"`
	Access  string    `json:"access_token"`
	Refresh string    `json:"refresh_token"`
	RenewAt time.Time `json:"renew_at"`
}

const secretVersion = 1

func (b Binding) digest() string { return digests.Of(b.Key, b.HubURL, b.App, b.Workspace, b.SessionID) }

// newSecret times a grant by the local clock at which it was asked for. The
// Hub's own timestamps are never compared with that clock, which may be wrong.
func newSecret(b Binding, grant hub.Grant, asked time.Time) secret {
	life := time.Duration(grant.AccessSeconds) * time.Second
	return secret{secretVersion, b.digest(), grant.Access, grant.Refresh, asked.Add(life - min(30*time.Second, life/10)).UTC()}
}

func sessionEnd(grant hub.Grant, asked time.Time) time.Time {
	return asked.Add(time.Duration(grant.SessionSeconds) * time.Second).UTC().Truncate(time.Second)
}

func (m *Manager) credentials(c Connection) credentials.Store {
	if c.Backend != InKeyring {
		return credentials.Files{Backend: m.Store}
	}
	return m.keyring
}

// loadSecret gives fault.TokensNotFound if there is none. That says nothing
// about the Session, and may pass.
func (m *Manager) loadSecret(ctx context.Context, c Connection) (secret, error) {
	var stored secret
	raw, err := m.credentials(c).Load(ctx, c.Key)
	switch {
	case errors.Is(err, stores.ErrAbsent):
		return secret{}, fault.TokensNotFound.New("the login's tokens were not found in the %s store", c.Backend).Detailed("%s", c.Name)
	case err != nil:
		return secret{}, credentialFault(err)
	case gjson.GetBytes(raw, "version").Num > secretVersion:
		return secret{}, &stores.Error{Kind: stores.ErrNewer, Where: "credentials of " + c.Name}
	// The parser's own error could quote a token.
	case json.Unmarshal(raw, &stored) != nil || stored.Version != secretVersion || stored.Access == "" || stored.Refresh == "":
		return secret{}, stores.Corrupt("credentials of "+c.Name, "not a pair of tokens")
	case stored.Binding != c.digest():
		return secret{}, fault.BindingChanged.New("the stored tokens belong to another login").Detailed("%s", c.Name)
	}
	return stored, nil
}

// saveSecret holds the only copy of a pair, so neither a signal nor one
// failure stops it.
func (m *Manager) saveSecret(ctx context.Context, c Connection, s secret) error {
	raw, err := json.Marshal(s)
	if err != nil {
		return err
	}
	for range 3 {
		if err = m.credentials(c).Save(context.WithoutCancel(ctx), c.Key, raw); err == nil {
			break
		}
	}
	return credentialFault(err)
}

// CheckKeyring finds out whether the keyring would take a login.
func (m *Manager) CheckKeyring(ctx context.Context) error {
	err := credentialFault(m.keyring.Check(ctx, newKey()))
	if credentials.FilesAllowed && fault.Is(err, fault.KeyringUnavailable) {
		return fault.From(err).Next(fault.UnlockOrUseFile)
	}
	return err
}

func credentialFault(err error) error {
	if errors.Is(err, credentials.ErrNoKeyring) {
		return fault.KeyringUnavailable.New("tokens cannot be read or saved").Detailed("%s", text.Redact(err.Error()))
	}
	return err
}

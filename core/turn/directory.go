package turn

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// DirectoryEntry is a member as a model sees it.
type DirectoryEntry struct {
	Ref string `json:"authorization_ref"`
	// Label is the current name, which is never identity.
	Label         string          `json:"label"`
	Subject       *SubjectDisplay `json:"subject_display"`
	SubjectStatus string          `json:"subject_display_status"`
	SystemRef     string          `json:"system_ref"`
	Workspace     string          `json:"workspace"`
	// State is available, not_loaded or unavailable.
	State       string      `json:"state"`
	Description *hub.System `json:"system_description"`
	// MetadataStatus is configured, missing, unsupported or unknown.
	MetadataStatus string          `json:"metadata_status"`
	Error          *fault.Document `json:"error,omitzero"`
}

// SubjectDisplay is the business system's name for the person behind a login.
type SubjectDisplay struct {
	Name string `json:"name"`
}

// directory reads every member's system description, which is never stored.
type directory struct {
	scope.Group
	members  []conversation.Member
	infos    []hub.SystemInfo
	failures []error
}

func newDirectory(g scope.Group, state *conversation.State) *directory {
	members := state.Scope.Members
	return &directory{Group: g, members: members, infos: make([]hub.SystemInfo, len(members)), failures: make([]error, len(members))}
}

func (d *directory) empty() *directory { return &directory{Group: d.Group} }

func (d *directory) round(ctx context.Context) []func() {
	return scope.ForEach(d.members, func(i int, member conversation.Member) {
		d.infos[i], d.failures[i] = d.Client(member).SystemInfo(ctx)
	})
}

// reject blocks the group if a description was refused or about someone else.
// Any other failure only leaves the description out.
func (d *directory) reject(tx *conversation.Tx) error {
	for i, failure := range d.failures {
		if scope.IsRejection(failure) {
			return scope.Reject(tx, d.members[i].Ref, failure)
		}
	}
	return nil
}

func (d *directory) entries(state *conversation.State, proof *scope.Proof, runs *opening) (entries []DirectoryEntry) {
	for i, member := range d.members {
		subject, info, failure := proof.Members[i].Subject, d.infos[i], d.failures[i]
		entry := DirectoryEntry{
			Ref: member.Ref, Label: scope.Label(i, subject), SubjectStatus: subject.Status, SystemRef: member.SystemRef(),
			Workspace: member.Workspace, State: "not_loaded", Description: info.System, MetadataStatus: info.Status,
		}
		if subject.Name != "" {
			entry.Subject = &SubjectDisplay{subject.Name}
		}
		if fault.Is(failure, fault.HubUnsupported) {
			entry.MetadataStatus = "unsupported"
		} else if failure != nil {
			entry.MetadataStatus = "unknown"
		}
		run := runs.attempts[member.Ref]
		if run != nil {
			// A repeat can fail for a run that exists, which leaves out its context.
			entry.Error = fault.ForModel(run.failure)
		}
		switch {
		case state.Head.Turn.Runs[member.Ref].ID != "":
			entry.State = "available"
		case run != nil || info.Availability == "unavailable" || hub.RefusedWith(failure, "route_unavailable"):
			entry.State = "unavailable"
		}
		entries = append(entries, entry)
	}
	return entries
}

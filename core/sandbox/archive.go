package sandbox

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

type archive struct {
	id, clientID, conversation string
	version                    int
	writer                     ArchiveMember
	members                    []ArchiveMember // in the order given
	input                      string          // digest of the create request
	created, updated           time.Time

	events   []Event
	eventIDs map[string]int  // to the sequence number
	turns    map[string]bool // ever started
	tip      tip
}

func archiveConflict() error {
	return conflict("conversation_audit_conflict", "the request conflicts with the archive")
}

func archiveNotFound() error {
	return refuse(http.StatusNotFound, "conversation_audit_not_found", "no such archive for this session")
}

func archiveLimit() error {
	return refuse(http.StatusRequestEntityTooLarge, "conversation_audit_limit", "the request is over a limit of the archive")
}

func (h *Hub) archiveCapabilities(*exchange) (any, error) {
	return object{
		"schema":                schema("agent-conversation-audit-capabilities"),
		"cross_binding_members": h.switches.crossBinding, "member_bindings": "session-client-route.v1",
	}, nil
}

func readArchive(body any, caller *session) (*archive, error) {
	a := &archive{version: 1}
	var f fields
	if values, _ := body.(object); values["schema"] == nil {
		f = readFields(body, "client_archive_id", "client_conversation_id", "route", "member_session_ids", "member_labels")
		a.members = readSameSystemMembers(f, caller.app)
	} else {
		f = readFields(body, "schema", "client_archive_id", "client_conversation_id", "members")
		f.text("schema", oneOf("bailing.agent-conversation-audit-create.v2"))
		a.version, a.members = 2, readCrossSystemMembers(f)
	}
	a.clientID, a.conversation = f.uuid("client_archive_id"), f.text("client_conversation_id", isID)
	sorted := slices.SortedFunc(slices.Values(a.members), func(a, b ArchiveMember) int { return strings.Compare(a.SessionID, b.SessionID) })
	a.input = digest(a.version, a.conversation, sorted)
	return a, f.err()
}

func readSameSystemMembers(f fields, appID string) []ArchiveMember {
	route, ids := f.text("route", isRoute), f.set("member_session_ids", 1, 64, strings.ToLower, isUUID)
	labels := map[string]string{}
	if f.has("member_labels") {
		for id, value := range f.object("member_labels") {
			label, _ := value.(string)
			f.check("member_labels", slices.Contains(ids, strings.ToLower(id)) && filledText(128)(label))
			labels[strings.ToLower(id)] = label
		}
	}
	return mapped(ids, func(id string) ArchiveMember {
		return ArchiveMember{SessionID: id, App: appID, Route: route, Label: labels[id]}
	})
}

func readCrossSystemMembers(f fields) []ArchiveMember {
	seen := map[string]bool{}
	return mapped(f.array("members", 1, 64), func(value any) ArchiveMember {
		m := f.nested("a member", value, "session_id", "client_app_id", "route", "label")
		member := ArchiveMember{
			SessionID: m.uuid("session_id"), App: m.text("client_app_id", isKey),
			Route: m.text("route", isRoute), Label: m.optionalText("label", filledText(128)),
		}
		f.require(!seen[member.SessionID], "members must be distinct sessions")
		seen[member.SessionID] = true
		return member
	})
}

func (a *archive) member(sessionID string) *ArchiveMember {
	if i := slices.IndexFunc(a.members, func(m ArchiveMember) bool { return m.SessionID == sessionID }); i >= 0 {
		return &a.members[i]
	}
	return nil
}

func (h *Hub) checkArchiveMembers(members ...ArchiveMember) error {
	for _, m := range members {
		if !h.validMember(m.SessionID, m.App, m.Route) {
			return refuse(http.StatusForbidden, "conversation_audit_authorization_invalid", "a member's authorization is not valid")
		}
	}
	return nil
}

func (h *Hub) createArchive(x *exchange) (any, error) {
	a, err := readArchive(x.body, x.session)
	if err != nil {
		return nil, err
	}
	if a.version == 2 && !h.switches.crossBinding {
		return nil, refuse(http.StatusServiceUnavailable, "conversation_audit_cross_binding_unavailable", "this Hub cannot archive across systems")
	}
	writer := a.member(x.session.id)
	if writer == nil || writer.App != x.session.app {
		return nil, archiveNotFound()
	}
	key := scoped{x.session.id, writer.Route, a.clientID}
	earlier, checked := h.archiveKeys[key], a.members
	if earlier != nil && earlier.input != a.input {
		return nil, archiveConflict()
	}
	if a.version == 1 {
		checked = []ArchiveMember{*writer}
	}
	if err := h.checkArchiveMembers(checked...); err != nil {
		return nil, err
	}
	if earlier != nil {
		return earlier.header(), nil
	}
	writer.Confirmed = true
	a.id, a.writer, a.created, a.updated = uuid.NewString(), *writer, h.now(), h.now()
	a.eventIDs, a.turns = map[string]int{}, map[string]bool{}
	h.archives.add(a.id, a)
	h.archiveKeys[key] = a
	return a.header(), nil
}

func (h *Hub) confirmArchive(x *exchange) (any, error) {
	f := readFields(x.body)
	f.check("conversation_id", isUUID(x.id))
	if f.failed() {
		return nil, f.err()
	}
	a := h.archives.get(x.id)
	if a == nil || a.member(x.session.id) == nil {
		return nil, archiveNotFound()
	}
	if err := h.checkArchiveMembers(a.members...); err != nil {
		return nil, err
	}
	a.member(x.session.id).Confirmed, a.updated = true, h.now()
	return a.header(), nil
}

func (a *archive) confirmed() int {
	n := 0
	for _, m := range a.members {
		if m.Confirmed {
			n++
		}
	}
	return n
}

func (a *archive) state() string {
	if a.confirmed() < len(a.members) {
		return "enrolling"
	}
	return "ready"
}

func (a *archive) header() object {
	return object{
		"schema": schema("agent-conversation-audit"), "conversation_id": a.id,
		"client_archive_id": a.clientID, "client_conversation_id": a.conversation,
		"client_app_id": a.writer.App, "route_key": a.writer.Route,
		"state": a.state(), "member_count": len(a.members), "confirmed_count": a.confirmed(),
		"last_sequence": len(a.events), "message_count": a.tip.messages, "turn_count": len(a.turns),
		"last_turn_status": orNull(a.tip.status), "created_at": stampSeconds(a.created), "updated_at": stampSeconds(a.updated),
	}
}

package sandbox_test

import (
	"fmt"
	"testing"

	"bailinghub/core/sandbox"
)

const (
	audits          = "/conversation-audits"
	archiveConflict = "error=conversation_audit_conflict"
	archiveLimit    = "error=conversation_audit_limit"
	archiveUnknown  = "error=conversation_audit_not_found"
	archiveInvalid  = "error=conversation_audit_authorization_invalid"
)

func sameSystem(sessions ...string) object {
	return object{"client_archive_id": someUUID, "client_conversation_id": "c1", "route": "orders", "member_session_ids": sessions}
}

func (a *agent) openArchive() string {
	return audits + "/" + a.post(audits, sameSystem(a.session)).want(200, "state=ready").get("conversation_id") + "/events"
}

func event(sequence int, turn, kind string, extra ...any) object {
	return with(object{"event_id": fmt.Sprint("e", sequence), "sequence": sequence, "client_turn_id": turn, "kind": kind}, extra...)
}

func said(sequence int, content string) object {
	return event(sequence, "t1", "user_message", "content", content)
}

func events(items ...object) object { return object{"events": items} }

func messages(from, count int, content string) object {
	var items []object
	for n := range count {
		items = append(items, said(from+n, content))
	}
	return events(items...)
}

func TestAppendRules(t *testing.T) {
	start, end := event(1, "t1", "turn_start"), event(2, "t1", "turn_end", "status", "failed")
	checkRules(t, []rule{
		{"replays and new events mix", events(start, end, event(3, "t2", "turn_start")), 200, "last_sequence=3"},
		{"empty batch", object{"events": []any{}}, 400, invalid},
		{"51 events", messages(2, 51, "x"), 400, invalid},
		{"field of another kind", events(with(end, "content", "x")), 400, invalid},
		{"id is not trimmed", events(with(end, "event_id", " e2")), 400, invalid},
		{"blank text", events(said(2, "\uFEFF")), 400, invalid},
		{"long text", events(said(2, repeat("x", 64001))), 400, invalid},
		{"gap inside a batch", events(said(2, "x"), said(4, "x")), 400, invalid},
		{"id twice in a batch", events(said(2, "x"), with(said(3, "x"), "event_id", "e2")), 400, invalid},
		{"batch text in bytes", messages(2, 2, repeat("订", 43691)), 413, archiveLimit},
		{"sequence past the quota", events(said(20001, "x")), 413, archiveLimit},
		{"oversized body", repeat(" ", 2<<20+1), 413, "message=<nil>"},
		{"gap after the head", events(said(3, "x")), 409, archiveConflict},
		{"changed replay", events(with(start, "client_turn_id", "t2")), 409, archiveConflict},
		{"stored id at a new sequence", events(with(end, "event_id", "e1")), 409, archiveConflict},
		{"turn inside a turn", events(event(2, "t2", "turn_start")), 409, archiveConflict},
		{"turn id reused", events(end, event(3, "t1", "turn_start")), 409, archiveConflict},
		{"text after the end", events(end, said(3, "x")), 409, archiveConflict},
	}, func(l *harness, body any) answer {
		a := l.login("alice")
		path := a.openArchive()
		a.post(path, events(start)).want(200, "last_sequence=1")
		got := a.post(path, body)
		if stored := l.hub.State().Archives[0].Events; got.status != 200 && len(stored) != 1 {
			l.Errorf("a refused batch left events behind: %v", stored)
		}
		return got
	})
}

func TestRunLinks(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	path := a.openArchive()
	link := func(sequence int, turn string) object {
		return event(sequence, turn, "run_link", "run_id", a.run, "member_session_id", a.session)
	}
	a.post(path, events(link(1, "t1"))).want(409, archiveConflict)
	a.post(path, events(event(1, "t1", "turn_start"), event(2, "t1", "turn_end", "status", "completed"), event(3, "t2", "turn_start"))).want(200)
	a.post(path, events(link(4, "t2"))).want(409, archiveConflict)
	a.post(path, events(link(4, "t1"), link(5, "t1"))).want(409, archiveConflict)
	a.post(path, events(link(4, "t1"))).want(200)
	a.post(path, events(link(5, "t1"))).want(409, archiveConflict)
	a.post(audits, sameSystem(a.session)).want(200, "last_sequence=4", "turn_count=2", "last_turn_status=running")
}

func TestArchiveContentQuota(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).login("alice")
	path := a.openArchive()
	a.post(path, events(event(1, "t1", "turn_start"))).want(200)
	for batch := range 64 {
		a.post(path, messages(2+8*batch, 8, repeat("x", 32768))).want(200)
	}
	a.post(path, events(said(514, "x"))).want(413, archiveLimit)
	a.post(path, events(event(514, "t1", "turn_end", "status", "completed"))).want(200)
}

func TestArchiveMembership(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	alice, bob, carol := l.login("alice"), l.login("bob"), l.login("carol")
	create, batch := sameSystem(alice.session, bob.session), events(event(1, "t1", "turn_start"))
	alice.post(audits, with(create, "member_labels", nil)).want(400, invalid)
	alice.post(audits, with(create, "client_archive_id", uuidV7)).want(400, invalid)
	carol.post(audits, create).want(404, archiveUnknown)
	id := alice.post(audits, create).want(200, "state=enrolling", "confirmed_count=1").get("conversation_id")
	alice.post(audits, with(sameSystem(bob.session, alice.session), "member_labels", object{})).want(200, "conversation_id="+id)
	alice.post(audits, with(create, "member_labels", object{bob.session: "Bob"})).want(409, archiveConflict)

	path := audits + "/" + id
	alice.post(path+"/events", batch).want(409, "error=conversation_audit_not_ready")
	carol.post(path+"/confirm", nil).want(404, archiveUnknown)
	bob.post(path+"/confirm", object{"x": 1}).want(400, invalid)
	bob.post(path+"/confirm", nil).want(200, "state=ready")
	bob.post(path+"/events", batch).want(404, archiveUnknown)
	alice.post(path+"/events", batch).want(200)
	must(l.Revoke(t.Context(), "bob"))
	alice.post(path+"/events", batch).want(403, archiveInvalid)
	l.set(sandbox.Settings{Archive: new(false)})
	alice.post(audits, create).want(404, "error=not_found")
}

func TestArchiveAcrossSystems(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	alice, bob := l.login("alice"), l.loginTo("warehouse", "stock", "bob")
	create := func(bobsRoute string) object {
		return object{"schema": "bailing.agent-conversation-audit-create.v2", "client_archive_id": someUUID, "client_conversation_id": "c1", "members": []object{
			{"session_id": alice.session, "client_app_id": "shop", "route": "orders", "label": "Shop"},
			{"session_id": bob.session, "client_app_id": "warehouse", "route": bobsRoute},
		}}
	}
	alice.post(audits, create("orders")).want(403, archiveInvalid)
	bob.post(audits+"/"+alice.post(audits, create("stock")).want(200).get("conversation_id")+"/confirm", nil).want(200, "state=ready", "route_key=orders")
	bob.post(audits+"/"+alice.post(audits, with(sameSystem(alice.session, bob.session), "client_archive_id", alice.session)).want(200).get("conversation_id")+"/confirm", nil).want(403, archiveInvalid)
	l.set(sandbox.Settings{CrossBinding: new(false)})
	alice.get(audits+"/capabilities").want(200, "cross_binding_members=false")
	alice.post(audits, create("stock")).want(503, "error=conversation_audit_cross_binding_unavailable")
}

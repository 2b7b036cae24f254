package sandbox

func (h *Hub) identity() object {
	return object{
		"app":   object{"name": "bailinghub", "version": h.options.Core + ".0", "private": false},
		"build": object{"commit": "sandbox", "branch": "main", "build_time": nil},
	}
}

func (h *Hub) health(*exchange) (any, error) {
	answer := h.identity()
	answer["status"], answer["paused"], answer["queue"] = "ok", h.switches.paused, object{"running": 0, "waiting": 0}
	answer["backend"], answer["configBackend"] = "memory", true
	answer["observability"] = object{"audit_write_failures": 0, "last_audit_failure_at": nil}
	return answer, nil
}

func ready(*exchange) (any, error) {
	checks := object{"state_backend": "ok", "database": "ok", "migrations": object{"status": "ok", "pending": 0}}
	return object{"status": "ready", "checks": checks}, nil
}

func (h *Hub) version(*exchange) (any, error) {
	answer := h.identity()
	answer["contracts"] = object{"clientApi": schema("client-api"), "toolDefinition": schema("tool-definition")}
	return answer, nil
}

package testscripts

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/sandbox"
)

type jobFields = map[string]any

// jobHost plays an MCP host that starts `mcp --jobs` for a sandbox.
type jobHost struct {
	*testHub
	env []string

	server  *exec.Cmd
	stdin   io.Closer
	session *mcp.ClientSession
}

func newJobHost(t *testing.T) *jobHost {
	h := &jobHost{testHub: newTestHub(t)}
	h.env = []string{
		"BAILINGHUB_HOME=" + filepath.Join(t.TempDir(), "home"), "BAILINGHUB_BASE_URL=" + h.control.URL,
		"BAILINGHUB_CLIENT_TOKEN=" + h.hub.ClientToken(), "BAILINGHUB_ROUTE=orders", `BAILINGHUB_JOB_METADATA={"operator_uid":"alice"}`,
	}
	h.start()
	return h
}

func (h *jobHost) start() {
	server := exec.CommandContext(h.Context(), binary(), "mcp", "--jobs")
	server.Env = h.env
	stdin, err := server.StdinPipe()
	h.check(err)
	stdout, err := server.StdoutPipe()
	h.check(err)
	h.check(server.Start())
	h.Cleanup(func() { _ = server.Wait() })
	h.server, h.stdin = server, stdin
	h.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(h.Context(), &mcp.IOTransport{Reader: stdout, Writer: stdin}, nil)
	h.check(err)
}

// call returns the one object of a result, which must be the same in both of its forms.
func (h *jobHost) call(tool string, arguments any) (object jobFields) {
	h.Helper()
	result, err := h.session.CallTool(h.Context(), &mcp.CallToolParams{Name: tool + "_governed_job", Arguments: arguments})
	h.check(err)
	text := result.Content[0].(*mcp.TextContent).Text
	h.check(json.Unmarshal([]byte(text), &object))
	_, failed := object["error"].(jobFields)
	if !reflect.DeepEqual(object, result.StructuredContent) || failed != result.IsError {
		h.Fatalf("isError is %v, with %s and %v", result.IsError, text, result.StructuredContent)
	}
	if strings.Contains(text, h.control.URL[len("http://"):]) || strings.Contains(text, h.hub.ClientToken()) {
		h.Fatalf("a model was shown %s", text)
	}
	return object
}

// callAndHold starts a call, and returns once the Hub holds a request of it.
func (h *jobHost) callAndHold(fault sandbox.Fault, tool string, arguments jobFields) {
	_, err := h.control.AddFault(h.Context(), fault)
	h.check(err)
	session := h.session
	go func() {
		_, _ = session.CallTool(h.Context(), &mcp.CallToolParams{Name: tool + "_governed_job", Arguments: arguments})
	}()
	_, err = h.control.Await(h.Context(), sandbox.Await{Held: 1})
	h.check(err)
}

// want checks the status, and the fields beyond those that every job has.
func (h *jobHost) want(job jobFields, status, more string) {
	h.Helper()
	fields := slices.Sorted(slices.Values(strings.Fields("job_id request_id status terminal " + more)))
	if job["status"] != status || !slices.Equal(slices.Sorted(maps.Keys(job)), fields) {
		h.Fatalf("got %v, want %s with %v", job, status, fields)
	}
}

func (h *jobHost) wantError(object jobFields, code string) {
	h.Helper()
	if failure, _ := object["error"].(jobFields); failure["code"] != code || failure["detail"] != nil {
		h.Fatalf("got %v, want %s", object, code)
	}
}

func TestMCPJobsToolList(t *testing.T) {
	h := newJobHost(t)
	list, err := h.session.ListTools(t.Context(), nil)
	h.check(err)
	got := map[string][]string{}
	for _, tool := range list.Tools {
		got[tool.Name] = slices.Sorted(maps.Keys(tool.InputSchema.(jobFields)["properties"].(jobFields)))
		writes := tool.Name == "submit_governed_job"
		if tool.Annotations.ReadOnlyHint == writes || *tool.Annotations.DestructiveHint != writes {
			t.Errorf("%s is marked %+v", tool.Name, tool.Annotations)
		}
	}
	want := map[string][]string{
		"submit_governed_job": {"input", "request_id"}, "get_governed_job": {"job_id"}, "wait_for_governed_job": {"job_id", "max_wait_seconds"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestMCPJobsGiveTheOfficialFields(t *testing.T) {
	h := newJobHost(t)
	const read, waited = "created_at updated_at ", "created_at updated_at wait_timed_out poll_count elapsed_ms "
	waitFor := func(input string, seconds any) jobFields {
		job := h.call("submit", jobFields{"request_id": input, "input": input})
		return h.call("wait_for", jobFields{"job_id": job["job_id"], "max_wait_seconds": seconds})
	}
	request := jobFields{"request_id": " r1 ", "input": " refund\n", "route": "stock", "metadata": jobFields{"operator_uid": "root"}}
	job := h.call("submit", request)
	h.want(job, "queued", "")
	if sent := h.hub.State().Jobs[0]; sent.RequestID != "r1" || sent.Input != "refund" || sent.Route != "orders" || sent.Metadata["operator_uid"] != "alice" {
		t.Errorf("the Hub received %+v", sent)
	}
	h.want(h.call("get", jobFields{"job_id": job["job_id"]}), "running", read)
	h.want(h.call("wait_for", jobFields{"job_id": job["job_id"]}), "done", waited+"result usage")
	h.want(h.call("submit", request), "done", "")
	h.want(waitFor("[error]", 60), "error", waited+"result error")

	stalled := waitFor("[stall]", json.RawMessage("1.0"))
	h.want(stalled, "running", waited)
	if stalled["wait_timed_out"] != true || stalled["terminal"] != false {
		t.Errorf("got %v", stalled)
	}

	_, err := h.control.AddFault(t.Context(), sandbox.Fault{Kind: "status", On: "job-get", Status: 200,
		Body: `{"job_id":"` + job["job_id"].(string) + `","request_id":"r1","status":"error","error":"` + strings.Repeat("错", 1001) + `"}`})
	h.check(err)
	if long := h.call("get", jobFields{"job_id": job["job_id"]}); long["error"] != strings.Repeat("错", 1000) {
		t.Errorf("got %v", long)
	}
}

func TestMCPJobsErrors(t *testing.T) {
	h := newJobHost(t)
	id := h.call("submit", jobFields{"request_id": "r1", "input": "refund"})["job_id"]
	h.wantError(h.call("submit", jobFields{"request_id": "r1", "input": "refund more"}), "id_conflict")
	h.wantError(h.call("submit", jobFields{"request_id": "R1", "input": "refund"}), "id_conflict")
	h.wantError(h.call("submit", nil), "invalid_input")
	h.wantError(h.call("submit", jobFields{"request_id": 2, "input": "refund"}), "invalid_arguments")
	h.wantError(h.call("submit", json.RawMessage(`{"request_id":"r2","input":"a","input":"b"}`)), "invalid_arguments")
	h.wantError(h.call("get", jobFields{"job_id": "../health"}), "invalid_input")
	h.wantError(h.call("get", jobFields{"job_id": "11111111-1111-4111-8111-111111111111"}), "job_not_found")
	for _, seconds := range []any{0, 61, 1.5, "5"} {
		h.wantError(h.call("wait_for", jobFields{"job_id": id, "max_wait_seconds": seconds}), "invalid_arguments")
	}
	_, err := h.control.AddFault(t.Context(), sandbox.Fault{Kind: "down"})
	h.check(err)
	h.wantError(h.call("get", jobFields{"job_id": id}), "hub_unreachable")
	if jobs := h.hub.State().Jobs; len(jobs) != 1 {
		t.Errorf("the Hub has %+v", jobs)
	}
}

func TestMCPJobsKilledMidSubmit(t *testing.T) {
	for _, hold := range []string{"hold", "hold-response"} {
		t.Run(hold, func(t *testing.T) {
			h := newJobHost(t)
			request := jobFields{"request_id": "r1", "input": "refund"}
			h.callAndHold(sandbox.Fault{Kind: hold, On: "job-submit"}, "submit", request)
			h.check(h.server.Process.Kill())
			_ = h.server.Wait()

			h.start()
			h.wantError(h.call("submit", jobFields{"request_id": "r1", "input": "refund more"}), "id_conflict")
			job := h.call("submit", request)
			_, err := h.control.Release(t.Context())
			h.check(err)
			if jobs := h.hub.State().Jobs; len(jobs) != 1 || jobs[0].JobID != job["job_id"] {
				t.Errorf("got %v, and the Hub has %+v", job, jobs)
			}
		})
	}
}

func TestMCPJobsEndsCleanlyMidCall(t *testing.T) {
	endings := map[string]func(*jobHost) error{"end of input": func(h *jobHost) error { return h.stdin.Close() }}
	if runtime.GOOS != "windows" {
		endings["signal"] = func(h *jobHost) error { return h.server.Process.Signal(os.Interrupt) }
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			h := newJobHost(t)
			job := h.call("submit", jobFields{"request_id": "r1", "input": "[stall]"})
			h.callAndHold(sandbox.Fault{Kind: "hold", On: "job-get"}, "wait_for", jobFields{"job_id": job["job_id"], "max_wait_seconds": 60})
			h.check(end(h))
			h.check(h.server.Wait())
		})
	}
}

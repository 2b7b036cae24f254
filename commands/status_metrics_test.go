package commands

import (
	"strings"
	"testing"
	"time"

	"bailinghub/core/operator"
)

func TestMetricsEscapeLabelValues(t *testing.T) {
	page := statusMetrics(&operator.Status{Logins: []operator.Login{{Connection: `店 "a" \n`, Workspace: "b\nc", ExpiresAt: time.Unix(5, 0)}}})
	if want := `{connection="店 \"a\" \\n",workspace="b\nc"} 5` + "\n"; !strings.Contains(page, want) {
		t.Errorf("got %s", page)
	}
}

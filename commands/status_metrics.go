package commands

import (
	"fmt"
	"strings"
	"time"

	"bailinghub/core/operator"
)

// metrics is a page in Prometheus's text format. All its metrics are gauges.
type metrics struct {
	page strings.Builder
	name string
}

// begin starts the metric that the next samples belong to.
func (m *metrics) begin(name, help string) {
	m.name = "bailinghub_" + name
	fmt.Fprintf(&m.page, "# HELP %s %s\n# TYPE %[1]s gauge\n", m.name, help)
}

// sample takes its labels as names and values in turn.
func (m *metrics) sample(value int64, labels ...string) {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+escaped.Replace(labels[i+1])+`"`)
	}
	series := m.name
	if pairs != nil {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintf(&m.page, "%s %d\n", series, value)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// statusMetrics takes nil for a status that could not be read. No label holds a
// conversation or a user's text, so the number of series stays small.
func statusMetrics(status *operator.Status) string {
	var m metrics
	m.begin("status_success", "Whether the records could be read.")
	m.sample(oneIf(status != nil))
	if status == nil {
		return m.page.String()
	}
	m.items(status.Items)

	m.begin("archive_gaps", "Conversations with text that never reached the archive.")
	m.sample(int64(len(status.Gaps)))
	m.begin("login_expiry_timestamp_seconds", "When the login ends.")
	for _, login := range status.Logins {
		m.sample(login.ExpiresAt.Unix(), "connection", login.Connection, "workspace", login.Workspace)
	}
	m.begin("login_up", "Whether the Hub accepted the login, with --live.")
	for _, login := range status.Logins {
		if login.Live != nil {
			m.sample(oneIf(*login.Live), "connection", login.Connection, "workspace", login.Workspace)
		}
	}
	return m.page.String()
}

func (m *metrics) items(items []operator.Item) {
	counts, oldest := map[operator.Class]int64{}, map[string]time.Time{}
	for _, item := range items {
		counts[operator.Class{Kind: item.Kind, Severity: item.Severity}]++
		if first := oldest[item.Kind]; first.IsZero() || item.Since.Before(first) && !item.Since.IsZero() {
			oldest[item.Kind] = item.Since
		}
	}
	// A series that is zero is still written, so that an alert can see it recover.
	m.begin("items", "Things that need a person.")
	for _, class := range operator.Classes() {
		m.sample(counts[class], "kind", class.Kind, "severity", class.Severity)
	}
	m.begin("oldest_item_timestamp_seconds", "Since when the oldest item of the kind has waited.")
	for _, class := range operator.Classes() {
		if since := oldest[class.Kind]; !since.IsZero() {
			m.sample(since.Unix(), "kind", class.Kind)
		}
	}
}

//go:build unix

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const mebibyte = 1 << 20

// The targets that several groups share.
const (
	noTarget    = 0
	flat        = 1.2
	stepMemory  = 20 * mebibyte
	largeMemory = 48 * mebibyte
)

type sample struct {
	elapsed time.Duration
	// peak is resident bytes, or 0 if the sample is not a whole process.
	peak int64
}

// label is a step in a setting, such as invoke with 8 members.
type label struct{ step, setting string }

type samples struct {
	label
	times []time.Duration
	peak  int64
}

func median(s *samples) time.Duration {
	sorted, n := slices.Sorted(slices.Values(s.times)), len(s.times)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

func mean(s *samples) (total time.Duration) {
	for _, elapsed := range s.times {
		total += elapsed
	}
	return total / time.Duration(len(s.times))
}

// row is a line of the printed table. met counts only if there is a target.
type row struct {
	measure, result, comparison, target string
	met                                 bool
}

const tableHead = "| Measure | Result | Compared | Target | Met |\n|---|--:|---|--:|---|\n"

func (r row) String() string {
	verdict := ""
	if r.target != "" {
		verdict = map[bool]string{true: "yes", false: "**no**"}[r.met]
	}
	return "| " + strings.Join([]string{r.measure, r.result, r.comparison, r.target, verdict}, " | ") + " |\n"
}

// table collects samples, and makes rows of them.
type table struct {
	warmingUp bool
	all       []*samples
	rows      []row
}

func (t *table) record(l label, taken sample) {
	if t.warmingUp {
		return
	}
	i := slices.IndexFunc(t.all, func(s *samples) bool { return s.label == l })
	if i < 0 {
		i, t.all = len(t.all), append(t.all, &samples{label: l})
	}
	s := t.all[i]
	s.times, s.peak = append(s.times, taken.elapsed), max(s.peak, taken.peak)
}

func (t *table) where(matches func(label) bool, what any) []*samples {
	found := slices.DeleteFunc(slices.Clone(t.all), func(s *samples) bool { return !matches(s.label) })
	if len(found) == 0 {
		failf("%v was not measured", what)
	}
	return found
}

func (t *table) of(step, setting string) *samples {
	wanted := label{step, setting}
	return t.where(func(l label) bool { return l == wanted }, wanted)[0]
}

// in lists the steps that were measured in any of the settings, in order.
func (t *table) in(settings ...string) []*samples {
	return t.where(func(l label) bool { return slices.Contains(settings, l.setting) }, settings)
}

func (t *table) add(r row) { t.rows = append(t.rows, r) }

// addTime adds a median, and the peak memory if that is known.
func (t *table) addTime(measure string, s *samples) {
	result := showTime(median(s))
	if s.peak > 0 {
		result += ", " + showBytes(s.peak)
	}
	t.add(row{measure: measure, result: result})
}

func (t *table) addRatio(measure string, taken time.Duration, baselineName string, baseline time.Duration, limit float64) {
	ratio := taken.Seconds() / baseline.Seconds()
	r := row{measure: measure, result: showTime(taken), comparison: fmt.Sprintf("%.2f× %s (%s)", ratio, baselineName, showTime(baseline))}
	if limit != noTarget {
		r.target, r.met = fmt.Sprintf("≤ %g×", limit), ratio <= limit
	}
	t.add(r)
}

// addWorst compares each step of a setting with that step in the baseline
// setting, and adds the one with the highest ratio.
func (t *table) addWorst(measure, setting, baseline string, average func(*samples) time.Duration, limit float64) {
	ratio := func(s *samples) float64 { return average(s).Seconds() / average(t.of(s.step, baseline)).Seconds() }
	steps := t.in(setting)
	worst := slices.MaxFunc(steps, func(a, b *samples) int { return cmp.Compare(ratio(a), ratio(b)) })
	t.addRatio(fmt.Sprintf("%s: the worst of %d steps, `%s`", measure, len(steps), worst.step), average(worst), baseline, average(t.of(worst.step, baseline)), limit)
}

// addMemory adds the highest peak of some steps.
func (t *table) addMemory(measure string, limit int64, steps ...*samples) {
	worst := slices.MaxFunc(steps, func(a, b *samples) int { return cmp.Compare(a.peak, b.peak) })
	t.add(row{measure: "Peak memory, " + measure, result: showBytes(worst.peak), target: fmt.Sprintf("≤ %d MiB", limit/mebibyte), met: worst.peak <= limit})
}

func showTime(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms >= 1000:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case ms >= 100:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.1f ms", ms)
	}
}

func showBytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/mebibyte) }

func showCount(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", showCount(n/1000), n%1000)
}

//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	mebibyte      = 1 << 20
	stepMemory    = 20 * mebibyte
	archiveMemory = 48 * mebibyte
)

type sample struct {
	elapsed time.Duration
	// peak is resident bytes, or 0 if the sample is not a whole process.
	peak int64
}

// name is a step in a setting, such as invoke with 8 members.
type name struct{ step, setting string }

func (n name) String() string { return strings.TrimSuffix(n.step+", "+n.setting, ", ") }

type series struct {
	name
	times []time.Duration
	peak  int64
}

func (s *series) median() float64 {
	sorted, n := slices.Sorted(slices.Values(s.times)), len(s.times)
	return (sorted[(n-1)/2] + sorted[n/2]).Seconds() * 1000 / 2
}

func (s *series) mean() (ms float64) {
	for _, elapsed := range s.times {
		ms += elapsed.Seconds() * 1000 / float64(len(s.times))
	}
	return ms
}

// target bounds a row. A zero field bounds nothing.
type target struct {
	ratio  float64
	memory int64
	// amortised holds the mean to the ratio too: a cost that is paid on every
	// tenth step never shows in a median.
	amortised bool
}

// table collects samples, and lays out the rows that are asked of it.
type table struct {
	warmingUp       bool
	all             []*series
	rows, notes     []string
	targets, missed int
}

func (t *table) find(n name) *series {
	if i := slices.IndexFunc(t.all, func(s *series) bool { return s.name == n }); i >= 0 {
		return t.all[i]
	}
	return nil
}

func (t *table) record(n name, taken sample) {
	if t.warmingUp {
		return
	}
	s := t.find(n)
	if s == nil {
		s = &series{name: n}
		t.all = append(t.all, s)
	}
	s.times, s.peak = append(s.times, taken.elapsed), max(s.peak, taken.peak)
}

// steps lists what was measured in a setting, in order.
func (t *table) steps(setting string) (names []name) {
	for _, s := range t.all {
		if s.setting == setting {
			names = append(names, s.name)
		}
	}
	return names
}

// list adds a row with no baseline for each step of a setting.
func (t *table) list(setting string, goal target) {
	for _, n := range t.steps(setting) {
		t.row(n, name{}, goal)
	}
}

// compare adds a row for each step of a setting, against that step in another.
func (t *table) compare(setting, baseline string, goal target) {
	for _, n := range t.steps(setting) {
		t.row(n, name{n.step, baseline}, goal)
	}
}

func (t *table) row(n, baseline name, goal target) {
	s, base := t.find(n), t.find(baseline)
	if s == nil || base == nil && baseline != (name{}) {
		failf("%s, or its baseline, was not measured", n)
	}
	var mean, against, ratio, peak string
	var verdicts []string
	judge := func(bound string, met bool) {
		verdict := bound + " met"
		if t.targets++; !met {
			t.missed++
			verdict = bound + " **missed**"
		}
		verdicts = append(verdicts, verdict)
	}
	if base != nil {
		worst := s.median() / base.median()
		against, ratio = fmt.Sprintf("%s: %.2f", baseline, base.median()), fmt.Sprintf("%.3g×", worst)
		if goal.amortised {
			mean, ratio = fmt.Sprintf("%.2f", s.mean()), fmt.Sprintf("%s (means %.3g×)", ratio, s.mean()/base.mean())
			worst = max(worst, s.mean()/base.mean())
		}
		if goal.ratio > 0 {
			judge(fmt.Sprintf("≤ %g×", goal.ratio), worst <= goal.ratio)
		}
	}
	if s.peak > 0 {
		peak = fmt.Sprintf("%.1f", float64(s.peak)/mebibyte)
	}
	if goal.memory > 0 {
		judge(fmt.Sprintf("≤ %d MiB", goal.memory/mebibyte), s.peak <= goal.memory)
	}
	t.rows = append(t.rows, fmt.Sprintf("| %s | %d | %.2f | %s | %s | %s | %s | %s |\n",
		n, len(s.times), s.median(), mean, against, ratio, peak, strings.Join(verdicts, "; ")))
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format+"\n", args...))
}

func (t *table) String() string {
	notes := strings.Join(t.notes, "")
	if t.rows == nil {
		return notes
	}
	return strings.TrimRight("| Row | Runs | Median ms | Mean ms | Baseline, ms | Ratio | Peak MiB | Target |\n|---|--:|--:|--:|---|--:|--:|---|\n"+
		strings.Join(t.rows, "")+"\n"+notes, "\n") + "\n"
}

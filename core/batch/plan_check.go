package batch

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/sheet"
)

// mostListed bounds each list that Check returns.
const mostListed = 20

// Problem is one reason why the file cannot run.
type Problem struct {
	Line    int    `json:"line"`
	Column  string `json:"column,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.Column == "" {
		return fmt.Sprintf("line %d: %s", p.Line, p.Message)
	}
	return fmt.Sprintf("line %d, column %.64s: %s", p.Line, p.Column, p.Message)
}

// problemOf keeps the error's advice where it says more than its code's.
func problemOf(line int, column string, err error) Problem {
	failure := fault.From(err)
	problem := Problem{line, column, failure.Message}
	if failure.NextAction.Format != failure.Code.Advice {
		problem.Message += ". " + failure.NextAction.String()
	}
	return problem
}

// EqualRow is a row with the arguments of an earlier one, under another id.
type EqualRow struct {
	Line   int `json:"line"`
	SameAs int `json:"same_as"`
}

// Checked is what Check found. Each list has the first few by line, and a count of the rest.
type Checked struct {
	Rows         int
	Problems     []Problem
	MoreProblems int
	Equal        []EqualRow
	MoreEqual    int
}

func (c Checked) failure() error {
	if len(c.Problems) == 0 {
		return nil
	}
	var listed []string
	for _, problem := range c.Problems {
		listed = append(listed, problem.String())
	}
	if c.MoreProblems > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", c.MoreProblems))
	}
	if len(listed) > 1 {
		listed = slices.Insert(listed, 0, fmt.Sprintf("the file has %d problems:", len(c.Problems)+c.MoreProblems))
	}
	return fault.InvalidInput.New("%s", strings.Join(listed, "\n")).Next("Correct the file, and run the same command again.")
}

// addByLine keeps a list short and sorted, and counts what falls off its end.
func addByLine[T any](list *[]T, more *int, item T, line func(T) int) {
	position := len(*list)
	for position > 0 && line((*list)[position-1]) > line(item) {
		position--
	}
	if *list = slices.Insert(*list, position, item); len(*list) > mostListed {
		*list, *more = (*list)[:mostListed], *more+1
	}
}

func (c *Checked) add(problem Problem) {
	addByLine(&c.Problems, &c.MoreProblems, problem, func(p Problem) int { return p.Line })
}

// digest is all that is remembered of a row. Hashes that collide can only
// refuse a good file, and differ on the next run.
type digest struct {
	id, plainID, arguments uint64
	line                   int
}

// Check reads every row, and fails if any cannot run.
//
// admit, if not nil, sees each row that is otherwise good, and then has to
// decide about its NewIDError. Its errors of the Invalid class count as problems
// of the row; any other ends the check.
func (p *Plan) Check(ctx context.Context, admit func(Row) error) (c Checked, err error) {
	if admit == nil {
		admit = func(row Row) error { return row.NewIDError }
	}
	if err := p.checkTitles(&c); err != nil {
		return c, err
	}
	var digests []digest
	seed := maphash.MakeSeed()
	for read, err := range p.file.Rows() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return c, err
		}
		c.Rows++
		row, problems := p.row(read)
		if problems == nil {
			if err := admit(row); fault.ClassOf(err) == fault.Invalid {
				problems = append(problems, problemOf(row.Line, p.titles(p.mapping.id), err))
			} else if err != nil {
				return c, err
			}
		}
		for _, problem := range problems {
			c.add(problem)
		}
		if row.ID != "" {
			remembered := digest{id: maphash.String(seed, row.ID), plainID: maphash.String(seed, hostid.Plain(row.ID)), line: row.Line}
			if row.Encoded != nil {
				remembered.arguments = maphash.Bytes(seed, row.Encoded)
			}
			digests = append(digests, remembered)
		}
	}
	p.compareRows(digests, &c)
	return c, c.failure()
}

// checkTitles keeps rows from being passed over where sorting has moved the header down.
func (p *Plan) checkTitles(c *Checked) error {
	for title, err := range p.file.Titles() {
		if err != nil {
			return err
		}
		filled := slices.DeleteFunc(slices.Clone(title.Cells), sheet.Cell.Empty)
		if _, problems := p.row(title); problems == nil && len(filled) >= min(2, len(p.columns)) {
			c.add(Problem{Line: title.Line, Message: fmt.Sprintf("the row could be a call, but is above the header in line %d; move the header up, or delete the row", p.file.HeaderLine)})
		}
	}
	return nil
}

func (p *Plan) compareRows(digests []digest, c *Checked) {
	columns := p.titles(p.mapping.id)
	digests = repeats(digests, func(d digest) [2]uint64 { return [2]uint64{d.id} }, func(line, first int) {
		c.add(Problem{line, columns, fmt.Sprintf("the id repeats that of line %d; each row needs its own", first)})
	})
	digests = slices.DeleteFunc(digests, func(d digest) bool { return d.arguments == 0 })
	digests = repeats(digests, func(d digest) [2]uint64 { return [2]uint64{d.plainID, d.arguments} }, func(line, first int) {
		c.add(Problem{line, columns, fmt.Sprintf("the row repeats line %d, with an id that differs only in spaces or leading zeros", first)})
	})
	repeats(digests, func(d digest) [2]uint64 { return [2]uint64{d.arguments} }, func(line, first int) {
		addByLine(&c.Equal, &c.MoreEqual, EqualRow{line, first}, func(e EqualRow) int { return e.Line })
	})
}

// repeats reports each row whose key an earlier line has, and returns the others.
func repeats(digests []digest, key func(digest) [2]uint64, report func(line, first int)) []digest {
	slices.SortFunc(digests, func(a, b digest) int {
		x, y := key(a), key(b)
		return cmp.Or(slices.Compare(x[:], y[:]), a.line-b.line)
	})
	firsts := digests[:0]
	for _, d := range digests {
		if last := len(firsts) - 1; last >= 0 && key(firsts[last]) == key(d) {
			report(d.line, firsts[last].line)
		} else {
			firsts = append(firsts, d)
		}
	}
	return firsts
}

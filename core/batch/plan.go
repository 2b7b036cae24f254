package batch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/sheet"
	"bailinghub/core/text"
)

// Mapping says how to make a call of a row.
type Mapping struct {
	id, reason template
	arguments  []argument
}

// argument is where one argument comes from.
type argument struct {
	name  string
	value template
	// isJSON is set for name:=json.
	isJSON bool
	argumentType
}

// ParseMapping reads the templates of the id, the reason and the arguments. It needs neither the file nor the tool.
func ParseMapping(id, reason string, pairs []string) (m Mapping, err error) {
	if !utf8.ValidString(id + reason + strings.Join(pairs, " ")) {
		return m, fault.InvalidText.New("the command line is not valid UTF-8; the shell may use a legacy encoding such as GBK or Latin-1")
	}
	if m.id, err = parseTemplate("the id", id); err != nil {
		return m, err
	}
	if m.id.columns() == nil {
		return m, fault.Usage.New("the id must use a column, so that each row keeps its id when the file is sorted").Next(fault.PutColumnInID)
	}
	if m.reason, err = parseTemplate("the reason", reason); err != nil {
		return m, err
	}
	var given catalog.Arguments
	for _, pair := range pairs {
		parsed, asConstant, err := parsePair(pair)
		if err = cmp.Or(err, given.Add(asConstant)); err != nil {
			return m, err
		}
		m.arguments = append(m.arguments, parsed)
	}
	return m, nil
}

// parsePair also returns a pair that catalog.Arguments can check in its place.
func parsePair(pair string) (a argument, asConstant string, err error) {
	name, value, _ := strings.Cut(pair, "=")
	a.name, a.isJSON = strings.CutSuffix(name, ":")
	a.value, err = parseTemplate("the value of "+strconv.Quote(a.name), value)
	switch {
	case !a.isJSON:
		return a, pair, err
	case a.value.isOneColumn() && !strings.ContainsAny(value, `":`) && !jsontext.Value(value).IsValid():
		return a, a.name + "=", nil
	}
	// The braces are JSON's own.
	a.value = template{{text: value}}
	return a, pair, nil
}

func (m Mapping) columns() []*piece {
	columns := append(m.id.columns(), m.reason.columns()...)
	for _, a := range m.arguments {
		columns = append(columns, a.value.columns()...)
	}
	return columns
}

// Columns names the columns that the mapping uses, for sheet.Options.
func (m Mapping) Columns() (names []string) {
	for _, column := range m.columns() {
		names = append(names, column.text)
	}
	return names
}

// Plan makes a call of each row of a file.
type Plan struct {
	mapping Mapping
	file    *sheet.File
	typing  catalog.Typing
	rules   catalog.Rules
	// columns is the header, without the outcome if the file is a report.
	columns      []string
	escaped      bool
	withoutPairs bool
}

// NewPlan checks the mapping against the tool and the file's header. Check does the rows.
func NewPlan(tool catalog.Tool, mapping Mapping, file *sheet.File) (*Plan, error) {
	p := &Plan{file: file, typing: tool.Typing(), rules: tool.Rules(), withoutPairs: len(mapping.arguments) == 0}
	p.columns, p.escaped = withoutOutcome(file)
	p.mapping = Mapping{slices.Clone(mapping.id), slices.Clone(mapping.reason), slices.Clone(mapping.arguments)}
	for i, a := range p.mapping.arguments {
		p.mapping.arguments[i].value = slices.Clone(a.value)
	}
	for _, named := range p.mapping.columns() {
		found := sheet.Find(p.columns, named.text)
		switch len(found) {
		case 0:
			return nil, fault.InvalidInput.New("the file has no column %.64q", named.text).Next("%s", catalog.Offer("columns", named.text, p.namedColumns()))
		case 1:
			named.column = found[0]
		default:
			return nil, p.sameColumns(found[0], found[1])
		}
	}
	if p.withoutPairs {
		if err := p.useColumnsAsArguments(); err != nil {
			return nil, err
		}
	}
	var names []string
	for i, a := range p.mapping.arguments {
		names = append(names, a.name)
		p.mapping.arguments[i].argumentType = argumentType{p.typing(a.name), p.rules.Format(a.name)}
		if err := p.checkConstant(a); err != nil {
			return nil, err
		}
	}
	if err := p.rules.CheckNames(names); err != nil {
		if p.withoutPairs {
			err = fault.From(err).Next("Add a column of that name, or give every argument as name={column} or name=value.")
		}
		return nil, err
	}
	return p, nil
}

func (p *Plan) namedColumns() []string {
	return slices.DeleteFunc(slices.Clone(p.columns), text.Blank)
}

func (p *Plan) sameColumns(first, second int) error {
	return fault.InvalidInput.New("columns %s and %s are both named %.64q", sheet.Letters(first), sheet.Letters(second), p.columns[first]).Next("Rename one of them.")
}

func (p *Plan) useColumnsAsArguments() error {
	used, names := p.mapping.columns(), p.rules.Names()
	for column, title := range p.columns {
		found := sheet.Find(names, title)
		if len(found) != 1 {
			if title == "" || slices.ContainsFunc(used, func(named *piece) bool { return named.column == column }) {
				continue
			}
			return fault.InvalidInput.New("the column %.64q is neither an argument nor used in the id or the reason", title).
				Next("%s To leave columns out, give the arguments as name={column}.", catalog.Offer("arguments", title, names))
		}
		if earlier, taken := p.argumentNamed(names[found[0]]); taken {
			return p.sameColumns(earlier.value[0].column, column)
		}
		p.mapping.arguments = append(p.mapping.arguments, argument{name: names[found[0]], value: template{{text: title, isColumn: true, column: column}}})
	}
	return nil
}

func (p *Plan) argumentNamed(name string) (argument, bool) {
	for _, a := range p.mapping.arguments {
		if a.name == name {
			return a, true
		}
	}
	return argument{}, false
}

// checkConstant refuses JSON such as [{"sku":"{sku}"}], which would be sent as it is.
func (p *Plan) checkConstant(a argument) error {
	if !a.isJSON || a.value.isOneColumn() {
		return nil
	}
	for _, found := range templatePiece().FindAllString(a.value[0].text, -1) {
		if found[0] == '{' && sheet.Find(p.columns, strings.Trim(found, "{}")) != nil {
			return fault.Usage.New("the JSON of %.64q has %.64s inside it, where no column is filled in", a.name, found).
				Next("Put each row's JSON in a column, and write %s:={column}, or use a JSON Lines file.", a.name)
		}
	}
	return nil
}

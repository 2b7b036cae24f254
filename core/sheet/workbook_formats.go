package sheet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/nfp"
)

// numberFormat is what a cell's format says about its number.
type numberFormat struct {
	year, month, day, clock, elapsed, percent bool
	// code is set for a format of only zeros and fixed text, such as 000-0000.
	code []nfp.Token
}

// builtInFormats has the formats that a workbook gives by number alone, where
// they say more than that the cell is a number. Those above 26 depend on the
// language of Excel, and are given as in Chinese.
var builtInFormats = map[string][]int{
	"0%":         {9, 10},
	"y-m-d":      {14, 15, 30, 31},
	"m-d":        {16, 28, 29, 51, 53, 54, 58},
	"y-m":        {17, 27, 36, 50, 52, 57},
	"h:mm":       {18, 19, 20, 21, 32, 33, 34, 35, 45, 47, 55, 56},
	"y-m-d h:mm": {22},
	"[h]:mm:ss":  {46},
}

func (b *workbook) readFormats(part string) error {
	if part == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Styles  []format `xml:"cellXfs>xf"`
	}
	err := b.decode(part, &styles)
	byID := map[int]numberFormat{}
	for code, ids := range builtInFormats {
		for _, id := range ids {
			byID[id] = parseFormat(code)
		}
	}
	for _, own := range styles.Formats {
		byID[own.ID] = parseFormat(own.Code)
	}
	for _, style := range styles.Styles {
		b.formats = append(b.formats, byID[style.ID])
	}
	return err
}

func (b *workbook) format(style int) numberFormat {
	if style < 0 || style >= len(b.formats) {
		return numberFormat{}
	}
	return b.formats[style]
}

func parseFormat(code string) (f numberFormat) {
	const longestFormat = 1024
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code[:min(len(code), longestFormat)])
	if len(sections) == 0 {
		return f
	}
	tokens, zeros := sections[0].Items, 0
	for _, token := range tokens {
		switch token.TType {
		case nfp.TokenTypeElapsedDateTimes:
			f.elapsed = true
		case nfp.TokenTypePercent:
			f.percent = true
		case nfp.TokenTypeZeroPlaceHolder:
			zeros += len(token.TValue)
		case nfp.TokenTypeDateTimes:
			letters := strings.ToLower(token.TValue)
			f.year = f.year || strings.Trim(letters, "yeb") == ""
			f.month = f.month || strings.Trim(letters, "m") == ""
			f.day = f.day || strings.Trim(letters, "d") == ""
			f.clock = f.clock || strings.Trim(letters, "hs") == ""
		}
	}
	if zeros > 1 && !slices.ContainsFunc(tokens, func(token nfp.Token) bool {
		return !slices.Contains([]string{nfp.TokenTypeZeroPlaceHolder, nfp.TokenTypeLiteral, nfp.TokenTypeColor}, token.TType)
	}) {
		f.code = tokens
	}
	return f
}

// excelDigits is how many digits Excel keeps. What follows them in the file is
// the noise of binary arithmetic, as in 0.30000000000000004.
const excelDigits = 15

func (f numberFormat) cell(stored string, from1904 bool) (Cell, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return Cell{}, fmt.Errorf("%.40q is stored as a number", stored)
	}
	cell := Cell{Kind: Number, Text: strconv.FormatFloat(number, 'f', -1, 64)}
	if math.Abs(number) >= math.Pow10(excelDigits) {
		cell.Doubt = "has more than the 15 digits that Excel keeps; format the column as text, and enter it again"
		return cell, nil
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', excelDigits-1, 64), 64)
	cell.Text = strconv.FormatFloat(rounded, 'f', -1, 64)
	switch {
	case f.year || f.month || f.day || f.clock || f.elapsed:
		return f.moment(number, from1904), nil
	case f.percent:
		cell.Doubt = "is shown as a percentage, so either number could be meant; format the column as a number"
	case f.code != nil && strings.Trim(cell.Text, "0123456789") == "":
		cell.Code = f.fill(cell.Text)
	}
	return cell, nil
}

// fill puts the digits into the format's zeros, from the right.
func (f numberFormat) fill(digits string) (shown string) {
	first := slices.IndexFunc(f.code, func(token nfp.Token) bool { return token.TType == nfp.TokenTypeZeroPlaceHolder })
	for i, token := range slices.Backward(f.code) {
		switch token.TType {
		case nfp.TokenTypeLiteral:
			shown = token.TValue + shown
		case nfp.TokenTypeZeroPlaceHolder:
			digits = token.TValue[min(len(digits), len(token.TValue)):] + digits
			split := len(digits) - len(token.TValue)
			if i == first {
				split = 0
			}
			digits, shown = digits[:split], digits[split:]+shown
		}
	}
	return shown
}

// moment reads a count of days as a date, a time of day, or a length of time.
func (f numberFormat) moment(days float64, from1904 bool) Cell {
	// Excel counts a 29 February 1900, so only its dates after that are right.
	const firstSoundDay, lastDay, secondsInDay = 61, 2_958_465, 24 * 60 * 60
	seconds := int64(math.Round(days * secondsInDay))
	dated := !f.elapsed && (f.year || f.day || !f.clock || seconds >= secondsInDay)
	if days < 0 || days >= lastDay+1 || dated && days < firstSoundDay && !from1904 {
		return Cell{Kind: Number, Text: strconv.FormatFloat(days, 'f', -1, 64), Doubt: "is formatted as a date or time, and is none; correct the cell's format"}
	}
	if !dated {
		return Cell{Kind: Date, Text: fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)}
	}
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	layout := time.DateOnly
	if f.clock || seconds%secondsInDay != 0 {
		layout += "T" + time.TimeOnly
	}
	cell := Cell{Kind: Date, Text: time.Unix(epoch.Unix()+seconds, 0).UTC().Format(layout)}
	if !f.year || !f.day {
		cell.Doubt = "is shown as only part of that date, as when Excel has made a date of a code such as 3-1; format the column as a full date, or as text"
	}
	return cell
}

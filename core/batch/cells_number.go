package batch

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"bailinghub/core/text"
)

var (
	// twoWays is a thousand and more in one country, and a fraction in another.
	twoWays = text.Pattern(`^[1-9]\d{0,2}[.,]\d{3}$`)
	// Each form gives the whole part, the fraction and the exponent.
	withPoint   = text.Pattern(`^(\d*)(?:\.(\d*))?([eE][-+]?\d+)?$`)
	withComma   = text.Pattern(`^(\d+),(\d+)()$`)
	groupedWays = []func() *regexp.Regexp{
		text.Pattern(`^([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?()$`),
		text.Pattern(`^([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?()$`),
		text.Pattern(`^([1-9]\d{0,2}(?:[ '’\x{A0}\x{202F}]\d{3})+)(?:[.,](\d+))?()$`),
	}
	notDigits = text.Pattern(`\D`)

	errNoNumber = errors.New("is not a number; write it like -1234.5, without a unit")
)

// plainNumber writes a number as JSON, if it can have only one meaning.
func plainNumber(written string, decimalComma, integer bool) (string, error) {
	written = strings.Replace(width.Fold.String(written), "−", "-", 1)
	sign := ""
	if rest, negative := strings.CutPrefix(written, "-"); negative {
		sign, written = "-", rest
	} else {
		written = strings.TrimPrefix(written, "+")
	}
	if twoWays().MatchString(written) && (decimalComma || integer || strings.Contains(written, ",")) {
		whole, fraction := sign+written[:len(written)-4], written[len(written)-3:]
		return "", errors.New("could be thousands or a fraction; write " + whole + fraction + " or " + whole + "." + fraction + "0")
	}
	parts := withPoint().FindStringSubmatch(written)
	for _, form := range groupedWays {
		if parts == nil {
			parts = form().FindStringSubmatch(written)
		}
	}
	if parts == nil && decimalComma {
		parts = withComma().FindStringSubmatch(written)
	}
	if parts == nil || parts[1]+parts[2] == "" {
		return "", errNoNumber
	}
	number := sign + cmp.Or(strings.TrimLeft(notDigits().ReplaceAllString(parts[1], ""), "0"), "0")
	if parts[2] != "" {
		number += "." + parts[2]
	}
	return number + parts[3], nil
}

package invocation

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
)

// gjson takes any text as a condition, and one that it misreads would mark every
// call unexpected after it has run. So only one plain comparison is allowed.
var conditionForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*([^\s=!<>%()"'&|$][^\s=!<>%()"'&|]*)\s*(==|!=|<=|>=|!%|[=<>%])\s*("(?:[^"\\]|\\.)*"|[^\s=!<>()"'&|]+)\s*$`)
})

// CheckCondition refuses a condition on a result that could not work. An empty one is none.
func CheckCondition(condition string) error {
	if condition == "" || conditionForm().MatchString(condition) {
		return nil
	}
	return fault.InvalidInput.New("the condition %.200q is not one comparison", condition).
		Next(`Write it like code==0, success==true or data.status=="done".`)
}

func meets(result, condition string) bool {
	parts := conditionForm().FindStringSubmatch(condition)
	if parts == nil || !gjson.Valid(result) {
		return false
	}
	field, operator, value := gjson.Get(result, parts[1]), parts[2], parts[3]
	sameType := field.Type == gjson.String
	switch {
	case strings.HasSuffix(operator, "%"):
	case value == "null":
		return (field.Type == gjson.Null) == (operator != "!=")
	case value == "true" || value == "false":
		sameType = field.IsBool()
	case isNumber(value):
		if isNumber(field.Str) {
			field.Raw = field.Str
		}
		sameType = isNumber(field.Raw)
	}
	return sameType && gjson.Get(`[{"field":`+field.Raw+"}]", "#(field"+operator+value+")").Exists()
}

func isNumber(written string) bool {
	return gjson.Valid(written) && gjson.Parse(written).Type == gjson.Number
}

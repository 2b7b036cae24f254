package invocation

import (
	"regexp"
	"sync"

	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
)

// gjson takes any text as a condition, and one that it misreads would mark every
// call unexpected after it has run. So only one plain comparison is allowed.
var conditionForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*[^\s=!<>%()"'&|$][^\s=!<>%()"'&|]*\s*(==|!=|<=|>=|!%|[=<>%])\s*("([^"\\]|\\.)*"|[^\s=!<>()"'&|]+)\s*$`)
})

// CheckCondition refuses a condition on a result that could not work. An empty one is none.
func CheckCondition(condition string) error {
	if condition == "" || conditionForm().MatchString(condition) {
		return nil
	}
	return fault.InvalidInput.New("the condition %.200q is not one comparison", condition).
		Next(`Write it like code==0, success==true or data.status=="done".`)
}

// meets is false for a result that is not JSON, or lacks the field.
func meets(result, condition string) bool {
	return gjson.Valid(result) && gjson.Get("["+result+"]", "#("+condition+")").Exists()
}

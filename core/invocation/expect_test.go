package invocation

import "testing"

func TestConditions(t *testing.T) {
	const result = `{"n":"10","code":0,"success":false,"data":{"status":"done well","items":[1,2]}}`
	for condition, want := range map[string]bool{
		"code==0": true, "code == 0": true, "code!=0": false, "success==true": false, "success==false": true,
		`data.status=="done well"`: true, `data.status%"done*"`: true, "data.items.#>1": true, "absent==0": false, "absent!=1": false,
		`code=="done"`: false, "code==done": false, "n<5": false, "n==10": true, "code==false": false, "absent==null": true, "code==null": false, "code!=null": true,
	} {
		if err := CheckCondition(condition); err != nil || meets(result, condition) != want {
			t.Errorf("%s: got %v, %t", condition, err, !want)
		}
	}
	if meets(`{"code":0,"cut`, "code==0") {
		t.Error("a result that is not JSON met a condition")
	}
	for _, misread := range []string{"success", "a==1 && b==2", "status=='ok'", "$.code==0", "code===0", "(code==0)", `a=="open`} {
		if CheckCondition(misread) == nil {
			t.Errorf("%s was accepted", misread)
		}
	}
}

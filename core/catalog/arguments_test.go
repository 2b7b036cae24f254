package catalog

import (
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"bailinghub/core/fault"
)

var typedTool = Tool{InputSchema: jsontext.Value(`{"type":"object","properties":{
	"text":{"type":"string"}, "maybe":{"type":"string","nullable":true}, "amount":{"type":"number"},
	"count":{"type":"integer","nullable":true}, "flag":{"type":"boolean"}, "list":{"type":"array"}, "map":{"type":"object"},
	"level":{"enum":[1,2]}, "either":{"anyOf":[{"type":"integer"},{"type":"string"}]}, "free":{}}}`)}

func encodePair(pair string, typing Typing) (encoded string, typed []string, err error) {
	var a Arguments
	if err := a.Add(pair); err != nil {
		return "", nil, err
	}
	value, typed, err := a.Encode(typing)
	return string(value), typed, err
}

var pairs = map[string]string{
	"text=007": `{"text":"007"}`, "text=1234567890.123456": `{"text":"1234567890.123456"}`, "text=": `{"text":""}`,
	"text=a=b": `{"text":"a=b"}`, "text=@file": `{"text":"@file"}`, "text:=5": `{"text":5}`, "maybe=null": `{"maybe":"null"}`,
	"amount=12.50": `{"amount":12.5}`, "amount=+5": `{"amount":5}`, "amount=21000000": `{"amount":21000000}`,
	"count=-2": `{"count":-2}`, "count=null": `{"count":null}`, "flag=true": `{"flag":true}`, "list=[1, 2]": `{"list":[1,2]}`,
	`map={"b":1,"a":2}`: `{"map":{"a":2,"b":1}}`, "level=2": `{"level":2}`, "either=5": `{"either":"5"}`,
	"free=true": `{"free":"true"}`, "unknown=1": `{"unknown":"1"}`,

	"amount=1,234": "", "amount=007": "", "amount=": "", "amount=+ -5": "", "amount=NaN": "", "amount=null": "", "flag=yes": "",
	"count=9007199254740993": "", "amount=1e400": "", "amount=1e-400": "", `map={"a":1,"a":2}`: "", "list={}": "",
	"text:=plain": "", `text:="\ud800"`: "", "free:=1\u00a0": "", "text=\xe9": "", "=1": "", "text": "", `{"a":"b=c"}`: "",
}

func TestPairsAreTypedByTheSchema(t *testing.T) {
	for pair, want := range pairs {
		got, _, err := encodePair(pair, typedTool.Typing())
		if got != want || want == "" && fault.ClassOf(err) != fault.Invalid {
			t.Errorf("%q gives %s, %v; want %s", pair, got, err, want)
		}
	}
}

func TestAnArgumentIsGivenOnce(t *testing.T) {
	a, err := ArgumentsFromJSON([]byte(`{"text":"a"}`))
	if err != nil {
		t.Fatal(err)
	}
	wantCode(t, a.Add("text=b"), fault.InvalidArguments)
}

func TestARepeatIsNotRetypedIntoAnotherCall(t *testing.T) {
	first, typed, _ := encodePair("maybe:=null", typedTool.Typing())
	if second, _, _ := encodePair("maybe=null", Retyping(typed)); first == second {
		t.Fatalf("null and \"null\" both give %s", first)
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))
	}
	if _, err := ArgumentsFromJSON(nested(maxDepth)); err != nil {
		t.Fatal(err)
	}
	_, err := ArgumentsFromJSON(nested(maxDepth + 1))
	wantCode(t, err, fault.InputTooLarge)
}

// A number is accepted exactly if JavaScript would print the same value again.
func TestNumbersArriveUnchangedOrAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		literal := rapid.StringMatching(`-?(0|[1-9][0-9]{0,3}|[1-9][0-9]{14,20})(\.[0-9]{1,18})?([eE][+-]?[0-9]{1,3})?`).Draw(t, "number")
		exact, _ := new(big.Rat).SetString(literal)
		double, _ := strconv.ParseFloat(literal, 64)
		printed, finite := new(big.Rat).SetString(strconv.FormatFloat(double, 'g', -1, 64))
		encoded, _, err := encodePair("amount="+literal, typedTool.Typing())
		if survives := finite && printed.Cmp(exact) == 0; survives != (err == nil) {
			t.Fatalf("survives: %v, error: %v", survives, err)
		}
		if sent, _ := new(big.Rat).SetString(gjson.Get(encoded, "amount").Raw); err == nil && sent.Cmp(exact) != 0 {
			t.Fatalf("sent as %s", encoded)
		}
	})
}

// Stored fingerprints are of these bytes. RFC 8785 sorts by UTF-16 units, so 😀 precedes ！.
func TestEqualObjectsAreEqualBytes(t *testing.T) {
	const want = `{"a":{"x":[1,{"p":"é","q":null}],"y":100},"b":"<\"","c\n":0,"😀":1,"！":2}`
	for _, spelling := range []string{
		want, `{"！":2,"\ud83d\ude00":1,"c\u000a":-0.0,"b":"\u003c\"","a":{"y":1e2,"x":[1.0,{"q":null,"p":"\u00e9"}]}}`,
		" {\r\n\t\"b\" : \"<\\\"\" , \"c\\n\" : 0 , \"a\" : { \"x\" : [ 1 , {\"p\":\"é\", \"q\":null} ] , \"y\" : 100 } , \"！\" : 2 , \"😀\" : 1\r\n}\r\n",
	} {
		given := []byte(spelling)
		arguments, err := ArgumentsFromJSON(given)
		encoded, _, encodeErr := arguments.Encode(typedTool.Typing())
		if string(encoded) != want || err != nil || encodeErr != nil || string(given) != spelling {
			t.Errorf("%s became %s: %v, %v", given, encoded, err, encodeErr)
		}
	}
}

func FuzzPair(f *testing.F) {
	for pair := range pairs {
		f.Add(pair)
	}
	f.Fuzz(func(t *testing.T, pair string) {
		encoded, typed, err := encodePair(pair, typedTool.Typing())
		if err != nil {
			wantInvalid(t, err)
			return
		}
		if again, _, err := encodePair(pair, Retyping(typed)); again != encoded {
			t.Fatalf("%s is repeated as %s, %v", encoded, again, err)
		}
	})
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"b":[1.0,"\u00e9"],"a":null}`, `{a:b}`, `{"a":1}{}`, "{}\v", `null`, `{"a":-0}`, `{"！":1,"😀":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := ArgumentsFromJSON(data)
		if err != nil {
			wantInvalid(t, err)
			return
		}
		want := jsontext.Value(data).Clone()
		if got, _, err := a.Encode(typedTool.Typing()); err != nil || want.Canonicalize() != nil || string(got) != string(want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

// wantInvalid fails if bad input passes for a bug of ours.
func wantInvalid(t *testing.T, err error) {
	t.Helper()
	if fault.ClassOf(err) != fault.Invalid {
		t.Fatalf("not reported as invalid input: %v", err)
	}
}

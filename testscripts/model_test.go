package testscripts

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
)

// The commands of the model, window, inputs, knowledge and artifact topics:
//
//	modelsafe CODE CMD              exits, and the output holds nothing host-only; aliases must start with "alias-"
//	toolcall FORMAT ID NAME JSON    writes the file "call" as openai, openai-responses, anthropic or mcp spell it
//	compose FILE PART...            writes the parts: TEXT, N*TEXT, hex:DIGITS or N*hex:DIGITS
//	resave FROM TO FORM             copies text as Windows saves it, with CRLF: utf-8-bom, utf-16le or utf-16be
func init() {
	topicCommands["modelsafe"] = plain(2, modelSafeCommand)
	topicCommands["toolcall"] = plain(4, toolCallCommand)
	topicCommands["compose"] = plain(1, composeCommand)
	topicCommands["resave"] = plain(3, resaveCommand)
}

func modelSafeCommand(ts *testscript.TestScript, args []string) {
	exitsCommand(ts, args)
	// Session ids are UUIDs. The sandbox serves uploads from its own address, which a real Hub does not.
	document := harnessOf(ts).document
	document = strings.Replace(document, gjson.Get(document, "url").Raw, "", 1)
	hostOnly := regexp.MustCompile(`conn_[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-|127\.0\.0\.1|alias-|bh[acr]_\w{8}|conversations/|` + regexp.QuoteMeta(ts.Getenv("WORK")))
	if leak := hostOnly.FindString(document); leak != "" {
		ts.Fatalf("a model would see %q", leak)
	}
}

func toolCallCommand(ts *testscript.TestScript, args []string) {
	spelling, ok := map[string]string{
		"openai":           `{"id":%[1]q,"type":"function","function":{"name":%[2]q,"arguments":%[3]q}}`,
		"openai-responses": `{"id":"fc_1","call_id":%[1]q,"type":"function_call","status":"completed","name":%[2]q,"arguments":%[3]q}`,
		"anthropic":        `{"id":%[1]q,"type":"tool_use","name":%[2]q,"input":%[3]s}`,
		"mcp":              `{"jsonrpc":"2.0","id":%[1]q,"method":"tools/call","params":{"name":%[2]q,"arguments":%[3]s}}`,
	}[args[0]]
	if !ok {
		ts.Fatalf("there is no format %q", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs("call"), fmt.Appendf(nil, spelling, args[1], args[2], args[3]), 0o600))
}

func composeCommand(ts *testscript.TestScript, args []string) {
	var content strings.Builder
	for _, part := range args[1:] {
		times := 1
		if count, rest, repeated := strings.Cut(part, "*"); repeated {
			var err error
			times, err = strconv.Atoi(count)
			ts.Check(err)
			part = rest
		}
		if digits, ok := strings.CutPrefix(part, "hex:"); ok {
			decoded, err := hex.DecodeString(digits)
			ts.Check(err)
			part = string(decoded)
		}
		content.WriteString(strings.Repeat(part, times))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content.String()), 0o600))
}

func resaveCommand(ts *testscript.TestScript, args []string) {
	form := unicode.UTF8BOM
	if order, ok := map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian}[args[2]]; ok {
		form = unicode.UTF16(order, unicode.UseBOM)
	} else if args[2] != "utf-8-bom" {
		ts.Fatalf("there is no form %q", args[2])
	}
	saved, err := form.NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(saved), 0o600))
}

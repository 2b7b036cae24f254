package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// behaviour is a business system's side of a tool: the status and body it answers to valid arguments.
type behaviour func(*book, object) (status int, body string)

// book is one account's business data in one workspace.
type book struct {
	orders map[string]*order
	stock  map[string]*item
}

type order struct {
	ID       string   `json:"order_id"`
	Customer string   `json:"customer"`
	Item     string   `json:"item"`
	Total    float64  `json:"total"`
	Refunded float64  `json:"refunded"`
	Status   string   `json:"status"`
	Notes    []string `json:"notes"` // the latest few
}

type item struct {
	SKU    string  `json:"sku"`
	Name   string  `json:"name"`
	OnHand float64 `json:"on_hand"`
}

func (h *Hub) bookOf(account, route string) *book {
	key := scoped{owner: account, route: route}
	if h.books[key] == nil {
		h.books[key] = &book{
			orders: map[string]*order{
				"A-1001": {ID: "A-1001", Customer: "C-17", Item: "MUG-1", Total: 25, Status: "delivered", Notes: []string{}},
				"A-1002": {ID: "A-1002", Customer: "C-42", Item: "TEA-2", Total: 18.5, Status: "shipped", Notes: []string{}},
				"A-1003": {ID: "A-1003", Customer: "C-17", Item: "POT-3", Total: 64, Status: "paid", Notes: []string{}},
			},
			stock: map[string]*item{
				"MUG-1": {SKU: "MUG-1", Name: "Stoneware mug", OnHand: 42},
				"TEA-2": {SKU: "TEA-2", Name: "Green tea, 250 g", OnHand: 120},
				"POT-3": {SKU: "POT-3", Name: "Cast-iron teapot", OnHand: 7},
			},
		}
	}
	return h.books[key]
}

func jsonAnswer(status int, value any) (int, string) { return status, string(encode(value)) }

func onOrder(act func(*order, object) any) behaviour {
	return func(b *book, arguments object) (int, string) {
		if o := b.orders[stringAt(arguments, "order_id")]; o != nil {
			return jsonAnswer(http.StatusOK, act(o, arguments))
		}
		return jsonAnswer(http.StatusNotFound, object{"error": "order_not_found"})
	}
}

func onItem(act func(*item, object) any) behaviour {
	return func(b *book, arguments object) (int, string) {
		if i := b.stock[stringAt(arguments, "sku")]; i != nil {
			return jsonAnswer(http.StatusOK, act(i, arguments))
		}
		return jsonAnswer(http.StatusNotFound, object{"error": "sku_not_found"})
	}
}

// addTo keeps a total finite, whatever the caller adds.
func addTo(total *float64, amount any) {
	const bound = 1e18
	n, _ := amount.(float64)
	*total = max(-bound, min(*total+n, bound))
}

func addNote(o *order, arguments object) any {
	o.Notes = append(o.Notes[max(0, len(o.Notes)-9):], stringAt(arguments, "note"))
	return object{"order_id": o.ID, "added": true}
}

func refund(o *order, arguments object) any {
	addTo(&o.Refunded, arguments["amount"])
	return object{"order_id": o.ID, "amount": arguments["amount"], "refunded": o.Refunded}
}

func adjustStock(i *item, arguments object) any {
	addTo(&i.OnHand, arguments["delta"])
	return i
}

func matching[T any](records map[string]T, arguments object) (int, string) {
	asked, found := words(stringAt(arguments, "query")), []T{}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if words(string(encode(records[key]))).shared(asked) > 0 {
			found = append(found, records[key])
		}
	}
	return jsonAnswer(http.StatusOK, object{"results": found})
}

type parameter struct{ name, kind, description string }

func demoTool(name, scope, description string, run behaviour, parameters ...parameter) ToolSpec {
	properties, required := object{}, []any{}
	for _, p := range parameters {
		properties[p.name] = object{"type": p.kind, "description": p.description}
		required = append(required, p.name)
	}
	spec := ToolSpec{
		Name: name, Scope: scope, Description: description, behaviour: run,
		Readonly:    new(strings.HasSuffix(scope, ".read")),
		InputSchema: object{"properties": properties, "required": required, "additionalProperties": false},
	}
	if !*spec.Readonly {
		spec.Risk = "medium"
	}
	return spec
}

func searchTool(run behaviour) ToolSpec {
	return demoTool("search", "records.read", "Search this system's records by keyword.", run, parameter{"query", "string", "Words to look for."})
}

// fillerTools gives each noun twelve tools, so that one search for a noun fills a page of results.
func fillerTools(nouns ...string) []ToolSpec {
	var tools []ToolSpec
	for _, noun := range nouns {
		for i, verb := range []string{"get", "preview", "export", "trace", "verify", "summarize", "create", "update", "tag", "assign", "archive", "restore"} {
			scope := noun + ".read"
			if i >= 6 {
				scope = noun + ".write"
			}
			echo := func(_ *book, arguments object) (int, string) {
				return jsonAnswer(http.StatusOK, object{noun: arguments["id"], "action": verb, "ok": true})
			}
			description := fmt.Sprintf("%s%s the %s by id.", strings.ToUpper(verb[:1]), verb[1:], noun)
			tools = append(tools, demoTool(noun+"_"+verb, scope, description, echo, parameter{"id", "string", "The " + noun + "'s id."}))
		}
	}
	return tools
}

func demoApps() []AppSpec {
	return []AppSpec{
		{ID: "shop", Name: "Demo Shop", Workspaces: []WorkspaceSpec{demoOrders()}},
		{ID: "warehouse", Name: "Demo Warehouse", Workspaces: []WorkspaceSpec{demoStock()}},
	}
}

func demoOrders() WorkspaceSpec {
	orderID := parameter{"order_id", "string", "The order's id, such as A-1001."}
	refundTool := demoTool("order_refund", "order.refund", "Refund an amount of an order. A person must approve it.",
		onOrder(refund), orderID, parameter{"amount", "number", "How much to pay back."})
	refundTool.Risk, refundTool.UsageGuidance = "high", "Read the order first, and refund no more than what is left of its total."
	return WorkspaceSpec{
		Route: "orders", Name: "Orders", Description: "Customer orders and refunds.",
		Instructions: "Quote the order id. Read an order before you change it.",
		System: json.RawMessage(`{"name":"Demo Shop","summary":"The online shop: orders, refunds and customer care.",` +
			`"domains":["Orders","Refunds","Customers"],"boundaries":["Does not know stock levels."]}`),
		Documents: []Document{
			{"Refund policy", "A delivered order can be refunded within 30 days. Every refund needs a supervisor's approval."},
			{"Shipping times", "Parcels leave within two working days. Delivery takes three to five more."},
			{"Returns handbook", handbook("Returns", 360)},
		},
		Tools: append([]ToolSpec{
			demoTool("order_get", "order.read", "Read an order: its status, total, refunds and notes.", onOrder(func(o *order, _ object) any { return o }), orderID),
			demoTool("order_note_add", "order.write", "Add a note to an order.", onOrder(addNote), orderID, parameter{"note", "string", "The note's text."}),
			refundTool,
			searchTool(func(b *book, arguments object) (int, string) { return matching(b.orders, arguments) }),
		}, fillerTools("customer", "coupon", "invoice", "product", "review", "subscription", "ticket")...),
	}
}

func demoStock() WorkspaceSpec {
	sku := parameter{"sku", "string", "The item's SKU, such as MUG-1."}
	return WorkspaceSpec{
		Route: "stock", Name: "Stock", Description: "Stock levels and movements.",
		Instructions: "Quote the SKU. Read the stock level before you adjust it.",
		System: json.RawMessage(`{"name":"Demo Warehouse","summary":"The warehouse: stock levels and movements.",` +
			`"domains":["Stock","Shipments","Suppliers"],"boundaries":["Cannot refund orders."]}`),
		Documents: []Document{
			{"Stock corrections", "Count a shelf twice before you adjust its stock. Returned goods go back only if undamaged."},
			{"Safety manual", handbook("Safety", 1200)},
		},
		Tools: append([]ToolSpec{
			demoTool("stock_get", "stock.read", "Read the stock level of a SKU.", onItem(func(i *item, _ object) any { return i }), sku),
			demoTool("stock_adjust", "stock.write", "Adjust the stock of a SKU up or down.", onItem(adjustStock), sku, parameter{"delta", "integer", "Units to add; negative removes."}),
			searchTool(func(b *book, arguments object) (int, string) { return matching(b.stock, arguments) }),
		}, fillerTools("bin", "carrier", "pallet", "picklist", "shipment", "supplier", "transfer")...),
	}
}

// handbook is a document long enough to page, with characters of several bytes to page across.
func handbook(topic string, rules int) string {
	var text strings.Builder
	for n := range rules {
		fmt.Fprintf(&text, "§ %d.%d — %s rule: inspect every parcel 📦, write down its condition, then tell a supervisor if anything is damaged.\n", n/20+1, n%20+1, topic)
	}
	return text.String()
}

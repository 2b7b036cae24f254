package campaign

import (
	"maps"
	"slices"
)

// theme is one kind of history: how often each move is drawn, and what may strike a command.
type theme struct {
	name    string
	weights map[string]int
	mishaps []mishap
}

var (
	crashesAndOutages = []mishap{
		dieBefore, dieAfter, failBefore, failAfter, diskFull, interrupt, requestLost, requestLate, responseLost, unavailable, badGateway, garbage,
	}

	hostMoves = map[string]int{
		"invoke": 12, "repeat": 12, "repeat a call": 10, "duplicate": 5, "resume": 5, "resume all": 3, "wait": 3, "call": 4, "job": 2,
		"start": 5, "say": 4, "search": 2, "complete": 5, "cancel": 2, "upload": 1, "sync": 3, "restore": 3, "prune": 1, "abandon": 1,
		"logout": 1, "login": 1, "settle": 2, "approve": 8, "deny": 2, "expire": 6, "revoke": 1, "block": 2, "app off": 2, "hub paused": 2,
		"task paused": 2, "an hour passes": 2, "late requests": 3, "misbehave": 3, "new revision": 2, "new declarations": 1,
	}
	writeMoves = map[string]int{
		"invoke": 3, "call": 5, "MCP write": 4, "repeat a write": 8, "resume all": 2, "approve": 2, "misbehave": 1, "refusal": 1, "complete": 1,
		"sync": 1, "prune": 1, "expire": 1, "late requests": 1, "MCP exit": 1,
	}
)

var themes = []theme{
	{"a host", hostMoves, crashesAndOutages},
	{
		"everything at once",
		merged(hostMoves, writeMoves, map[string]int{"invoke": 8, "refused duplicate": 5, "MCP start": 1, "MCP kill": 1, "servers fall idle": 1, "power cut": 2}),
		slices.Concat(crashesAndOutages, powerCuts, secondCopies, []mishap{nearlyFull}),
	},
	{"MCP servers side by side", map[string]int{
		"MCP write": 10, "repeat a write": 6, "refused duplicate": 8, "MCP start": 2, "MCP exit": 2, "MCP visit": 4, "MCP kill": 1, "servers fall idle": 1,
		"approve": 2, "resume all": 1, "misbehave": 1, "sync": 1, "prune": 1, "expire": 1,
	}, crashesAndOutages},
	{"late approvals", map[string]int{
		"invoke": 10, "repeat a call": 3, "repeat": 3, "duplicate": 2, "start": 2, "complete": 6, "cancel": 1, "approve": 6, "deny": 1, "watch": 8, "notify": 3,
		"continue": 2, "resume": 1, "settle": 1, "misbehave": 1, "sync": 1, "late requests": 1, "power cut": 1,
	}, slices.Concat(crashesAndOutages, powerCuts)},
	{"cancelled calls", map[string]int{
		"invoke": 6, "approve": 8, "resume": 8, "repeat a call": 4, "cancel a call": 8, "duplicate": 2, "resume all": 1, "misbehave": 2, "late requests": 2,
	}, slices.Concat(crashesAndOutages, slices.Repeat([]mishap{requestLate}, 12))},
	{"repeated logins", merged(writeMoves, map[string]int{"login": 5, "refused duplicate": 3, "MCP exit": 3}), crashesAndOutages},
	{"a proxy that repeats", merged(writeMoves, map[string]int{"login": 1}), secondCopies},
	{"a rolled-back home", merged(writeMoves, map[string]int{"refused call": 3, "back up the home": 2, "restore the home": 3}), crashesAndOutages},
	{"a rolled-back Hub", map[string]int{
		"start": 4, "say": 4, "search": 2, "complete": 6, "cancel": 1, "sync": 3, "back up the Hub": 2, "restore the Hub": 3,
		"prune and back up the Hub": 1,
	}, crashesAndOutages},
	{"a nearly full disk", merged(writeMoves, map[string]int{"expire": 8, "refused duplicate": 2}), []mishap{nearlyFull}},
	{"power cuts", merged(writeMoves, map[string]int{"power cut": 4, "refused duplicate": 3, "prune": 3, "say": 1, "login": 1, "logout": 1, "settle": 1}), powerCuts},
}

// merged lets later weights replace earlier ones.
func merged(weights ...map[string]int) map[string]int {
	all := map[string]int{}
	for _, each := range weights {
		maps.Copy(all, each)
	}
	return all
}

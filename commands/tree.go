package commands

import "slices"

// branch is a top-level command that is not built yet.
type branch struct {
	name  string
	build func() *command
}

func branches() []branch {
	return []branch{
		{"connection", connectionCommand}, {"call", callCommand},
		{"scope", scopeCommand}, {"turn", turnCommand}, {"tools", toolsCommand},
		{"invoke", invokeCommand}, {"invocation", invocationCommand}, {"archive", archiveCommand},
		{"task", taskCommand}, {"knowledge", knowledgeCommand}, {"artifact", artifactCommand},
		{"status", statusCommand}, {"sync", syncCommand}, {"conversation", conversationCommand}, {"doctor", doctorCommand},
		{"job", jobCommand}, {"mcp", mcpCommand}, {"sandbox", sandboxCommand}, {"demo", demoCommand},
		{"completion", completionCommand}, {"version", versionCommand},
	}
}

func tree() *command { return treeFor(nil) }

// treeFor builds only the branch that the line begins with, if there is one.
func treeFor(args []string) *command {
	root := &command{
		name:    "bailinghub",
		summary: "Act on business systems through a BailingHub, under real logins, approvals and an audit trail",
		about:   "Every command is safe to run again. Output is JSON unless stdout is a terminal.",
		example: "bailinghub demo",
	}
	needed := branches()
	if i := slices.IndexFunc(needed, func(b branch) bool { return len(args) > 0 && b.name == args[0] }); i >= 0 {
		needed = needed[i : i+1]
	}
	for _, b := range needed {
		root.children = append(root.children, b.build())
	}
	return root
}

package commands

import "sync"

var builtTree struct {
	once sync.Once
	root *command
}

// tree has every command. All runs in a process share it, and none may change it.
func tree() *command {
	builtTree.once.Do(func() { builtTree.root = buildTree() })
	return builtTree.root
}

func buildTree() *command {
	return &command{
		name:    "bailinghub",
		summary: "Act on business systems through a BailingHub, under real logins, approvals and an audit trail",
		about:   "Every command is safe to run again. Output is JSON unless stdout is a terminal.",
		example: "bailinghub demo",
		children: []*command{
			connectionCommand(), callCommand(), batchCommand(),
			scopeCommand(), turnCommand(), toolsCommand(),
			invokeCommand(), invocationCommand(), archiveCommand(),
			taskCommand(), knowledgeCommand(), artifactCommand(),
			statusCommand(), logCommand(), syncCommand(), conversationCommand(), doctorCommand(), storeCommand(),
			jobCommand(), mcpCommand(), serveCommand(), sandboxCommand(), demoCommand(),
			completionCommand(), versionCommand(),
		},
	}
}

package commands

// tree builds every command. Each run has a tree of its own, because
// urfave/cli writes to the flags that it parses.
func tree() *command {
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

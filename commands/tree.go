package commands

func tree() *command {
	return &command{
		name:    "bailinghub",
		summary: "Act on business systems through a BailingHub, under real logins, approvals and an audit trail",
		example: "bailinghub demo",
		children: []*command{
			connectionCommand(), jobCommand(), versionCommand(),
		},
	}
}

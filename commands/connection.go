package commands

func connectionCommand() *command {
	return &command{name: "connection"}
}

package commands

func jobCommand() *command {
	return &command{name: "job"}
}

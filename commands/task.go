package commands

import (
	"strconv"

	"bailinghub/core/client"
	"bailinghub/core/scope"
)

func taskCommand() *command {
	return &command{
		name: "task", summary: "Work under an administrator's task and budget", example: `bailinghub task bind "$task_id"`,
		children: []*command{{
			name: "members", summary: "Print what the administrator needs to create a task for this conversation",
			example: "bailinghub task members > members.json", flags: inConversation(), run: withConversation(runTaskMembers),
		}, {
			name: "bind", args: "ID", summary: "Bind the conversation to a task, for good",
			about:   "Checks the task with every member. A failed bind blocks business until one succeeds.",
			example: `bailinghub task bind "$task_id"`,
			flags:   inConversation(intFlag("scope-revision", "confirm and freeze the draft that has revision `N`")),
			run: withConversation(func(s *step, id string) (result, error) {
				return showTask(s.client.BindTask(s.ctx, id, s.firstArg(), s.revision("scope-revision")))
			}),
		}, {
			name: "show", summary: "Show the task's state and budget", example: "bailinghub task show --get counters.write_consumed", flags: inConversation(),
			run: withConversation(func(s *step, id string) (result, error) { return showTask(s.client.Task(s.ctx, id)) }),
		}},
	}
}

func runTaskMembers(s *step, id string) (result, error) {
	task, err := s.client.TaskMembers(s.ctx, id)
	return shown(task, func(out *screen, task *client.TaskMembers) {
		var rows [][]string
		for _, m := range task.Members {
			rows = append(rows, []string{m.SessionID, m.App, m.Workspace})
		}
		out.line("Conversation on the Hub: %s", task.ConversationID)
		out.table([]string{"SESSION", "APP", "WORKSPACE"}, rows)
	}), err
}

func showTask(view scope.TaskView, err error) (result, error) {
	if view.State == "" {
		return result{}, err
	}
	return shown(&view, func(out *screen, v *scope.TaskView) {
		switch v.State {
		case "inactive":
			out.line("This conversation has no task.")
		case "unverified":
			out.line("The last `task bind` did not succeed, so business is blocked.")
		default:
			out.line("Task %s is %s.", v.TaskID, v.State)
		}
		if v.Policy == nil {
			return
		}
		limit := "no limit"
		if v.Policy.MaxWrites != nil {
			limit = strconv.FormatInt(*v.Policy.MaxWrites, 10) + " allowed"
		}
		out.line("Writes: %d used, %d reserved, %s. Running: %d of %d.", v.Counters.Consumed, v.Counters.Reserved, limit, v.Counters.Permits, v.Policy.MaxConcurrent)
		if v.Policy.ExpiresAt != nil {
			out.line("Expires at %s.", *v.Policy.ExpiresAt)
		}
	}), err
}

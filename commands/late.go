package commands

import (
	"cmp"

	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
	"bailinghub/core/watch"
)

// These commands bring a user the outcome of a call that outlived its turn.

func watchCommand() *command {
	return &command{
		name: "watch", lasting: true, summary: "Print a line for each outcome that its user has not been told",
		about: "Each line has the conversation and the fields of `invoke`. It repeats after a restart, until `turn notify`\n" +
			"reports it. Any number of watchers can run, and be killed, at any time.",
		example: "bailinghub invocation watch --all --resume",
		flags: inConversation(allFlag("conversation"), boolFlag("resume", "run calls as they are approved"),
			boolFlag("once", "look once and exit")),
		run: oneOrAll(withConversation(func(s *step, id string) (result, error) { return runWatch(s, &id) }),
			func(s *step) (result, error) { return runWatch(s, nil) }),
	}
}

func runWatch(s *step, conversationID *string) (result, error) {
	err := s.client.Watch(s.ctx, watch.Request{
		Conversation: conversationID, Resume: s.flags.Bool("resume"), Once: s.flags.Bool("once"),
		Report: func(line watch.Line) error {
			return notPrinted(s.print(shown(&line, func(out *screen, line *watch.Line) {
				out.line("In conversation %s:", line.Conversation)
				writeOutcome(out, &line.Outcome)
				if line.OK {
					out.line("Invocation %s", line.ID)
				}
			}), nil))
		},
		Problem: func(where string, problem error) {
			failure := fault.From(problem)
			s.notice("bailinghub: cannot follow %q: %s. %s", cmp.Or(where, "the conversations"), failure.Error(), advise(failure.NextAction))
		},
	})
	// Even a single line is a line, so that a reader of `serve` has one shape to handle.
	s.printedDocument = false
	return silence, err
}

func notifyCommand() *command {
	return &command{
		name: "notify", summary: "Archive what you told the user about a call, and mark the call reported", forModel: true,
		about: "Needs no turn, starts no run, and leaves a running turn alone: the text follows it in the archive.\n" +
			"Without a conversation, the text goes to the call's own.",
		example: `bailinghub turn notify --about "$id" --message "Your refund was approved and paid."`,
		flags: inConversation(stringFlag("about", "the call, by its invocation `ID`"),
			stringFlag("message", "the `TEXT` that the user was shown"), stringFlag("message-file", "read it from a `FILE`, or - for stdin")),
		run: runNotify,
	}
}

func runNotify(s *step) (result, error) {
	id := s.callID()
	if id.Invocation = s.flags.String("about"); id.Invocation == "" {
		return result{}, s.usage("missing --about")
	}
	message, err := s.message(true)
	if err != nil {
		return result{}, err
	}
	done, err := s.client.Notify(s.ctx, id, message)
	if done != nil {
		s.noticeControls("business", message)
	}
	return shown(done, func(out *screen, done *turn.Notified) {
		switch {
		case done.Delivered:
			out.line("Archived.")
		case err == nil:
			out.line("Saved. It is delivered when the running turn completes.")
		}
		if !done.Reported {
			out.line("The call's outcome is still to be reported.")
		}
	}), err
}

func continueCommand() *command {
	return &command{
		name: "continue", args: "OLD NEW", summary: "Start a conversation with the current logins of another's people",
		about: "NEW inherits the duplicate guard, and OLD's turn and call ids replay in it. Its model hears of OLD's calls,\n" +
			"and cannot resume them. If OLD had a task, NEW runs nothing until it is bound to one. OLD stays as it is.",
		example: "bailinghub conversation continue ticket-812 ticket-812.2",
		run: func(s *step) (result, error) {
			continued, err := s.client.Continue(s.ctx, s.args[0], s.args[1])
			return shown(continued, func(out *screen, c *scope.Continued) {
				writeScope(out, c.View)
				if c.NeedsTask {
					out.line("It runs nothing until `bailinghub task bind` gives it a task.")
				}
			}), err
		},
	}
}

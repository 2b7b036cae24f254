#!/usr/bin/env bash
# Runs one turn of an agent. After a crash or a failure, run it again with the same arguments.
#
# usage: host.sh CONNECTION_KEY MESSAGE DIR MODEL [ARG...]
#
# BAILINGHUB_CONVERSATION and BAILINGHUB_TURN name the turn, and DIR is its own folder. MODEL is a
# command. It gets DIR, where it finds message, system_prompt, tools.json, its earlier replies
# (STEP.reply) and their results (STEP.N.result). It prints the line "calls" and then one tool
# call to a line, or the line "answer" and then the answer.
#
# After a new login, name a new conversation, and set CONTINUES to the one that it follows.
set -euo pipefail
umask 077

key=${1:?connection key} message=${2:?message} dir=${3:?folder} model=("${4:?model}" "${@:5}")
mkdir -p "$dir"

# answer_call ID CALL saves any result, good or bad, that the model can act on, and fails on the rest.
answer_call() {
  local result=$dir/$1.result code=0
  [[ ! -e $result ]] || return 0
  bailinghub invoke --call-id="$1" --tool-call - <<<"$2" >"$result.$$" || code=$?
  case $code in
    0 | 3 | 5 | 8 | 10) mv "$result.$$" "$result" ;;
    *) rm "$result.$$" && return "$code" ;;
  esac
}

# complete_turn FLAG... takes exit 8 for done: `bailinghub sync` delivers the rest.
complete_turn() {
  local code=0
  bailinghub turn complete "$@" >/dev/null || code=$?
  return $((code == 8 ? 0 : code))
}

printf %s "$message" >"$dir/message"
[[ -z ${CONTINUES:-} ]] || bailinghub conversation continue "$CONTINUES" "$BAILINGHUB_CONVERSATION" >/dev/null
bailinghub scope set "$key" --lock >/dev/null
# What cannot be announced now is not lost, so it need not stop the turn.
bash "$(dirname "$0")/announce.sh" --once || true
bailinghub turn start --message-file "$dir/message" --get system_prompt >"$dir/system_prompt"

for step in {1..20}; do
  # A reply is saved before its calls run, so a restart repeats these very calls.
  reply=$dir/$step.reply
  if [[ ! -e $reply ]]; then
    bailinghub tools list --format openai --get tools >"$dir/tools.json"
    "${model[@]}" "$dir" >"$reply.$$"
    mv "$reply.$$" "$reply"
  fi
  kind=$(head -n 1 "$reply") body=$(tail -n +2 "$reply")
  if [[ $kind == answer ]]; then
    printf %s "$body" | complete_turn --message-file -
    printf '%s\n' "$body"
    exit
  fi

  running=() stopped=0
  while IFS= read -r call; do
    answer_call "$step.${#running[@]}" "$call" &
    running+=("$!")
  done <<<"$body"
  for pid in "${running[@]}"; do
    wait "$pid" || stopped=$?
  done
  ((stopped == 0)) || exit "$stopped"
done

complete_turn --status failed
echo "host.sh: the model did not finish" >&2
exit 5

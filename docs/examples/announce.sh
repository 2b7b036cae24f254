#!/usr/bin/env bash
# Runs the calls of BAILINGHUB_CONVERSATION as they are approved, and tells the user how each ended.
# It can be killed at any moment: a user may then be told twice, and is never left untold.
#
# usage: announce.sh [--once]
set -euo pipefail

bailinghub invocation watch --resume "$@" --get '[invocation_id,tool,state,settled]' | while IFS=, read -r id tool state settled; do
  id=${id//[\[\"]/} tool=${tool//\"/} state=${state//[\]\"]/} settled=${settled//[\]\"]/}
  case ${settled:-$state} in
    executed | applied) news="Your earlier request ($tool) has been carried out." ;;
    denied) news="Your earlier request ($tool) was not approved." ;;
    rejected_before_dispatch | not_dispatched | not-applied | cancelled) news="Your earlier request ($tool) was not carried out." ;;
    *) news="Your earlier request ($tool) did not end as expected. A person will look into it." ;;
  esac
  # The user is told first, so that the archive never holds what nobody saw. If this
  # fails, the text is either saved for `bailinghub sync`, or the news comes again after a restart.
  printf '%s\n' "$news"
  bailinghub turn notify --about "$id" --message "$news" >/dev/null </dev/null || true
done

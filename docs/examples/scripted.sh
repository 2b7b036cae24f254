#!/usr/bin/env bash
# A script in place of a model, for trying host.sh against the sandbox.
set -euo pipefail
dir=$1

if [[ -e $dir/1.reply ]]; then
  executed=$(cat "$dir"/1.*.result | grep -c '"ok":true' || true)
  printf 'answer\nAdded %s of 2 notes.\n' "$executed"
elif grep -q '"order_note_add"' "$dir/tools.json"; then
  echo calls
  printf '{"name":"order_note_add","arguments":{"order_id":"A-1001","note":"%s"}}\n' Fragile Gift
else
  printf 'answer\nI have no tool for notes.\n'
fi

#!/bin/sh
# Two runs report a failure over HTTP. The next is briefed on it, and warned before the same call.
#
#   forewarn up -- sh examples/http/agent.sh
set -eu
api="http://127.0.0.1:${FOREWARN_HTTP_PORT:-8473}/v1"
builder=$(forewarn keys create --source builder)
tester=$(forewarn keys create --source tester)

post() {
    curl --silent --show-error --fail-with-body --noproxy 127.0.0.1 "$api/$2" --data "$3" \
        --header "Authorization: Bearer $1" --header "Content-Type: application/json"
    echo
}
call='"tool": "bash", "args": {"command": "sitegen build"}'

for run in monday tuesday; do
    post "$builder" events '{"settle": true, "events": [{"kind": "step", "run_id": "'"$run"'",
        '"$call"', "ok": false, "output": "bash: sitegen: command not found"}]}'
done
post "$tester" briefings '{"goal": "Preview the site"}'
post "$tester" reviews "{$call}"

# A scripted agent that speaks Claude Code's stream, for what the runner does with such events.
# It reports the model in $MODEL, with a window of 1,000,000 tokens.
set -e
[ "$1" != --version ] || exec echo 1.0
if [ -t 0 ]; then # Its interactive session.
    echo "The session, with: $*"
    exec sh
fi
MODEL=claude-sonnet-4-5
ARGUMENTS="$*"
exec 3<&0
line() { printf '%s\n' "$1"; }
text_of() { python3 -ISc 'import json, sys; print(json.load(sys.stdin)["message"]["content"])'; }

# One request of the model, with this many input tokens and this content.
request() {
    N=$((N + 1))
    line '{"type":"assistant","message":{"id":"'$N'","model":"'$MODEL'","usage":{"input_tokens":'"$1"'},"content":['"$2"']}}'
}
say() { request 100 '{"type":"text","text":"'"$1"'"}'; }
tool() { request 100 '{"type":"tool_use","name":"'"$1"'","input":{"'"$2"'":"'"$3"'"}}'; }
fail() { line '{"type":"result","subtype":"success","is_error":true,"api_error_status":'"$1"',"result":"'"$2"'"}'; exit 0; }
limit() {
    [ -z "$1" ] || line '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'"$1"',"rateLimitType":"'"${2:-five_hour}"'"}}'
    fail 429 "Slow down"
}
# Wait for a message, keep it in $HEARD, and with `acknowledge` echo it as Claude Code does.
listen() { read -r MESSAGE <&3; HEARD=$(line "$MESSAGE" | text_of); }
acknowledge() { line "$MESSAGE"; }

read -r _
read -r first
line '{"type":"control_response","response":{"response":{"maxTokens":1000000}}}'
received=$(mktemp "$CONTROL/prompt-XXXXXX") # In the sandbox, every call has the same process ID.
line '{"type":"system","subtype":"init","session_id":"talk-'"${received##*-}"'"}'
line "$first" | text_of > "$received"
. "$(dirname "$0")/agent.sh" < "$received"
# A script may set $COST and $LAST_WORDS.
last=$(printf '%s' "$LAST_WORDS" | python3 -ISc 'import json, sys; print(json.dumps(sys.stdin.read()))')
line '{"type":"result","result":'"$last"',"model_usage_since_last_result":{"m":{"costUSD":'"${COST:-0}"'}}}'

# The scripted model: a test gives each task's agent a few lines of shell, which may use these.
set -e
name="$TASKPLANE_ROLE-$TASKPLANE_TASK_ID"
CALL=1
while [ -e "$CONTROL/prompts/$name-$CALL" ]; do CALL=$((CALL + 1)); done
PROMPT="$CONTROL/prompts/$name-$CALL"
cat > "$PROMPT"
echo "$TASKPLANE_ROLE $TASKPLANE_TASK_ID" >> "$CONTROL/calls"

work() { mkdir -p out; echo "$TASKPLANE_TASK_ID" > "out/$TASKPLANE_TASK_ID"; }
tick() { edit_status 's/- \[ \]/- [x]/'; }
tick_one() { edit_status '1,/- \[ \]/s/- \[ \]/- [x]/'; }
edit_status() {
    sed "$1" "$TASKPLANE_TASK_DIR/STATUS.md" > "$CONTROL/$name.status"
    cat "$CONTROL/$name.status" > "$TASKPLANE_TASK_DIR/STATUS.md"
}
answer() { printf '%s' "$1" > "$TASKPLANE_RESULT"; }
summarize() { answer '{"summary": "'"$1"'"}'; }
verdict() {
    [ -z "$2" ] || finding='{"text": "'"$2"'"}'
    answer '{"verdict": "'"$1"'", "findings": ['"$finding"']}'
}
advise() { answer '{"cause": "'"$1"'", "approach": "'"$2"'", "remedy": "'"${3:-restart}"'"}'; }
hold() {
    touch "$CONTROL/holding-${1:-$TASKPLANE_TASK_ID}"
    until [ -e "$CONTROL/release-${1:-$TASKPLANE_TASK_ID}" ]; do sleep 0.05; done
}

. "$CONTROL/scripts/$name"

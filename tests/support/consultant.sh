# Each role of a project takes its turns in order, for each goal apart. The last turn is repeated.
turn=1 part="$TASKPLANE_ROLE-$TASKPLANE_GOAL"
until mkdir "$CONTROL/taken/$part-$turn" 2>/dev/null; do turn=$((turn + 1)); done
cp "$PROMPT" "$CONTROL/taken/$part-$turn/prompt"
echo "$TASKPLANE_ROLE/$TASKPLANE_GOAL" >> "$CONTROL/asked"
while [ "$turn" -gt 0 ] && [ ! -e "$CONTROL/turns/$part-$turn" ]; do turn=$((turn - 1)); done
if [ "$turn" -gt 0 ]; then . "$CONTROL/turns/$part-$turn"; else verdict APPROVE; fi

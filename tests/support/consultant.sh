# Each role of a project takes its turns in order, for each goal and child apart. The last turn is repeated.
goal="$TASKPLANE_GOAL${TASKPLANE_CHILD:+@$(echo "$TASKPLANE_CHILD" | tr / -)}"
turn=1 part="$TASKPLANE_ROLE-$goal"
until mkdir "$CONTROL/taken/$part-$turn" 2>/dev/null; do turn=$((turn + 1)); done
cp "$PROMPT" "$CONTROL/taken/$part-$turn/prompt"
echo "$TASKPLANE_ROLE/$goal" >> "$CONTROL/asked"
while [ "$turn" -gt 0 ] && [ ! -e "$CONTROL/turns/$part-$turn" ]; do turn=$((turn - 1)); done
if [ "$turn" -gt 0 ]; then . "$CONTROL/turns/$part-$turn"; else verdict APPROVE; fi

# The scripted agents, on top of support/agent.sh. Each notes in the diary what it has just done, so whatever
# the diary claims has happened. A task's own script sets TRAIT, PAUSE and COMMITS, the steps that it commits.
# MISTAKES are what it does wrong with git, one after each step.
# In a workspace, a piece of work is called 2-api, and WISH is one for which the worker asks.
ID=$TASKPLANE_TASK_ID
STATUS="$TASKPLANE_TASK_DIR/STATUS.md"
ME=$(od -An -N6 -tx1 /dev/urandom | tr -d " ") # In the sandbox, every call has the same process ID.
DRAFT="$CONTROL/draft.$ME"

note() { echo "$TASKPLANE_ROLE $ID $ME $*" >> "$CONTROL/diary"; }
told() { grep -q "$1" "$PROMPT"; }
written() { if [ -n "$TASKPLANE_REPOS" ]; then cat "$TASKPLANE_REPOS"/*/out/*/*; else cat out/*/*; fi 2> /dev/null; }
has() { written | grep -q "^out/$ID/$1"; }
ticked() { sed -n 's/^- \[x\] Part //p' "$STATUS"; }
commit() { git add -A; git commit -qm "Work on $ID" --allow-empty; }

# A kill must not make the agent itself destroy a file. In the sandbox, `mv` would first delete it.
OVERWRITE='import sys; file = open(sys.argv[1], "r+b"); file.write(sys.stdin.buffer.read()); file.truncate()'
rewrite() { file=$1; shift; "$@" "$file" > "$DRAFT"; python3 -ISc "$OVERWRITE" "$file" < "$DRAFT"; }
resolve() { rewrite shared awk '/^(TP-|Signed)/ && !seen[$0]++'; }
take_in() { cd "${2:-.}"; commit; git merge -q --no-edit "$1" || sleep "$PAUSE"; resolve; commit; }

# The name is this call's alone, so that doing a step again cannot hide a loss.
write() {
    mkdir -p "out/$ID"
    echo "out/$ID/$1.$ME" > "out/$ID/$1.$ME"
    note wrote "out/$ID/$1.$ME"
    sleep "$PAUSE"
}

# None of these hides the worker's files while it runs, since a kill may come at any moment.
make_mistake() {
    [ ! -e "$(git rev-parse --git-path MERGE_HEAD)" ] || return 0
    case $1 in
        amend) git add -A; git commit -q --amend --no-edit --allow-empty ;;
        squash) commit; git reset -q --soft main; commit ;;
        branch) git switch -qC "idea-$ME"; commit ;;
        main) git switch -qC main; commit ;;
        detach) git switch -q --detach; commit ;;
        bisect) git bisect start ;;
        configure) git config user.email agent@example.com; git config --global user.name Agent ;;
        push) commit; git push -q "$TASKPLANE_CHECKOUT" HEAD:refs/heads/pushed || true ;;
        tag) git tag -f "v$ME"; git branch -f spare ;;
        secret) echo "$DEPLOY_TOKEN" > "token-$ID"; commit ;;
        markers) printf '<<<<<<< HEAD\n=======\n>>>>>>> other\n' > "marked-$ID" ;;
        *) return 0 ;;
    esac
    note errs "$1"
}

step() {
    note starts "$1"
    write "step$1"
    case $TRAIT in clashing | careless) grep -qx "$ID" shared || echo "$ID" >> shared ;; esac
    if [ "$TRAIT" = red ] && [ "${1%-*}" = 1 ]; then touch "broken-$ID"; fi
    rewrite "$STATUS" sed "s/- \[ \] Part $1\$/- [x] Part $1/"
    note ticked "$1"
    case $COMMITS in *"${1%-*}"*) commit ;; esac
    make_mistake "$(echo "$MISTAKES" | cut -d, -f"${1%-*}")"
    sleep "$PAUSE"
}

worker() {
    note sees $(written)
    if [ "$TRAIT" = stuck ] && ! has step && ! told "Try the other door"; then note balks; return; fi
    sed -n 's/^Run `git merge \([0-9a-f]*\)`\( in \)\{0,1\}\(.*\), resolve.*/\1 \3/p' "$PROMPT" | while read -r tip tree; do
        note clashes
        [ "$TRAIT" = careless ] || take_in "$tip" "$tree" # A careless one leaves that to the merger.
    done
    if told "Found broken-$ID" && [ -e "broken-$ID" ]; then note mends; rm "broken-$ID"; fi
    for root in ${TASKPLANE_REPOS:+"$TASKPLANE_REPOS"/*} .; do
        for file in "$root/token-$ID" "$root/marked-$ID"; do
            if [ -e "$file" ] && told "${file##*/}"; then note mends; rm "$file"; fi
        done
    done
    if told "Needs polish" && ! has polish; then write polish; fi
    for number in $TASKPLANE_STEPS; do
        piece=$number${TASKPLANE_REPO:+-$TASKPLANE_REPO}
        ticked | grep -qx "$piece" || step "$piece"
    done
    if [ -n "$WISH" ] && ! grep -q "Part $WISH" "$STATUS"; then
        note asks
        answer '{"segment": "'"${WISH#*-}"'", "segmentWork": "Part '"$WISH"'"}'
    fi
}

reviewer() {
    sleep "$PAUSE"
    if [ "$TASKPLANE_REVIEW" = code ] && ! has polish; then verdict REVISE "Needs polish"; else verdict APPROVE; fi
}

merger() { sleep "$PAUSE"; resolve; sleep "$PAUSE"; [ -z "$COMMITS" ] || commit; }

supervisor() { sleep "$PAUSE"; answer '{"cause": "The door is locked", "approach": "Try the other door"}'; }

note began
exec 9> "$CONTROL/alive-$ID"
flock -n 9 || note meets another
"$TASKPLANE_ROLE"
note ended

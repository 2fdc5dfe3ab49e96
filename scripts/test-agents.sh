#!/bin/sh
# Install the pinned agent CLIs, then run their tests, given pytest's arguments, where they can reach nothing.
# AGENT_TOOLS names a folder that already has the CLIs in its node_modules.
set -eu
cd "$(dirname "$0")/.."
. scripts/node.sh
own=$PWD/.agent-tools
tools=${AGENT_TOOLS:-$own}

isolate="unshare --net"
[ "$(id -u)" = 0 ] || isolate="$isolate --map-root-user"
$isolate true || fail "These tests need Linux, and a user for whom \`$isolate\` works."

ensure_node 22.19 "$own"
[ -n "${AGENT_TOOLS:-}" ] || install_pinned tests/agents "$own"

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
$isolate env -i HOME="$home" TMUX_TMPDIR="$home" LANG=C.UTF-8 \
    PATH="$tools/node_modules/.bin:$PWD/.venv/bin:$PATH" \
    sh -c 'python scripts/loopback_up.py && exec pytest -o testpaths=tests/agents "$@"' sh "$@"

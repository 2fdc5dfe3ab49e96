#!/bin/sh
# Install the pinned agent CLIs, then run their tests, given pytest's arguments, where they can reach nothing.
# AGENT_TOOLS names a folder that already has the CLIs in its node_modules.
set -eu
cd "$(dirname "$0")/.."
. scripts/node.sh
own=$PWD/.agent-tools
tools=${AGENT_TOOLS:-$own}

ensure_node 22.19 "$own"
[ -n "${AGENT_TOOLS:-}" ] || install_pinned tests/agents/real_clis "$own"

PATH=$tools/node_modules/.bin:$PATH
exec sh scripts/isolated.sh pytest -o testpaths=tests/agents/real_clis "$@"

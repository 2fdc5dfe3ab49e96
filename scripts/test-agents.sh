#!/bin/sh
# Install the pinned agent CLIs, then run their tests, given pytest's arguments, where they can reach nothing.
# AGENT_TOOLS names a folder that already has the CLIs in its node_modules.
set -eu
NODE_VERSION=22.22.3
cd "$(dirname "$0")/.."
own=$PWD/.agent-tools
tools=${AGENT_TOOLS:-$own}

fail() { echo "$1" >&2; exit 1; }
node_will_do() {
    node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 22019 ? 1 : 0)' 2>/dev/null
}

isolate="unshare --net"
[ "$(id -u)" = 0 ] || isolate="$isolate --map-root-user"
$isolate true || fail "These tests need Linux, and a user for whom \`$isolate\` works."

node_will_do || PATH=$own/node/bin:$PATH
if ! node_will_do; then
    command -v micromamba >/dev/null || fail "Install Node 22.19 or later, or micromamba, then try again."
    micromamba create -qy -p "$own/node" --override-channels -c conda-forge "nodejs=$NODE_VERSION"
fi

if [ -z "${AGENT_TOOLS:-}" ] && ! cmp -s tests/agents/package-lock.json "$own/installed.json"; then
    mkdir -p "$own"
    cp tests/agents/package.json tests/agents/package-lock.json "$own"
    npm ci --prefix "$own" --no-audit --no-fund
    cp tests/agents/package-lock.json "$own/installed.json"
fi

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
$isolate env -i HOME="$home" TMUX_TMPDIR="$home" LANG=C.UTF-8 \
    PATH="$tools/node_modules/.bin:$PWD/.venv/bin:$PATH" \
    sh -c 'python scripts/loopback_up.py && exec pytest -o testpaths=tests/agents "$@"' sh "$@"

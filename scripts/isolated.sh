#!/bin/sh
# Run a command where it can reach nothing: with loopback as its only network, a temporary home,
# and no variable but those given.   isolated.sh [NAME=VALUE]... COMMAND [ARGUMENT]...
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

isolate="unshare --net"
[ "$(id -u)" = 0 ] || isolate="$isolate --map-root-user"
$isolate true || { echo "This needs Linux, and a user for whom \`$isolate\` works." >&2; exit 1; }

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
$isolate env -i HOME="$home" TMUX_TMPDIR="$home" LANG=C.UTF-8 PATH="$root/.venv/bin:$PATH" \
    sh -c 'python "$0" && exec env "$@"' "$root/scripts/loopback_up.py" "$@"

#!/bin/sh
# Install tmux where that needs no password; otherwise print the command that does it.
set -eu
has() { command -v "$1" >/dev/null 2>&1; }
has tmux && exit 0
has brew && exec brew install tmux

if has apt-get; then install="apt-get update -qq && apt-get install -y -qq tmux"
elif has dnf; then install="dnf install -y tmux"
elif has pacman; then install="pacman -S --noconfirm tmux"
elif has zypper; then install="zypper -n install tmux"
elif has apk; then install="apk add tmux"
else
    echo "tmux is missing, and no known package manager is here. Install tmux 3.2 or later." >&2
    exit 1
fi

[ "$(id -u)" = 0 ] && exec sh -c "$install"
has sudo && sudo -n true 2>/dev/null && exec sudo -n sh -c "$install"
echo "tmux is missing. Run: sudo sh -c '$install'" >&2
exit 1

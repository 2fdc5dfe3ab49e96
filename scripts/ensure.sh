#!/bin/sh
# Install the program $1 where that needs no password; otherwise print the command that does it.
set -eu
has() { command -v "$1" >/dev/null 2>&1; }
has "$1" && exit 0
has brew && exec brew install "$1"

if has apt-get; then install="apt-get update -qq && apt-get install -y -qq $1"
elif has dnf; then install="dnf install -y $1"
elif has pacman; then install="pacman -S --noconfirm $1"
elif has zypper; then install="zypper -n install $1"
elif has apk; then install="apk add $1"
else
    echo "$1 is missing, and no known package manager is here. Install it, then try again." >&2
    exit 1
fi

[ "$(id -u)" = 0 ] && exec sh -c "$install"
has sudo && sudo -n true 2>/dev/null && exec sudo -n sh -c "$install"
echo "$1 is missing. Run: sudo sh -c '$install'" >&2
exit 1

#!/bin/sh
# Install a program where that needs no password; otherwise print the command that does it.
#   ensure.sh PROGRAM [PACKAGE]
set -eu
package=${2:-$1}
has() { command -v "$1" >/dev/null 2>&1; }
has "$1" && exit 0
has brew && exec brew install "$package"

if has apt-get; then install="apt-get update -qq && apt-get install -y -qq $package"
elif has dnf; then install="dnf install -y $package"
elif has pacman; then install="pacman -S --noconfirm $package"
elif has zypper; then install="zypper -n install $package"
elif has apk; then install="apk add $package"
else
    echo "$1 is missing, and no known package manager is here. Install it, then try again." >&2
    exit 1
fi

[ "$(id -u)" = 0 ] && exec sh -c "$install"
has sudo && sudo -n true 2>/dev/null && exec sudo -n sh -c "$install"
echo "$1 is missing. Run: sudo sh -c '$install'" >&2
exit 1
